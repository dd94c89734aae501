//! Lists the files at the paths on the command line.

use std::collections::{HashSet, VecDeque};
use std::fs::Metadata;
use std::io::{self, ErrorKind};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use indicatif::ProgressBar;
use walkdir::WalkDir;

use super::problem::{Fault, FileProblem};

pub struct Source {
    /// A file in a wheel has the wheel's path and then its own.
    pub path: PathBuf,
    /// How many components at the end of `path` were not on the command line.
    pub depth: usize,
    /// Device and inode, which links to one file have in common.
    pub identity: Option<(u64, u64)>,
    pub is_link: bool,
    /// Its path within its wheel.
    pub member: Option<PathBuf>,
}

impl Source {
    pub fn is_named(&self) -> bool {
        self.depth == 0
    }

    /// Whether an unknown format is an error. An empty or zeroed `.hsaco` in a cache must not be skipped.
    pub fn should_be_code(&self) -> bool {
        self.is_named() || has_code_extension(&self.path)
    }
}

fn has_code_extension(path: &Path) -> bool {
    path.extension().is_some_and(|extension| ["hsaco", "co", "kpack"].iter().any(|code| extension == *code))
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Links {
    /// Each file once however many links lead to it, and no linked directories.
    Merge,
    /// Every name of every file, and each linked directory once.
    Follow,
}

/// Within directories, only regular files are listed.
pub fn sources(
    paths: &[PathBuf],
    links: Links,
    problems: &mut Vec<FileProblem>,
    progress: &ProgressBar,
) -> Vec<Source> {
    let identity = |file: &Metadata| (file.dev(), file.ino());
    let mut sources = Vec::new();
    let mut directories = HashSet::new();
    let mut unsearchable = HashSet::new();
    let mut unreadable = |path: &Path, error: io::Error| {
        let is_dangling = path.is_symlink() && error.kind() != ErrorKind::PermissionDenied;
        if path.symlink_metadata().is_err_and(|error| error.kind() == ErrorKind::PermissionDenied) {
            // The directory can be listed but not searched, so each of its entries fails alike.
            let directory = path.parent().unwrap_or(path);
            if unsearchable.insert(directory.to_owned()) {
                problems.push(Fault::from(error).at(directory));
            }
        } else if !is_dangling || has_code_extension(path) {
            problems.push(Fault::from(error).at(path));
        }
    };

    // Linked directories are walked last, so that files are found under their real paths where possible.
    let mut roots: VecDeque<_> = paths.iter().map(|path| (path.clone(), 0)).collect();
    while let Some((root, root_depth)) = roots.pop_front() {
        if !root.is_dir() {
            let (identity, is_link) = (root.metadata().ok().as_ref().map(identity), root.is_symlink());
            sources.push(Source { path: root, depth: 0, identity, is_link, member: None });
            continue;
        }
        let mut is_first_visit =
            |path: &Path| path.metadata().map_or(true, |found| directories.insert(identity(&found)));
        if !is_first_visit(&root) {
            continue;
        }
        let walk = WalkDir::new(&root).min_depth(1).sort_by_file_name().into_iter();
        for entry in walk.filter_entry(|entry| !entry.file_type().is_dir() || is_first_visit(entry.path())) {
            let entry = match entry {
                Ok(entry) if entry.file_type().is_dir() => continue,
                Ok(entry) => entry,
                Err(error) => {
                    let path = error.path().unwrap_or(&root).to_owned();
                    error.into_io_error().into_iter().for_each(|error| unreadable(&path, error));
                    continue;
                }
            };
            let (depth, is_link) = (root_depth + entry.depth(), entry.path_is_symlink());
            match entry.path().metadata() {
                Ok(file) if file.is_file() => {
                    let identity = Some(identity(&file));
                    sources.push(Source { path: entry.into_path(), depth, identity, is_link, member: None });
                    progress.inc_length(1);
                }
                Ok(file) if file.is_dir() && links == Links::Follow => {
                    roots.push_back((entry.into_path(), depth))
                }
                Ok(_) => {}
                Err(error) => unreadable(entry.path(), error),
            }
        }
    }

    match links {
        Links::Merge => {
            let mut seen = HashSet::new();
            sources.retain(|source| source.identity.is_none_or(|identity| seen.insert(identity)));
        }
        // Links go last, so that a library is listed under its real name.
        Links::Follow => sources.sort_by_key(|source| source.is_link),
    }
    sources
}

/// Everything in `directory`, sorted. A directory that cannot be read is empty.
pub fn list_directory(directory: &Path) -> Vec<PathBuf> {
    let listing = WalkDir::new(directory).min_depth(1).max_depth(1).sort_by_file_name();
    listing.into_iter().flatten().map(|entry| entry.into_path()).collect()
}
