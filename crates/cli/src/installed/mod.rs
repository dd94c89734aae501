//! Lists the ROCm libraries on this machine, without running any of them.

mod python;

use std::collections::{BTreeSet, HashSet};
use std::env;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::files::walk::list_directory;

const RUNTIME: &str = "libamdhip64";
const BLAS: [&str; 2] = ["librocblas", "libhipblaslt"];

pub struct Installed {
    /// Every HIP runtime. Those in the Python environment come last.
    pub runtimes: Vec<PathBuf>,
    pub python_runtimes: Vec<PathBuf>,
    /// The rocBLAS and hipBLASLt that the loader would find, and those in the Python environment.
    pub blas: BTreeSet<PathBuf>,
}

impl Installed {
    /// `used` is the runtime that a program gets unless it brings its own.
    pub fn find(used: Option<&Path>) -> Self {
        let is_runtime = |path: &PathBuf| name_starts_with(path, RUNTIME);
        let in_python = python::libraries(&[RUNTIME, BLAS[0], BLAS[1]]);
        let (python_runtimes, python_blas): (Vec<_>, Vec<_>) = in_python.into_iter().partition(is_runtime);

        let mut runtimes = libraries(&format!("{RUNTIME}.so"), None);
        if let Some(used) = used.filter(|used| !runtimes.iter().any(|path| path == used)) {
            runtimes.insert(0, used.to_owned());
        }
        let others: Vec<_> =
            python_runtimes.iter().filter(|path| !runtimes.contains(path)).cloned().collect();
        runtimes.extend(others);

        let first_found =
            |name| libraries(&format!("{name}.so"), used.and_then(Path::parent)).into_iter().next();
        Self {
            runtimes,
            python_runtimes,
            blas: BLAS.into_iter().filter_map(first_found).chain(python_blas).collect(),
        }
    }
}

/// Whether the loader, a ROCm install or the Python environment has a library with this soname.
pub fn has_library(soname: &str) -> bool {
    let is_it = |path: &PathBuf| path.with_file_name(soname).exists();
    !libraries(soname, None).is_empty()
        || python::libraries(&[soname.split(".so").next().unwrap_or(soname)]).iter().any(is_it)
}

/// The real paths of the libraries whose names start with `stem`, each once, in roughly the order that the
/// loader searches. `also_in` comes after `LD_LIBRARY_PATH`.
fn libraries(stem: &str, also_in: Option<&Path>) -> Vec<PathBuf> {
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
fn entries(directory: &Path, start: &str) -> Vec<PathBuf> {
    list_directory(directory).into_iter().filter(|path| name_starts_with(path, start)).collect()
}

fn name_starts_with(path: &Path, start: &str) -> bool {
    path.file_name().is_some_and(|name| name.as_bytes().starts_with(start.as_bytes()))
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
