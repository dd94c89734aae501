//! The disk cache of `HIPSHIM_LAZY=kernels`: symbol indexes and slices, one file for each.
//!
//! Any number of processes share it without a lock. An entry appears by a rename, and is checked in full on
//! every read, so nothing is synced to disk and any file may be deleted at any moment.
#![forbid(unsafe_code)]

mod access;
pub mod entry;
mod files;
mod lru;
mod problem;

use std::fs::{self, DirBuilder, File};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{self, PathBuf};

use rustix::fs::{Mode, OFlags};

pub use entry::{Item, Key};
pub use files::{Usage, clear, usage};
pub use problem::{Problem, ProblemKind};

/// Holds no descriptor and no lock between calls, so a forked child can go on using it.
#[derive(Debug)]
pub struct Cache {
    directory: PathBuf,
    limit: u64,
}

impl Cache {
    /// Checks `directory` if it exists. The first `put` creates it. With a `limit` of 0 nothing is written.
    pub fn open(directory: PathBuf, limit: u64) -> Result<Cache, Problem> {
        // The program may change its working directory later.
        let directory =
            path::absolute(&directory).map_err(|error| ProblemKind::Read(error).at(&directory))?;
        access::open_directory(&directory)?;
        Ok(Cache { directory, limit })
    }

    /// The bytes stored for `key`. After a problem, go on as after a miss: `put` replaces a damaged entry.
    pub fn get(&self, key: &Key) -> Result<Option<Vec<u8>>, Problem> {
        let Some(directory) = access::open_directory(&self.directory)? else { return Ok(None) };
        let name = files::entry_name(key);
        self.read(&directory, &name, key).map_err(|kind| kind.at(&self.directory.join(name)))
    }

    /// Stores `payload`, after evicting the least recently used entries if the cache is full.
    pub fn put(&self, key: &Key, payload: &[u8]) -> Result<(), Problem> {
        if self.limit == 0 {
            return Ok(());
        }
        let header = entry::header(key, payload);
        let size = files::disk_size((header.len() + payload.len()) as u64);
        if size > self.limit.min(problem::MAX_ENTRY_SIZE) {
            return Err(ProblemKind::TooLarge { size }.at(&self.directory));
        }
        let failed = |error| ProblemKind::Write(error).at(&self.directory);
        if access::open_directory(&self.directory)?.is_none() {
            DirBuilder::new().recursive(true).mode(0o700).create(&self.directory).map_err(failed)?;
            // Someone else may have created it first.
            access::open_directory(&self.directory)?;
        }
        match lru::reserve(&self.directory, size, self.limit).and_then(|()| self.write(key, &header, payload))
        {
            // The cache was cleared or deleted meanwhile.
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
            written => written.map_err(failed),
        }
    }

    fn read(&self, directory: &File, name: &str, key: &Key) -> Result<Option<Vec<u8>>, ProblemKind> {
        // Without NONBLOCK, a FIFO in an entry's place would hang the program.
        let flags = OFlags::RDONLY | OFlags::CLOEXEC | OFlags::NONBLOCK | OFlags::NOCTTY;
        let file = match rustix::fs::openat(directory, name, flags, Mode::empty()) {
            Ok(file) => File::from(file),
            Err(rustix::io::Errno::NOENT | rustix::io::Errno::STALE) => return Ok(None),
            Err(error) => return Err(ProblemKind::Read(error.into())),
        };
        let metadata = file.metadata().map_err(ProblemKind::Read)?;
        access::check(&metadata)?;
        let payload = match entry::read(key, &file, metadata.len()) {
            // On NFS, another host has replaced or evicted it.
            Err(ProblemKind::Read(error)) if error.kind() == ErrorKind::StaleNetworkFileHandle => {
                return Ok(None);
            }
            read => read,
        };
        match &payload {
            _ if self.limit == 0 => {}
            Ok(_) => lru::mark_used(&file, &metadata),
            // Delete it now, since a run that stores no replacement would leave it to be reported again.
            Err(ProblemKind::Damaged) => _ = fs::remove_file(self.directory.join(name)),
            Err(_) => {}
        }
        payload.map(Some)
    }

    fn write(&self, key: &Key, header: &[u8], payload: &[u8]) -> io::Result<()> {
        let name = files::entry_name(key);
        // Only its owner can read it, and it is deleted on failure.
        let file = tempfile::Builder::new()
            .prefix(&name)
            .rand_bytes(files::RANDOM_LEN)
            .tempfile_in(&self.directory)?;
        file.as_file().write_all(header)?;
        file.as_file().write_all(payload)?;
        file.persist(self.directory.join(name)).map(drop).map_err(|failure| failure.error)
    }
}
