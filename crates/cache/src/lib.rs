//! The disk cache: one file for each image and target, with the image's symbols and its working set.
//!
//! Any number of processes share it without a lock. An entry appears by a rename, and is checked in full on
//! every read, so nothing is synced to disk and any file may be deleted at any moment.
#![forbid(unsafe_code)]

mod access;
pub mod entry;
mod files;
mod lru;
mod problem;

use std::fs::{self, DirBuilder, File, Metadata};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{self, Path, PathBuf};

use rustix::fs::{Mode, OFlags};

pub use access::Readers;
pub use entry::{Key, Parts};
pub use files::{Usage, clear, usage};
pub use problem::{Problem, ProblemKind};

/// Holds no descriptor and no lock between calls, so a forked child can go on using it.
#[derive(Debug)]
pub struct Cache {
    directory: PathBuf,
    limit: u64,
    readers: Readers,
}

/// Tells one file at an entry's place from the next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Revision {
    inode: u64,
    len: u64,
}

/// Whether [`Cache::put`] should be repeated.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Put {
    Done,
    /// Another process has written the entry since it was read, and that is left as it is.
    Overtaken,
}

impl Revision {
    fn of(file: &Metadata) -> Self {
        Self { inode: file.ino(), len: file.len() }
    }
}

impl Cache {
    /// Checks `directory` if it exists. The first `put` creates it. Nothing is written with a `limit` of 0, or if the
    /// directory is root's and the user is not.
    pub fn open(directory: PathBuf, limit: u64, readers: Readers) -> Result<Cache, Problem> {
        // The program may change its working directory later.
        let directory =
            path::absolute(&directory).map_err(|error| ProblemKind::Read(error).at(&directory))?;
        let is_own = access::open_directory(&directory)?.is_none_or(|(_, it)| it.uid() == access::user());
        Ok(Cache { directory, limit: if is_own { limit } else { 0 }, readers })
    }

    pub fn is_read_only(&self) -> bool {
        self.limit == 0
    }

    /// What is stored for `key`. After a problem, go on as after a miss.
    pub fn get(&self, key: &Key) -> Result<Option<(Parts, Revision)>, Problem> {
        let Some((directory, _)) = access::open_directory(&self.directory)? else { return Ok(None) };
        let (shard, name) = files::place(key);
        let name = Path::new(&files::shard_name(shard)).join(name);
        match self.read(&directory, &name, key) {
            Ok(found) => Ok(Some(found)),
            // On NFS, another host may also replace or evict it during the read.
            Err(ProblemKind::Read(error)) => files::unless_gone(Err(error))
                .map_err(|error| ProblemKind::Read(error).at(&self.directory.join(name))),
            Err(kind) => {
                let path = self.directory.join(name);
                // Otherwise a run that stores no replacement would leave it to be reported again.
                if !self.is_read_only() {
                    _ = fs::remove_file(&path);
                }
                Err(kind.at(&path))
            }
        }
    }

    /// Stores `parts` in place of what [`Self::get`] found. If the cache is full, it first evicts other entries.
    pub fn put(&self, key: &Key, parts: Parts<&[u8]>, replaced: Option<Revision>) -> Result<Put, Problem> {
        if self.is_read_only() {
            return Ok(Put::Done);
        }
        let header = entry::header(key, parts);
        let size =
            files::disk_size((header.len() + parts.iter().map(|part| part.len()).sum::<usize>()) as u64);
        if size > self.limit.min(problem::MAX_ENTRY_SIZE) {
            return Err(ProblemKind::TooLarge { size }.at(&self.directory));
        }
        let mut directory = access::open_directory(&self.directory)?;
        if directory.is_none() {
            self.readers.create_directory(&self.directory).map_err(|kind| kind.at(&self.directory))?;
            // Someone else may have created it first.
            directory = access::open_directory(&self.directory)?;
        }
        let Some((_, directory)) = directory else { return Ok(Put::Done) };
        let (shard, name) = files::place(key);
        let write = || {
            if !lru::make_room(&self.directory, (shard, &name), size, self.limit)? {
                return Ok(Put::Done);
            }
            let shard = self.directory.join(files::shard_name(shard));
            match DirBuilder::new().mode(0o700).create(&shard) {
                Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
                created => {
                    created.and_then(|()| self.readers.admit(&File::open(&shard)?, 0o755, &directory))?
                }
            }
            // Only its owner can read it at first, and it is deleted on failure.
            let file =
                tempfile::Builder::new().prefix(&name).rand_bytes(files::RANDOM_LEN).tempfile_in(&shard)?;
            self.readers.admit(file.as_file(), 0o644, &directory)?;
            [&header[..]].iter().chain(&parts).try_for_each(|bytes| file.as_file().write_all(bytes))?;
            replace(file.into_temp_path(), &shard.join(&name), replaced)
        };
        // The cache may be cleared or deleted meanwhile.
        let written =
            files::unless_gone(write()).map_err(|error| ProblemKind::Write(error).at(&self.directory))?;
        Ok(written.unwrap_or(Put::Done))
    }

    fn read(&self, directory: &File, name: &Path, key: &Key) -> Result<(Parts, Revision), ProblemKind> {
        // Without NONBLOCK, a FIFO in an entry's place would hang the program.
        let flags = OFlags::RDONLY | OFlags::CLOEXEC | OFlags::NONBLOCK | OFlags::NOCTTY;
        let file = rustix::fs::openat(directory, name, flags, Mode::empty());
        let file = File::from(file.map_err(|error| ProblemKind::Read(error.into()))?);
        let metadata = file.metadata().map_err(ProblemKind::Read)?;
        access::check(&metadata)?;
        let parts = entry::read(key, &file, metadata.len())?;
        if !self.is_read_only() {
            lru::mark_used(&file, &metadata);
        }
        Ok((parts, Revision::of(&metadata)))
    }
}

/// Without a lock two processes can still both pass the check, but only within microseconds of each other.
fn replace(new: tempfile::TempPath, path: &Path, expected: Option<Revision>) -> io::Result<Put> {
    let current = files::unless_gone(fs::metadata(path))?.as_ref().map(Revision::of);
    if current.is_some() && current != expected {
        return Ok(Put::Overtaken);
    }
    new.persist(path).map(|()| Put::Done).map_err(|failure| failure.error)
}
