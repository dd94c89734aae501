//! `--find`: which files have a kernel.

use std::collections::BTreeSet;
use std::io::Write;

use hipshim_image::SymbolKind;
use hipshim_report::{Plain, count, text_from_bytes};
use serde::Serialize;

use super::read::{Problem, path_text};
use super::text::{demangled, table};
use super::{Args, FORMAT_VERSION, model, scan};
use crate::output;

const MAX_SUGGESTIONS: usize = 5;

#[derive(Serialize)]
struct Findings {
    format_version: u32,
    matches: Vec<Match>,
    errors: Vec<Problem>,
}

#[derive(Serialize)]
struct Match {
    path: String,
    /// As `hipModuleGetFunction` takes it.
    name: String,
    targets: Vec<String>,
}

/// Returns whether the kernel was found and every file was sound.
pub fn main(args: &Args, wanted: &[u8]) -> anyhow::Result<bool> {
    let wanted = text_from_bytes(wanted);
    let lowercase = wanted.to_lowercase();
    let (mut matches, mut similar) = (Vec::<Match>::new(), BTreeSet::new());
    let scan = scan::scan(&args.paths, |source, _, image| {
        let first = matches.len();
        for object in image.objects() {
            for kernel in model::symbols(&object)?.iter().filter(|symbol| symbol.kind == SymbolKind::Kernel) {
                let name = text_from_bytes(kernel.name);
                if name == wanted || has_source_name(&name, &wanted) {
                    let target = object.target().map(|target| target.to_string());
                    match matches[first..].iter_mut().find(|found| found.name == name) {
                        Some(found) => found.targets.extend(target),
                        None => matches.push(Match {
                            path: path_text(&source.path),
                            name,
                            targets: Vec::from_iter(target),
                        }),
                    }
                } else if similar.len() < MAX_SUGGESTIONS && name.to_lowercase().contains(&lowercase) {
                    similar.insert(name);
                }
            }
        }
        Ok(())
    });

    let findings = Findings { format_version: FORMAT_VERSION, matches, errors: scan.problems };
    if args.json {
        output::json(&findings)?;
    } else {
        let row = |found: &Match| [found.path.clone(), found.targets.join(","), found.name.clone()];
        let mut out = output::stdout();
        table(&mut out, &findings.matches.iter().map(row).collect::<Vec<_>>(), &[])?;
        out.flush()?;
    }
    findings.errors.iter().for_each(Problem::print);
    if findings.matches.is_empty() {
        output::note(format_args!("no kernel \"{}\" in {}", Plain(&wanted), count(scan.images, "image")));
        similar.iter().for_each(|name| output::note(format_args!("there is \"{}\"", Plain(name))));
    }
    Ok(!findings.matches.is_empty() && findings.errors.is_empty())
}

/// Whether `mangled` is the C++ function `wanted`, with or without its namespace, template arguments
/// and parameters.
fn has_source_name(mangled: &str, wanted: &str) -> bool {
    // Demangling is slow, and a mangled name spells its identifiers out.
    let first_word = wanted.split(|c: char| !c.is_alphanumeric() && c != '_').next().unwrap_or_default();
    let Some(signature) = mangled.contains(first_word).then(|| demangled(mangled)).flatten() else {
        return false;
    };
    let signature = signature.replace("(anonymous namespace)::", "");
    let signature = signature.strip_prefix("void ").unwrap_or(&signature);
    let name = signature.split(['<', '(']).next().unwrap_or_default();
    let starts = name.match_indices("::").map(|(at, _)| at + 2).chain([0]);
    starts
        .filter_map(|start| signature[start..].strip_prefix(wanted))
        .any(|rest| rest.is_empty() || rest.starts_with(['<', '(']))
}
