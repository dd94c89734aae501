//! What can go wrong with the cache. The caller treats each as a miss.

use std::fmt;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

/// No larger entry is written or read. A third of the largest Tensile file is 34 MB.
pub const MAX_ENTRY_SIZE: u64 = 256 << 20;

/// Displays as one line, with the cause and the remedy.
#[derive(Debug)]
pub struct Problem {
    /// The directory, or the entry.
    pub path: PathBuf,
    pub kind: ProblemKind,
}

#[derive(Debug)]
pub enum ProblemKind {
    OtherOwner {
        owner: u32,
    },
    WritableByOthers,
    /// Truncated, altered, or another key's.
    Damaged,
    NewerFormat,
    TooLarge {
        size: u64,
    },
    Read(io::Error),
    Write(io::Error),
    Delete(io::Error),
}

impl ProblemKind {
    pub(crate) fn at(self, path: &Path) -> Problem {
        Problem { path: path.to_owned(), kind: self }
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const ELSEWHERE: &str = "set HIPSHIM_CACHE to another directory or to off";
        let path = format!("\"{}\"", self.path.as_os_str().as_encoded_bytes().escape_ascii());
        match &self.kind {
            ProblemKind::OtherOwner { owner } => {
                write!(f, "{path} is not used, since it belongs to user {owner}; {ELSEWHERE}")
            }
            ProblemKind::WritableByOthers => {
                write!(
                    f,
                    "{path} is not used, since other users can write to it; chmod go-w it, or {ELSEWHERE}"
                )
            }
            ProblemKind::Damaged => {
                write!(f, "{path} is damaged and was not used; if this recurs, run `hipshim cache clear`")
            }
            ProblemKind::NewerFormat => {
                write!(
                    f,
                    "{path} has a newer format and was not used; if this recurs, run `hipshim cache clear`"
                )
            }
            ProblemKind::TooLarge { size } if *size > MAX_ENTRY_SIZE => {
                write!(f, "an entry of {size} bytes is too large for any cache; split the module")
            }
            ProblemKind::TooLarge { size } => {
                write!(f, "an entry of {size} bytes does not fit in {path}; raise HIPSHIM_CACHE_SIZE")
            }
            ProblemKind::Read(error) if error.kind() == ErrorKind::PermissionDenied => {
                write!(f, "cannot read {path}: {error}; chmod -R a+rX a cache that is shared, or {ELSEWHERE}")
            }
            ProblemKind::Read(error) => write!(f, "cannot read {path}: {error}; {ELSEWHERE}"),
            ProblemKind::Write(error) => {
                let remedy = match error.kind() {
                    ErrorKind::StorageFull | ErrorKind::QuotaExceeded => "free some space, or ",
                    ErrorKind::PermissionDenied | ErrorKind::ReadOnlyFilesystem => {
                        "set HIPSHIM_CACHE_SIZE=0 to only read it, or "
                    }
                    _ => "",
                };
                write!(f, "cannot write to {path}: {error}; {remedy}{ELSEWHERE}")
            }
            ProblemKind::Delete(error) => {
                write!(f, "cannot delete {path}: {error}; check who owns its directory")
            }
        }
    }
}

impl std::error::Error for Problem {}
