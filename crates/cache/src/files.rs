//! Which files are the cache's own. The directory may be one that the user keeps other things in.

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
/// The file in which `lru` counts the space in use.
pub const COUNTER: &str = "size.hipshim-cache";
/// Files count in whole blocks, as they do on disk.
pub const BLOCK: u64 = 4096;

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

pub fn entry_name(key: &Key) -> String {
    format!("{}{SUFFIX}", ContentKey::of(&key.encode()))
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

pub fn list(directory: &Path) -> io::Result<Vec<Listed>> {
    let mut files = Vec::new();
    for file in unless_gone(fs::read_dir(directory))?.into_iter().flatten() {
        let file = file?;
        if let Some(is_complete) = file.file_name().to_str().and_then(is_complete)
            && let Some(metadata) = unless_gone(file.metadata())?.filter(|metadata| !metadata.is_dir())
        {
            let (size, last_used) = (disk_size(metadata.len()), metadata.modified()?);
            files.push(Listed { path: file.path(), size, last_used, is_complete });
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

/// What the cache in `directory` holds. A directory that does not exist holds nothing.
pub fn usage(directory: &Path) -> Result<Usage, Problem> {
    let mut usage = Usage::default();
    let files = list(directory).map_err(|error| ProblemKind::Read(error).at(directory))?;
    files.iter().for_each(|file| usage.add(file));
    Ok(usage)
}

/// Deletes the cache's own files and no others, and returns what they held.
pub fn clear(directory: &Path) -> Result<Usage, Problem> {
    let delete =
        |path: &Path| unless_gone(fs::remove_file(path)).map_err(|error| ProblemKind::Delete(error).at(path));
    let mut deleted = Usage::default();
    for file in list(directory).map_err(|error| ProblemKind::Read(error).at(directory))? {
        if delete(&file.path)?.is_some() {
            deleted.add(&file);
        }
    }
    delete(&directory.join(COUNTER))?;
    Ok(deleted)
}
