//! What `check` prints. These types are also the JSON format.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use hipshim_image::Target;
use hipshim_report::{Plain, count, listed};
use serde::Serialize;

use super::item::{Item, Kind, Status};
use super::survey::Found;
use crate::files::problem::{FileProblem, path_text};
use crate::installed;
use crate::output::{BAD, GOOD, STRONG, list};

#[derive(Serialize)]
pub struct Results {
    format_version: u32,
    /// Whether the exit status is 0.
    pub ok: bool,
    targets: Vec<String>,
    items: Vec<Checked>,
    pub errors: Vec<FileProblem>,
    arguments: Vec<Argument>,
    compiled_at_run_time: Vec<String>,
    needs: Vec<Need>,
    ignored: Vec<String>,
}

/// A path on the command line.
#[derive(Serialize)]
struct Argument {
    path: String,
    verdict: Outcome,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
enum Outcome {
    Ok,
    NoCode,
    Unreadable,
    MissingLibrary,
    LacksCode,
}

/// A ROCm library that is linked, and is not among the files.
#[derive(Serialize)]
struct Need {
    library: String,
    needed_by: Vec<String>,
    /// Whether this machine has it. `None` with `--target`, which is about another machine.
    installed: Option<bool>,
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
    pub fn new(
        gpus: &[Gpu],
        is_this_machine: bool,
        paths: &[PathBuf],
        found: Found,
        ignored: Vec<String>,
    ) -> Self {
        let texts = |paths: &[PathBuf]| Vec::from_iter(paths.iter().map(|path| path_text(path)));
        let need = |(library, users): (String, Vec<PathBuf>)| Need {
            installed: is_this_machine.then(|| installed::has_library(&library)),
            library,
            needed_by: texts(&users),
        };
        let mut results = Self {
            format_version: 1,
            ok: !found.with_code.is_empty(),
            targets: gpus.iter().map(|gpu| gpu.name.clone()).collect(),
            items: found.items.into_iter().map(|item| Checked::new(item, gpus)).collect(),
            errors: found.problems,
            arguments: Vec::new(),
            compiled_at_run_time: texts(&found.compilers),
            needs: found.needs.into_iter().map(need).collect(),
            ignored,
        };
        let with_code = texts(&found.with_code);
        for path in paths {
            let mut roots = vec![path.as_path()];
            // A link may lead to a library, and that to its kernels.
            for _ in 0..2 {
                let is_ours = |from: &Path| roots.iter().any(|root| from.starts_with(root));
                let further = found.stand_ins.iter().filter(|(from, to)| is_ours(from) && !is_ours(to));
                roots.extend(Vec::from_iter(further.map(|(_, to)| to.as_path())));
            }
            let roots: Vec<_> = roots.into_iter().map(path_text).collect();
            let is_ours = |file: &str| roots.iter().any(|root| Path::new(file).starts_with(root));
            let verdict = results.outcome(&is_ours, with_code.iter().any(|file| is_ours(file)));
            // `check lib/*` names many libraries that need no GPU code.
            let is_package = path.is_dir() || path.extension().is_some_and(|extension| extension == "whl");
            results.ok &= verdict == Outcome::Ok || verdict == Outcome::NoCode && !is_package;
            results.arguments.push(Argument { path: path_text(path), verdict });
        }
        results.ok &= results.outcome(&|_| true, true) == Outcome::Ok;
        results
    }

    /// Of the files that `is_ours` picks.
    fn outcome(&self, is_ours: &dyn Fn(&str) -> bool, has_code: bool) -> Outcome {
        let mut missing = self.needs.iter().filter(|need| need.installed == Some(false));
        if self.items.iter().any(|item| item.has(Status::Missing) && is_ours(&item.path)) {
            Outcome::LacksCode
        } else if missing.any(|need| need.needed_by.iter().any(|file| is_ours(file))) {
            Outcome::MissingLibrary
        } else if self.errors.iter().any(|error| is_ours(&error.path)) {
            Outcome::Unreadable
        } else if has_code {
            Outcome::Ok
        } else {
            Outcome::NoCode
        }
    }

    pub fn print(&self, out: &mut dyn Write) -> io::Result<()> {
        self.items.iter().try_for_each(|item| item.print(out))?;
        for path in &self.compiled_at_run_time {
            writeln!(out, "{}: its kernels are compiled at run time", Plain(path))?;
        }
        for Need { library, needed_by, .. } in self.needs.iter().filter(|need| need.installed == Some(false))
        {
            let users = listed(needed_by.iter().map(|file| Plain(file).to_string()), 1);
            writeln!(out, "{users}: {BAD}needs {}, which this machine lacks{BAD:#}", Plain(library))?;
        }
        if self.needs.first().is_some_and(|need| need.installed.is_none()) {
            writeln!(
                out,
                "The machine must have {}.",
                list(self.needs.iter().map(|need| Plain(&need.library)))
            )?;
        }
        if !self.ignored.is_empty() {
            writeln!(out, "Ignored: {}.", count(self.ignored.len() as u64, "path"))?;
        }
        for Argument { path, verdict } in self.arguments.iter().filter(|_| self.arguments.len() > 1) {
            let text = match verdict {
                Outcome::Ok => "OK",
                Outcome::NoCode => "no code for any AMD GPU",
                Outcome::Unreadable => "not all of it can be read",
                Outcome::MissingLibrary => "it needs a library that is missing",
                Outcome::LacksCode => "it lacks code",
            };
            writeln!(out, "{}: {text}", Plain(path))?;
        }
        let (style, verdict) = if self.ok { (GOOD, "OK: ") } else { (BAD, "") };
        writeln!(out, "{style}{verdict}{}{style:#}", self.conclusion())
    }

    fn conclusion(&self) -> String {
        let total = self.items.len();
        let of_total = format!(
            "{total} {}",
            if total == 1 { "library or directory" } else { "libraries and directories" }
        );
        let lacking: Vec<_> = self.items.iter().filter(|item| item.has(Status::Missing)).collect();
        let lacks = |index: &usize| {
            lacking.is_empty() || lacking.iter().any(|item| item.results[*index].status == Status::Missing)
        };
        let targets =
            Vec::from_iter((0..self.targets.len()).filter(lacks).map(|index| self.targets[index].as_str()))
                .join(" or ");
        let without_code = self.arguments.iter().filter(|it| it.verdict == Outcome::NoCode).count();
        match self.outcome(&|_| true, self.ok) {
            Outcome::LacksCode => {
                format!(
                    "{} of {of_total} {} code for {targets}.",
                    lacking.len(),
                    if lacking.len() == 1 { "lacks" } else { "lack" }
                )
            }
            Outcome::MissingLibrary => {
                "Install the ROCm release that has those libraries, or a build for this one.".into()
            }
            Outcome::Unreadable if total == 0 => "Some files cannot be read, so there is no verdict.".into(),
            Outcome::Unreadable => {
                format!("Some files cannot be read. Of the other {of_total}, none lacks code for {targets}.")
            }
            Outcome::NoCode if without_code == self.arguments.len() => {
                "No code for any AMD GPU was found.".into()
            }
            Outcome::NoCode => format!(
                "No code for any AMD GPU was found in {without_code} of {} paths.",
                self.arguments.len()
            ),
            Outcome::Ok if total == 0 => {
                "all kernels are compiled at run time, for the GPU that is there.".into()
            }
            Outcome::Ok => format!("{of_total} checked, and none lacks code for {targets}."),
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
