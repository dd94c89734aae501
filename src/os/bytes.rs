//! The bytes that a load call points at, in memory or in a file.

use std::fs::File;
use std::io::{self, Read};
use std::marker::PhantomData;
use std::os::fd::AsRawFd;
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::Path;
use std::sync::Arc;
use std::{ptr, slice};

use super::{Uncancellable, probe};

/// A file up to this size is read, and a larger one is mapped.
const READ_UP_TO: u64 = 2 << 20;

/// Bytes of unknown extent. Only those that [`Bytes::reach`] has shown to be readable can be seen.
pub struct Bytes<'a> {
    start: *const u8,
    readable: usize,
    size: Option<usize>,
    owner: Owner,
    borrowed: PhantomData<&'a [u8]>,
}

enum Owner {
    Caller,
    Heap(#[expect(dead_code, reason = "`start` points into it")] Vec<u8>),
    File(Arc<Mapping>),
}

impl<'a> Bytes<'a> {
    /// # Safety
    /// Whatever is readable at `start` stays so, and the image in it stays unchanged, for `'a`.
    pub unsafe fn at(start: *const u8, size: Option<usize>) -> Self {
        Self { start, readable: 0, size, owner: Owner::Caller, borrowed: PhantomData }
    }

    pub fn owning(bytes: Vec<u8>) -> Self {
        let (start, len) = (bytes.as_ptr(), bytes.len());
        Self { start, readable: len, size: Some(len), owner: Owner::Heap(bytes), borrowed: PhantomData }
    }

    /// The file as it is now. Its descriptor is closed on return.
    pub fn of_file(path: &Path) -> io::Result<Self> {
        let _whole = Uncancellable::begin();
        let file = File::options().read(true).custom_flags(libc::O_NONBLOCK | libc::O_NOCTTY).open(path)?;
        let metadata = file.metadata()?;
        if metadata.is_dir() {
            return Err(io::ErrorKind::IsADirectory.into());
        }
        let len = usize::try_from(metadata.len()).map_err(|_| io::ErrorKind::FileTooLarge)?;
        if len == 0 {
            return Err(io::Error::other("it is empty"));
        }
        if metadata.len() <= READ_UP_TO {
            let mut bytes = Vec::new();
            bytes.try_reserve_exact(len)?;
            file.take(metadata.len()).read_to_end(&mut bytes)?;
            return Ok(Self::owning(bytes));
        }
        let mapping = Mapping::of(&file, len)?;
        let start = mapping.start.cast_const().cast();
        let owner = Owner::File(Arc::new(mapping));
        Ok(Self { start, readable: 0, size: Some(len), owner, borrowed: PhantomData })
    }

    /// Makes the first `len` bytes visible, or says how many there are.
    pub fn reach(&mut self, len: u64) -> Result<(), u64> {
        let len = usize::try_from(len).unwrap_or(usize::MAX);
        let size = self.size.unwrap_or(usize::MAX);
        if len > size {
            return Err(size as u64);
        }
        if len > self.readable {
            let start = self.start.addr();
            let end = probe::readable_until(start + self.readable, start.saturating_add(len));
            self.readable = size.min(end - start);
        }
        if len <= self.readable { Ok(()) } else { Err(self.readable as u64) }
    }

    pub fn visible(&self) -> &[u8] {
        // SAFETY: these bytes are owned, or the kernel found them readable and `at`'s caller keeps them so.
        if self.readable == 0 { &[] } else { unsafe { slice::from_raw_parts(self.start, self.readable) } }
    }

    /// The size of the file, or the one that the caller gave.
    pub fn size(&self) -> Option<usize> {
        self.size
    }

    /// What keeps these bytes in place after `self` is gone, if they are a mapped file.
    pub fn mapping(&self) -> Option<Arc<Mapping>> {
        match &self.owner {
            Owner::File(mapping) => Some(Arc::clone(mapping)),
            Owner::Caller | Owner::Heap(_) => None,
        }
    }
}

/// A read-only view of a file, which needs no descriptor.
pub struct Mapping {
    start: *mut libc::c_void,
    len: usize,
}

// SAFETY: the memory is never written, and belongs to no thread.
unsafe impl Send for Mapping {}
// SAFETY: as above.
unsafe impl Sync for Mapping {}

impl Mapping {
    fn of(file: &File, len: usize) -> io::Result<Self> {
        // SAFETY: the kernel picks the address, so nothing is replaced.
        let start = unsafe {
            libc::mmap(ptr::null_mut(), len, libc::PROT_READ, libc::MAP_SHARED, file.as_raw_fd(), 0)
        };
        if start == libc::MAP_FAILED {
            return Err(io::Error::last_os_error());
        }
        let mapping = Self { start, len };
        mapping.replace_first_page_with_copy(file)?;
        Ok(mapping)
    }

    /// HIP 6 looks an image's address up in `/proc/self/maps`. If a file is there, it opens that by name,
    /// keeps the descriptor, and reads through it for later files of the same name.
    fn replace_first_page_with_copy(&self, file: &File) -> io::Result<()> {
        let len = probe::page_size().min(self.len);
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_FIXED;
        // SAFETY: the page is part of this mapping, of which there is no view yet.
        let page = unsafe { libc::mmap(self.start, len, libc::PROT_READ | libc::PROT_WRITE, flags, -1, 0) };
        if page == libc::MAP_FAILED {
            return Err(io::Error::last_os_error());
        }
        // SAFETY: these bytes were just mapped, writable and zeroed.
        file.read_exact_at(unsafe { slice::from_raw_parts_mut(page.cast(), len) }, 0)
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: this is the range that `of` mapped, and every view of it holds this value.
        unsafe { libc::munmap(self.start, self.len) };
    }
}
