//! Who may write and read a cache. One that other users could have written is refused: an entry is code that runs on
//! the GPU, and its checksum catches only accidents.

use std::env;
use std::fs::{DirBuilder, File, Metadata, Permissions};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt, fchown};
use std::path::Path;

use rustix::fs::{Mode, OFlags};

use crate::problem::{Problem, ProblemKind};

/// Who may read what a cache writes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Readers {
    /// For the default directory, which is also never created in another user's home.
    Owner,
    /// For a directory that the user names.
    AsDirectory,
}

impl Readers {
    pub(crate) fn create_directory(self, path: &Path) -> Result<(), ProblemKind> {
        // After `sudo -E`, root has the home of the user who typed it.
        if self == Self::Owner
            && let Some((parent, owner)) =
                path.ancestors().find_map(|it| Some((it, it.metadata().ok()?.uid())))
            && owner != user()
            && (owner != 0 || env::home_dir().is_some_and(|home| home == parent))
        {
            return Err(ProblemKind::OtherOwner { owner });
        }
        let mode = if self == Self::Owner { 0o700 } else { 0o755 };
        DirBuilder::new().recursive(true).mode(mode).create(path).map_err(ProblemKind::Write)
    }

    /// Lets the readers of `directory` read a new file or shard in it, whatever the umask. `mode` is the most that it gets.
    pub(crate) fn admit(self, file: &File, mode: u32, directory: &Metadata) -> io::Result<()> {
        if self == Self::Owner || directory.mode() & 0o044 == 0 {
            return Ok(());
        }
        // The user may not belong to that group, and their own must not gain by it.
        let has_group = fchown(file, None, Some(directory.gid())).is_ok() || directory.mode() & 0o004 != 0;
        let readers = directory.mode() & if has_group { 0o077 } else { 0 };
        file.set_permissions(Permissions::from_mode(mode & (0o700 | readers)))
    }
}

/// Opens and checks the directory. `None` if it does not exist.
pub fn open_directory(path: &Path) -> Result<Option<(File, Metadata)>, Problem> {
    let opened = rustix::fs::open(path, OFlags::PATH | OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty());
    let directory = match opened {
        Ok(directory) => File::from(directory),
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        Err(error) => return Err(ProblemKind::Read(error.into()).at(path)),
    };
    let metadata = directory.metadata().map_err(|error| ProblemKind::Read(error).at(path))?;
    check(&metadata).map(|()| Some((directory, metadata))).map_err(|kind| kind.at(path))
}

pub fn user() -> u32 {
    rustix::process::geteuid().as_raw()
}

pub fn check(metadata: &Metadata) -> Result<(), ProblemKind> {
    check_for(user(), metadata.uid(), metadata.mode())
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
