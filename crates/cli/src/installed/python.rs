//! The ROCm libraries that wheels have brought into the active Python environment.

use std::collections::HashSet;
use std::env;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use walkdir::WalkDir;

use crate::files::walk::list_directory;

/// This is deep enough to reach `triton/backends/amd/lib/libamdhip64.so`.
const DEPTH: usize = 5;

/// Real paths of the shared libraries whose names start with one of `names`, such as `libamdhip64`.
/// A wheel has copies in place of links, so each directory gives one for each name.
pub fn libraries(names: &[&str]) -> Vec<PathBuf> {
    let conda = env::var_os("CONDA_PREFIX").map(|prefix| (Path::new(&prefix).join("lib"), 1));
    let roots = package_directories().into_iter().map(|directory| (directory, DEPTH)).chain(conda);
    let mut visited = HashSet::new();
    let mut seen = HashSet::new();
    let mut found = Vec::new();
    for (root, depth) in roots.filter(|(root, _)| root.canonicalize().is_ok_and(|real| visited.insert(real)))
    {
        for entry in WalkDir::new(root).max_depth(depth).sort_by_file_name().into_iter().flatten() {
            // auditwheel puts a hash before the extension.
            let Some((stem, _)) = entry.file_name().to_str().and_then(|name| name.split_once(".so")) else {
                continue;
            };
            if let Some(name) =
                names.iter().find(|name| stem == **name || stem.split('-').next() == Some(name))
                && let Ok(real) = entry.path().canonicalize()
                && seen.insert((name, real.parent().map(Path::to_owned)))
            {
                found.push(real);
            }
        }
    }
    found
}

fn package_directories() -> Vec<PathBuf> {
    let versions = env::var_os("VIRTUAL_ENV").map(|root| list_directory(&Path::new(&root).join("lib")));
    let mut directories: Vec<_> =
        versions.iter().flatten().map(|version| version.join("site-packages")).collect();
    directories.extend(env::var_os("PYTHONPATH").iter().flat_map(env::split_paths));

    // Only Python knows what pyenv, conda and the user's own site directory add.
    let script = r"import site, sys; sys.stdout.write('\0'.join(site.getsitepackages() + [site.getusersitepackages()] * bool(site.ENABLE_USER_SITE)))";
    if let Ok(output) = Command::new("python3").args(["-B", "-c", script]).stdin(Stdio::null()).output() {
        directories.extend(output.stdout.split(|&byte| byte == 0).map(|path| OsStr::from_bytes(path).into()));
    }
    directories
}
