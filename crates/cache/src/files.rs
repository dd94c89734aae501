//! Which files are the cache's own. The directory may be one that the user keeps other things in.
//!
//! Entries are spread over subdirectories, the shards, so that one shard is a fair sample of the whole and quick to list.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use hipshim_image::ContentKey;

use crate::entry::Key;
use crate::problem::{Problem, ProblemKind};

/// An entry's name is 32 hex digits and this.
const SUFFIX: &str = ".hipshim-cache";
/// While an entry is being written, its name has this many random characters more.
pub const RANDOM_LEN: usize = 12;
/// The file in which `lru` keeps the size of each shard.
pub const SIZES: &str = "sizes.hipshim-cache";
/// Format 1 kept this file and its entries at the top of the directory.
const FORMAT_1_COUNTER: &str = "size.hipshim-cache";
/// Files count in whole blocks, as they do on disk.
const BLOCK: u64 = 4096;

/// The first two digits of its entries' names.
pub type Shard = u8;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Usage {
    pub entries: u64,
    /// In whole blocks of 4 KiB, unfinished writes included.
    pub bytes: u64,
}

impl Usage {
    fn add(&mut self, file: &Listed) {
        self.entries += u64::from(file.is_complete);
        self.bytes = self.bytes.saturating_add(file.size);
    }
}

/// A complete entry, or the temporary file of a write that is in progress or was interrupted.
pub struct Listed {
    pub path: PathBuf,
    pub size: u64,
    pub last_used: SystemTime,
    is_complete: bool,
}

/// An entry's shard, and its name there.
pub fn place(key: &Key) -> (Shard, String) {
    let hash = ContentKey::of(&key.encode());
    (hash.hash.to_be_bytes()[0], format!("{hash}{SUFFIX}"))
}

pub fn shard_name(shard: Shard) -> String {
    format!("hipshim-{shard:02x}")
}

pub fn disk_size(len: u64) -> u64 {
    len.div_ceil(BLOCK).max(1) * BLOCK
}

/// Whether the file of this name is a complete entry. `None` if it is not the cache's.
fn is_complete(name: &str) -> Option<bool> {
    let (hash, random) = name.split_once(SUFFIX)?;
    let is_hash = hash.len() == 32 && hash.bytes().all(|byte| byte.is_ascii_hexdigit());
    let is_random = random.len() == RANDOM_LEN && random.bytes().all(|byte| byte.is_ascii_alphanumeric());
    (is_hash && (random.is_empty() || is_random)).then_some(random.is_empty())
}

/// The cache's files among the first `most_names` of one directory, up to `most_files` of them.
pub fn list(directory: &Path, most_names: usize, most_files: usize) -> io::Result<Vec<Listed>> {
    let mut files = Vec::new();
    for file in unless_gone(fs::read_dir(directory))?.into_iter().flatten().take(most_names) {
        let file = file?;
        if let Some(is_complete) = file.file_name().to_str().and_then(is_complete)
            && let Some(metadata) = unless_gone(file.metadata())?.filter(|metadata| !metadata.is_dir())
        {
            let (size, last_used) = (disk_size(metadata.len()), metadata.modified()?);
            files.push(Listed { path: file.path(), size, last_used, is_complete });
        }
        if files.len() == most_files {
            break;
        }
    }
    Ok(files)
}

/// Another process may delete any file at any moment.
pub fn unless_gone<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::StaleNetworkFileHandle) => {
            Ok(None)
        }
        other => other.map(Some),
    }
}

fn shards(directory: &Path) -> impl Iterator<Item = PathBuf> {
    (0..=Shard::MAX).map(|shard| directory.join(shard_name(shard)))
}

/// The files of both formats.
fn list_all(directory: &Path) -> Result<Vec<Listed>, Problem> {
    let mut files = Vec::new();
    for each in [directory.to_owned()].into_iter().chain(shards(directory)) {
        files
            .extend(list(&each, usize::MAX, usize::MAX).map_err(|error| ProblemKind::Read(error).at(&each))?);
    }
    Ok(files)
}

/// What the cache in `directory` holds. A directory that does not exist holds nothing.
pub fn usage(directory: &Path) -> Result<Usage, Problem> {
    let mut usage = Usage::default();
    list_all(directory)?.iter().for_each(|file| usage.add(file));
    Ok(usage)
}

/// Deletes the cache's own files and no others, and returns what they held.
pub fn clear(directory: &Path) -> Result<Usage, Problem> {
    let delete =
        |path: &Path| unless_gone(fs::remove_file(path)).map_err(|error| ProblemKind::Delete(error).at(path));
    let mut deleted = Usage::default();
    for file in list_all(directory)? {
        if delete(&file.path)?.is_some() {
            deleted.add(&file);
        }
    }
    delete(&directory.join(SIZES))?;
    delete(&directory.join(FORMAT_1_COUNTER))?;
    // A shard stays if a running program has just written to it.
    shards(directory).for_each(|shard| _ = fs::remove_dir(shard));
    Ok(deleted)
}
