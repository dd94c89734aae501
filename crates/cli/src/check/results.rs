//! What `check` prints. These types are also the JSON format.

use std::io::{self, Write};

use hipshim_image::Target;
use hipshim_report::Plain;
use serde::Serialize;

use super::item::{Item, Kind, Status};
use crate::files::problem::{FileProblem, path_text};
use crate::output::{BAD, GOOD, STRONG, list};

#[derive(Serialize)]
pub struct Results {
    format_version: u32,
    /// Whether the exit status is 0.
    pub ok: bool,
    targets: Vec<String>,
    items: Vec<Checked>,
    pub errors: Vec<FileProblem>,
}

#[derive(Serialize)]
struct Checked {
    path: String,
    kind: Kind,
    /// The targets that all its fat binaries have. `partial_targets` are those that only some have.
    targets: Vec<Target>,
    partial_targets: Vec<Target>,
    fat_binaries: Option<usize>,
    note: Option<String>,
    results: Vec<Verdict>,
}

#[derive(Serialize)]
struct Verdict {
    target: String,
    status: Status,
    /// How many fat binaries have no code for it.
    missing_in: Option<usize>,
}

/// A GPU as the user or HIP named it, and as it is compared with code.
pub struct Gpu {
    pub name: String,
    pub target: Target,
}

impl Results {
    pub fn new(gpus: &[Gpu], items: Vec<Item>, errors: Vec<FileProblem>) -> Self {
        let items: Vec<_> = items.into_iter().map(|item| Checked::new(item, gpus)).collect();
        let ok =
            errors.is_empty() && !items.is_empty() && !items.iter().any(|item| item.has(Status::Missing));
        Self {
            format_version: 1,
            ok,
            targets: gpus.iter().map(|gpu| gpu.name.clone()).collect(),
            items,
            errors,
        }
    }

    pub fn print(&self, out: &mut dyn Write) -> io::Result<()> {
        self.items.iter().try_for_each(|item| item.print(out))?;
        let total = self.items.len();
        let of_total = format!(
            "{total} {}",
            if total == 1 { "library or directory" } else { "libraries and directories" }
        );
        let lacking: Vec<_> = self.items.iter().filter(|item| item.has(Status::Missing)).collect();
        let lacks = |index: &usize| lacking.iter().any(|item| item.results[*index].status == Status::Missing);
        let targets = self.targets.join(" or ");
        match lacking.len() {
            0 if total == 0 => writeln!(out, "{BAD}No code for any AMD GPU was found.{BAD:#}"),
            0 if self.ok => {
                writeln!(out, "{GOOD}OK:{GOOD:#} {of_total} checked, and none lacks code for {targets}.")
            }
            0 => writeln!(
                out,
                "{BAD}Some files cannot be read.{BAD:#} Of the other {of_total}, none lacks code for {targets}."
            ),
            number => {
                let verb = if number == 1 { "lacks" } else { "lack" };
                let targets = (0..self.targets.len()).filter(lacks).map(|index| self.targets[index].as_str());
                let targets = targets.collect::<Vec<_>>().join(" or ");
                writeln!(out, "{BAD}{number} of {of_total} {verb} code{BAD:#} for {targets}.")
            }
        }
    }
}

impl Checked {
    fn new(item: Item, gpus: &[Gpu]) -> Self {
        let is_host = item.kind == Kind::HostFile;
        let verdict = |gpu: &Gpu| {
            let (status, missing_in) = item.status(&gpu.target);
            Verdict { target: gpu.name.clone(), status, missing_in: is_host.then_some(missing_in) }
        };
        let (whole, partial) = item.targets();
        Self {
            path: path_text(&item.path),
            kind: item.kind,
            targets: whole.into_iter().cloned().collect(),
            partial_targets: partial.into_iter().cloned().collect(),
            fat_binaries: is_host.then_some(item.parts.len()),
            results: gpus.iter().map(verdict).collect(),
            note: item.note,
        }
    }

    fn has(&self, status: Status) -> bool {
        self.results.iter().any(|verdict| verdict.status == status)
    }

    /// Prints one line, or nothing if the item has native code for every GPU.
    fn print(&self, out: &mut dyn Write) -> io::Result<()> {
        let target = |verdict: &Verdict| match verdict.missing_in.zip(self.fat_binaries) {
            Some((some, all)) if some > 0 && some < all => {
                format!("{} in {some} of {all} fat binaries", verdict.target)
            }
            _ => verdict.target.clone(),
        };
        let phrases = [
            (Status::Missing, BAD, "no code for"),
            (Status::Partial, STRONG, "probably optional: no code for"),
            (Status::Spirv, STRONG, "SPIR-V to be compiled at first use for"),
        ];
        let mut clauses = Vec::new();
        for (status, style, phrase) in phrases.into_iter().filter(|(status, ..)| self.has(*status)) {
            let targets = self.results.iter().filter(|verdict| verdict.status == status).map(target);
            clauses.push(format!("{style}{phrase} {}{style:#}", list(targets)));
        }
        if clauses.is_empty() {
            return Ok(());
        }
        if !self.targets.is_empty() {
            clauses.push(format!("it has {}", list(&self.targets)));
        }
        if !self.partial_targets.is_empty() {
            clauses.push(format!("part of it has {}", list(&self.partial_targets)));
        }
        clauses.extend(self.note.as_deref().map(|note| Plain(note).to_string()));
        writeln!(out, "{}: {}", Plain(&self.path), clauses.join("; "))
    }
}
