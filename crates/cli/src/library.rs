//! Finds the `libhipshim.so` that belongs to this command, and builds `LD_PRELOAD` for it.

use std::env;
use std::ffi::{OsStr, OsString};
use std::fs::{self, DirBuilder};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, ErrorKind};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, symlink};
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};

/// A package without development files has only the versioned name.
const NAMES: [&str; 2] = ["libhipshim.so", "libhipshim.so.0"];

/// Looks only relative to the command itself, so that a prefix can be moved.
pub fn find() -> anyhow::Result<PathBuf> {
    let command = env::current_exe().context("cannot tell where this command is installed")?;
    let bin = command.parent().unwrap_or(&command);
    let prefix = bin.parent().unwrap_or(bin);
    let multiarch = format!("lib/{}-linux-gnu", env::consts::ARCH);
    let installed = ["lib/hipshim", "lib", "lib64", &multiarch].map(|directory| prefix.join(directory));
    std::iter::once(bin)
        .chain(installed.iter().map(PathBuf::as_path))
        .flat_map(|directory| NAMES.map(|name| directory.join(name)))
        .find(|library| library.is_file())
        .with_context(|| {
            format!(
                "cannot find libhipshim.so in {bin:?} or in the library directories of {prefix:?}; \
                 install it together with the command, or build both with `cargo build --release --workspace`"
            )
        })
}

/// The `LD_PRELOAD` that adds `library` to whatever the user preloads already.
pub fn preload(library: &Path) -> anyhow::Result<OsString> {
    let entry = if is_listable(library) {
        library.to_owned()
    } else {
        listable_link(library).with_context(|| {
            format!("LD_PRELOAD cannot hold the path {library:?}, and linking to it failed")
        })?
    };
    Ok(preload_list(&env::var_os("LD_PRELOAD").unwrap_or_default(), &entry))
}

/// The loader splits `LD_PRELOAD` at spaces and colons, expands `$`, and knows no quoting.
fn is_listable(path: &Path) -> bool {
    !path.as_os_str().as_bytes().iter().any(|byte| b" :$".contains(byte))
}

/// A link to `library` with a plain path. It stays, since the program's children need it too.
fn listable_link(library: &Path) -> anyhow::Result<PathBuf> {
    // SAFETY: geteuid has no preconditions.
    let user = unsafe { libc::geteuid() };
    let temporary =
        Some(env::temp_dir()).filter(|directory| directory.is_absolute() && is_listable(directory));
    let directory = temporary.unwrap_or_else(|| "/tmp".into()).join(format!("hipshim-{user}"));
    unless_present(DirBuilder::new().mode(0o700).create(&directory))
        .with_context(|| format!("{directory:?}"))?;
    // Whoever can write there chooses the code that the program runs.
    let found = fs::symlink_metadata(&directory)?;
    ensure!(
        found.is_dir() && found.uid() == user && found.mode() & 0o022 == 0,
        "{directory:?} is not a directory that only you can write to; set TMPDIR to another place"
    );

    let mut hasher = DefaultHasher::new();
    library.hash(&mut hasher);
    let link = directory.join(format!("libhipshim-{:016x}.so", hasher.finish()));
    unless_present(symlink(library, &link)).with_context(|| format!("{link:?}"))?;
    ensure!(fs::read_link(&link).is_ok_and(|target| target == library), "{link:?} is in the way");
    Ok(link)
}

fn unless_present(made: io::Result<()>) -> io::Result<()> {
    made.or_else(|error| if error.kind() == ErrorKind::AlreadyExists { Ok(()) } else { Err(error) })
}

/// The shim goes first, or another `dlsym` hook could hide calls from it. Only a sanitizer's runtime
/// stays ahead, as it refuses to start otherwise. Any other copy of the shim is dropped.
fn preload_list(existing: &OsStr, shim: &Path) -> OsString {
    let (mut list, others): (Vec<_>, Vec<_>) = entries(existing)
        .filter(|entry| !is_shim(entry))
        .partition(|entry| is_named(entry, &["libasan.", "libtsan.", "libclang_rt."]));
    list.push(shim.into());
    Vec::from_iter(list.into_iter().chain(others).map(PathBuf::into_os_string)).join(OsStr::new(":"))
}

/// Those of a value of `LD_PRELOAD`.
pub fn entries(list: &OsStr) -> impl Iterator<Item = PathBuf> {
    list.as_bytes()
        .split(|byte| b" :".contains(byte))
        .filter(|entry| !entry.is_empty())
        .map(|entry| OsStr::from_bytes(entry).into())
}

pub fn is_shim(entry: &Path) -> bool {
    is_named(entry, &["libhipshim.so", "libhipshim-"])
}

fn is_named(entry: &Path, starts: &[&str]) -> bool {
    starts.iter().any(|start| entry.file_name().unwrap_or_default().as_bytes().starts_with(start.as_bytes()))
}
