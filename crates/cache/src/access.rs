//! Refuses a cache that other users could have written. An entry is code that runs on the GPU, and its checksum
//! catches only accidents.

use std::fs::{File, Metadata};
use std::io::ErrorKind;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use rustix::fs::{Mode, OFlags};

use crate::problem::{Problem, ProblemKind};

/// Opens and checks the directory. `None` if it does not exist.
pub fn open_directory(path: &Path) -> Result<Option<File>, Problem> {
    let opened = rustix::fs::open(path, OFlags::PATH | OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty());
    let directory = match opened {
        Ok(directory) => File::from(directory),
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        Err(error) => return Err(ProblemKind::Read(error.into()).at(path)),
    };
    let checked = directory.metadata().map_err(ProblemKind::Read).and_then(|metadata| check(&metadata));
    checked.map(|()| Some(directory)).map_err(|kind| kind.at(path))
}

pub fn check(metadata: &Metadata) -> Result<(), ProblemKind> {
    check_for(rustix::process::geteuid().as_raw(), metadata.uid(), metadata.mode())
}

/// Root is trusted, since it usually owns the files of a container image.
fn check_for(user: u32, owner: u32, mode: u32) -> Result<(), ProblemKind> {
    if owner != user && owner != 0 {
        Err(ProblemKind::OtherOwner { owner })
    } else if mode & 0o022 != 0 {
        Err(ProblemKind::WritableByOthers)
    } else {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_user_and_root_may_have_written() {
        for (user, owner, mode) in [(1000, 1000, 0o700), (1000, 1000, 0o755), (1000, 0, 0o555), (0, 0, 0o600)]
        {
            assert!(check_for(user, owner, mode).is_ok());
        }
        for user in [0, 1000] {
            assert!(matches!(check_for(user, 1001, 0o555), Err(ProblemKind::OtherOwner { owner: 1001 })));
            for mode in [0o770, 0o702, 0o1777] {
                assert!(matches!(check_for(user, 0, mode), Err(ProblemKind::WritableByOthers)));
            }
        }
    }
}
