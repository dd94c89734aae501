//! Reading a file that someone may be rewriting.

use std::fs::{File, Metadata};
use std::io::{self, Read};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::Path;

use hipshim_image::Buffer;

use super::cancel::Uncancellable;

/// How often to read a file that keeps changing.
const READ_ATTEMPTS: usize = 4;

/// One version of a file of at most `limit` bytes. It is read, not mapped: a mapping would change, or
/// raise SIGBUS, when someone rewrites the file.
pub fn read_file(path: &Path, limit: u64) -> io::Result<Buffer> {
    let _uncancellable = Uncancellable::begin();
    let version = |file: &Metadata| (file.len(), file.mtime(), file.mtime_nsec());
    for _ in 0..READ_ATTEMPTS {
        let flags = libc::O_NONBLOCK | libc::O_NOCTTY;
        let mut file = File::options().read(true).custom_flags(flags).open(path)?;
        let before = file.metadata()?;
        match before.len() {
            _ if before.is_dir() => return Err(io::ErrorKind::IsADirectory.into()),
            0 => return Err(io::Error::new(io::ErrorKind::InvalidData, "it is empty")),
            len if len > limit => return Err(io::ErrorKind::FileTooLarge.into()),
            _ => {}
        }
        let mut buffer = Buffer::zeroed(before.len() as usize)?;
        match file.read_exact(&mut buffer) {
            Err(error) if error.kind() != io::ErrorKind::UnexpectedEof => return Err(error),
            Ok(()) if version(&file.metadata()?) == version(&before) => return Ok(buffer),
            _ => {}
        }
    }
    Err(io::Error::new(io::ErrorKind::InvalidData, "it is being rewritten"))
}
