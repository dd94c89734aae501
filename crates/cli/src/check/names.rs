//! Targets in the names of files and directories, as in `Kernels.so-000-gfx90a-xnack+.hsaco` and `amd-gfx11xx`.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use hipshim_image::Target;
use regex_lite::Regex;

use crate::files::walk::Source;

static TARGET: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"(gfx[0-9][0-9a-fx]*(?:(?:[-_][0-9])?[-_]generic)?)(?:[-_]strict|v[0-9])?(?:[-_:](?:xnack|sramecc)[-+_p]?)*";
    Regex::new(pattern).expect("the pattern is valid")
});

/// The processor, if `name` consists of just a target. It may be a family, such as `gfx11xx`.
pub fn whole_target(name: &str) -> Option<Target> {
    let name = name.strip_prefix("amd-").unwrap_or(name);
    let found = TARGET.captures(name).filter(|found| found[0].len() == name.len())?;
    Target::parse(&found[1].replace('_', "-"))
}

/// The outermost directory that is named after a target and was not on the command line.
pub fn target_directory(source: &Source) -> Option<(&Path, Target)> {
    let below_root = source.path.ancestors().take(source.depth).skip(1);
    below_root
        .filter_map(|directory| Some((directory, whole_target(directory.file_name()?.to_str()?)?)))
        .last()
}

/// The directory that holds this file and its builds for other targets, if its path names a target.
pub fn collection(source: &Source) -> Option<&Path> {
    match target_directory(source) {
        Some((directory, _)) => directory.parent(),
        None if source.is_named() || !TARGET.is_match(&source.path.file_name()?.to_string_lossy()) => None,
        None => source.path.parent(),
    }
}

/// The path with `*` for each target, which the builds of one library for several targets have in common.
pub fn pattern(source: &Source) -> Option<PathBuf> {
    let collection = collection(source)?;
    let rest = source.path.strip_prefix(collection).ok()?.to_string_lossy();
    Some(collection.join(&*TARGET.replace_all(&rest, "*")))
}
