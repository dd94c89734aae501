//! `--find`: which files have a kernel.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use hipshim_image::{Image, SymbolKind, Target, check};
use hipshim_report::{Plain, Spelling, count, demangled, text_from_bytes};
use serde::Serialize;

use super::model::{self, FORMAT_VERSION};
use crate::files::host::HostFile;
use crate::files::kpack::Archive;
use crate::files::open::{Format, Opened};
use crate::files::problem::{Fault, FileProblem, path_text};
use crate::files::scan::scan;
use crate::files::walk::{Links, Source};
use crate::output::{self, table};

const MAX_SUGGESTIONS: usize = 5;

#[derive(Serialize)]
struct SearchResults {
    format_version: u32,
    matches: Vec<Match>,
    errors: Vec<FileProblem>,
}

#[derive(Serialize)]
struct Match {
    path: String,
    /// As `hipModuleGetFunction` takes it.
    name: String,
    targets: Vec<String>,
}

#[derive(Default)]
struct Search {
    wanted: String,
    matches: Vec<Match>,
    /// Where in `matches` each path and name is.
    positions: HashMap<(PathBuf, String), usize>,
    similar: BTreeSet<String>,
    images: u64,
}

/// Returns whether the kernel was found and every file was valid.
pub fn main(paths: &[PathBuf], wanted: &[u8], as_json: bool) -> anyhow::Result<bool> {
    let mut search = Search { wanted: text_from_bytes(wanted), ..Search::default() };
    let scan = scan(paths, Links::Merge, |source, opened| search.file(source, opened?));
    let Search { wanted, matches, similar, images, .. } = search;

    let results = SearchResults { format_version: FORMAT_VERSION, matches, errors: scan.problems };
    let row = |found: &Match| [found.path.clone(), found.targets.join(","), found.name.clone()];
    output::print(&results, as_json, |out, it| table(out, &Vec::from_iter(it.matches.iter().map(row)), &[]))?;
    results.errors.iter().for_each(FileProblem::print);
    if results.matches.is_empty() {
        output::note(format_args!("no kernel \"{}\" in {}", Plain(&wanted), count(images, "image")));
        similar.iter().for_each(|name| output::note(format_args!("there is \"{}\"", Plain(name))));
    }
    Ok(!results.matches.is_empty() && results.errors.is_empty())
}

impl Search {
    fn file(&mut self, source: &Source, opened: Opened) -> Result<(), Fault> {
        let path = &source.path;
        match opened.format() {
            Format::Image => self.image(path, &opened.read_image()?),
            Format::Kpack => self.archive(path, &opened, |_| true),
            Format::Host => {
                let bytes = opened.map()?;
                let host = HostFile::read(&bytes)?;
                // In a directory, the archives are searched as files of their own.
                if let Some(reference) = host.kpack.filter(|_| source.is_named()) {
                    for path in reference.find_archives(path) {
                        self.archive(&path, &Opened::at(&path)?, |key| reference.owns(key))
                            .map_err(|fault| fault.within(path_text(&path)))?;
                    }
                }
                host.images.iter().try_for_each(|(offset, image)| {
                    self.image(path, image)
                        .map_err(|fault| fault.within(format_args!("the fat binary at byte {offset}")))
                })
            }
        }
    }

    fn archive(&mut self, path: &Path, opened: &Opened, wants: impl Fn(&str) -> bool) -> Result<(), Fault> {
        let bytes = opened.map()?;
        let archive = Archive::read(&bytes)?;
        let mut members = (archive.members.iter())
            .filter(|member| wants(&member.key) && !member.target.as_ref().is_some_and(Target::is_spirv));
        members.try_for_each(|member| {
            (archive.code(member).and_then(|code| self.image(path, &code)))
                .map_err(|fault| fault.within(&member.key))
        })
    }

    fn image(&mut self, path: &Path, bytes: &[u8]) -> Result<(), Fault> {
        check(bytes, None)?;
        let lowercase = self.wanted.to_lowercase();
        for object in Image::open(bytes, None)?.objects() {
            for kernel in model::symbols(&object)?.iter().filter(|symbol| symbol.kind == SymbolKind::Kernel) {
                let name = text_from_bytes(kernel.name);
                if name == self.wanted || has_source_name(&name, &self.wanted) {
                    self.add(path, name, object.target().map(|target| target.to_string()));
                } else if self.similar.len() < MAX_SUGGESTIONS && name.to_lowercase().contains(&lowercase) {
                    self.similar.insert(name);
                }
            }
        }
        self.images += 1;
        Ok(())
    }

    fn add(&mut self, path: &Path, name: String, target: Option<String>) {
        let position = *self.positions.entry((path.to_owned(), name.clone())).or_insert(self.matches.len());
        if position == self.matches.len() {
            self.matches.push(Match { path: path_text(path), name, targets: Vec::new() });
        }
        let targets = &mut self.matches[position].targets;
        if let Some(target) = target.filter(|target| !targets.contains(target)) {
            targets.push(target);
        }
    }
}

/// Whether `mangled` is the C++ function `wanted`, with or without its namespace, template arguments
/// and parameters.
fn has_source_name(mangled: &str, wanted: &str) -> bool {
    // Demangling is slow, and a mangled name spells its identifiers out.
    let first_word = wanted.split(|c: char| !c.is_alphanumeric() && c != '_').next().unwrap_or_default();
    if !mangled.starts_with("_Z") || !mangled.contains(first_word) {
        return false;
    }
    let signature = demangled(mangled, Spelling::Signature).replace("(anonymous namespace)::", "");
    let signature = signature.strip_prefix("void ").unwrap_or(&signature);
    let name = signature.split(['<', '(']).next().unwrap_or_default();
    let starts = name.match_indices("::").map(|(at, _)| at + 2).chain([0]);
    starts
        .filter_map(|start| signature[start..].strip_prefix(wanted))
        .any(|rest| rest.is_empty() || rest.starts_with(['<', '(']))
}
