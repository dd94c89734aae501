//! The bytes that a load call points at, in memory or in a file.

use std::fs::{File, Metadata};
use std::io::{self, Read};
use std::marker::PhantomData;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::Path;
use std::slice;
use std::sync::Arc;

use hipshim_image::Buffer;

use super::cancel::Uncancellable;
use super::probe;

/// How often to read a file that keeps changing.
const READ_ATTEMPTS: usize = 4;

/// Bytes of unknown extent. Only those that were asked for with [`Bytes::reach`] can be seen.
pub struct Bytes<'a> {
    start: *const u8,
    visible: usize,
    /// How far memory is known to be readable. It may hold other allocations beyond `visible`.
    readable: usize,
    size: Option<usize>,
    owner: Option<Arc<Buffer>>,
    borrowed: PhantomData<&'a [u8]>,
}

impl<'a> Bytes<'a> {
    /// # Safety
    /// Whatever is readable at `start` stays so, and the image in it stays unchanged, for `'a`.
    pub unsafe fn at(start: *const u8, size: Option<usize>) -> Self {
        Self { start, visible: 0, readable: 0, size, owner: None, borrowed: PhantomData }
    }

    /// The first `len` bytes of `buffer`.
    pub fn owning(buffer: Buffer, len: usize) -> Self {
        let (len, buffer) = (len.min(buffer.len()), Arc::new(buffer));
        let start = buffer.as_ptr();
        Self {
            start,
            visible: len,
            readable: len,
            size: Some(len),
            owner: Some(buffer),
            borrowed: PhantomData,
        }
    }

    /// One version of a file of at most `limit` bytes. It is read, not mapped: a mapping would change, or
    /// raise SIGBUS, when someone rewrites the file.
    pub fn of_file(path: &Path, limit: u64) -> io::Result<Self> {
        let _whole = Uncancellable::begin();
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
                Ok(()) if version(&file.metadata()?) == version(&before) => {
                    return Ok(Self::owning(buffer, usize::MAX));
                }
                _ => {}
            }
        }
        Err(io::Error::new(io::ErrorKind::InvalidData, "it is being rewritten"))
    }

    /// How many of the first `len` bytes can be read. None of them becomes visible.
    pub fn readable(&mut self, len: u64) -> usize {
        let len = usize::try_from(len).unwrap_or(usize::MAX).min(self.size.unwrap_or(usize::MAX));
        if len > self.readable {
            let start = self.start.addr();
            self.readable = probe::readable_until(start + self.readable, start.saturating_add(len)) - start;
        }
        len.min(self.readable)
    }

    /// Makes the first `len` bytes visible, or says how many can be read.
    pub fn reach(&mut self, len: u64) -> Result<(), u64> {
        let readable = self.readable(len);
        if (readable as u64) < len {
            return Err(readable as u64);
        }
        self.visible = self.visible.max(readable);
        Ok(())
    }

    /// A copy of up to `len` first bytes, which may run into another allocation, so the kernel makes it.
    pub fn peek(&mut self, len: usize) -> Vec<u8> {
        let len = self.readable(len as u64);
        match self.visible().get(..len) {
            Some(bytes) => bytes.to_vec(),
            None => probe::snapshot(self.start.addr(), len).unwrap_or_else(|| self.visible().to_vec()),
        }
    }

    pub fn visible(&self) -> &[u8] {
        // SAFETY: these bytes are owned, or the kernel found them readable and `at`'s caller keeps them so.
        if self.visible == 0 { &[] } else { unsafe { slice::from_raw_parts(self.start, self.visible) } }
    }

    /// The size of the file, or the one that the caller gave.
    pub fn size(&self) -> Option<usize> {
        self.size
    }

    /// The buffer that holds these bytes, if the shim owns them.
    pub fn owner(&self) -> Option<&Arc<Buffer>> {
        self.owner.as_ref()
    }
}
