//! Lists the ROCm libraries on this machine, without running any of them.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

/// The real paths of the libraries whose names start with `stem`, each once, in roughly the order that the
/// loader searches. `also_in` comes after `LD_LIBRARY_PATH`.
pub fn libraries(stem: &str, also_in: Option<&Path>) -> Vec<PathBuf> {
    let mut seen = HashSet::new();
    let search_path = env::var_os("LD_LIBRARY_PATH").unwrap_or_default();
    let prefixes =
        ["ROCM_PATH", "HIP_PATH", "CONDA_PREFIX"].into_iter().filter_map(env::var_os).map(PathBuf::from);
    let prefixes = prefixes.chain(entries(Path::new("/opt"), "rocm"));

    (env::split_paths(&search_path)
        .chain(also_in.map(Path::to_owned))
        .flat_map(|directory| entries(&directory, stem)))
    .chain(in_loader_cache(stem))
    .chain(prefixes.flat_map(|prefix| entries(&prefix.join("lib"), stem)))
    .filter_map(|path| path.canonicalize().ok())
    .filter(|path| seen.insert(path.clone()))
    .collect()
}

/// Whatever in `directory` has a name that starts with `start`.
pub fn entries(directory: &Path, start: &str) -> Vec<PathBuf> {
    let listing = fs::read_dir(directory).into_iter().flatten().flatten();
    let wanted = listing.filter(|entry| entry.file_name().as_bytes().starts_with(start.as_bytes()));
    let mut paths: Vec<PathBuf> = wanted.map(|entry| entry.path()).collect();
    paths.sort();
    paths
}

/// Reads lines such as `libamdhip64.so.6 (libc6,x86-64) => /opt/rocm/lib/libamdhip64.so.6`.
fn in_loader_cache(stem: &str) -> Vec<PathBuf> {
    // Ordinary users often lack /sbin in their PATH.
    let listing = ["/sbin/ldconfig", "ldconfig"]
        .into_iter()
        .find_map(|tool| Command::new(tool).arg("-p").output().ok());
    (listing.map(|listing| listing.stdout).unwrap_or_default().split(|&byte| byte == b'\n'))
        .filter(|line| line.trim_ascii_start().starts_with(stem.as_bytes()))
        .filter_map(|line| {
            Some(OsStr::from_bytes(&line[line.iter().position(|&byte| byte == b'/')?..]).into())
        })
        .collect()
}
