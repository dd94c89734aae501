//! A library, file or directory with GPU code, and whether that code runs on a GPU.

use std::collections::BTreeSet;
use std::path::PathBuf;

use hipshim_image::Target;
use serde::Serialize;

/// Large libraries such as PyTorch's build some tuned kernels for a few of their GPUs, and choose at run time.
/// One counts as large if this many of its fat binaries have code for the GPU.
const LARGE_LIBRARY: usize = 16;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Kind {
    HostFile,
    Image,
    KpackArchive,
    Directory,
}

pub struct Item {
    /// It has `*` in place of the target if there is one file for each target.
    pub path: PathBuf,
    pub kind: Kind,
    /// The targets of each fat binary. Other kinds have one set.
    pub parts: Vec<BTreeSet<Target>>,
    /// Why it has no code at all.
    pub note: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Status {
    Ok,
    /// Some code is only there as SPIR-V, which the runtime compiles at first use.
    Spirv,
    /// Code is missing only in a large library's fat binaries that were built for a few of its targets.
    Partial,
    Missing,
}

impl Item {
    /// The status, and how many parts have no code for `device`.
    pub fn status(&self, device: &Target) -> (Status, usize) {
        let (served, lacking): (Vec<_>, Vec<_>) =
            self.parts.iter().partition(|part| part.iter().any(|code| runs_on(code, device)));
        let is_native = |code: &Target| !code.is_spirv() && runs_on(code, device);
        let served_targets: BTreeSet<_> = served.iter().copied().flatten().map(Target::processor).collect();
        let is_subset = |part: &&BTreeSet<Target>| {
            !part.is_empty() && part.iter().all(|code| served_targets.contains(code.processor()))
        };
        let status = match lacking.len() {
            0 if served.iter().all(|part| part.iter().any(is_native)) => Status::Ok,
            0 => Status::Spirv,
            _ if served.len() >= LARGE_LIBRARY && lacking.iter().all(is_subset) => Status::Partial,
            _ => Status::Missing,
        };
        (status, lacking.len())
    }

    /// The targets that every part has, and those that only some have.
    pub fn targets(&self) -> (Vec<&Target>, Vec<&Target>) {
        let all: BTreeSet<_> = self.parts.iter().flatten().collect();
        all.into_iter().partition(|target| self.parts.iter().all(|part| part.contains(target)))
    }
}

/// AOTriton names a family with an `x` for each digit that varies.
fn runs_on(code: &Target, device: &Target) -> bool {
    let (family, processor) = (code.processor(), device.processor());
    let is_member = family.ends_with('x')
        && family.len() == processor.len()
        && processor.starts_with(family.trim_end_matches('x'));
    is_member || code.runs_on(device)
}
