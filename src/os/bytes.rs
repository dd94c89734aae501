//! The memory that a program points at when it loads an image.
//!
//! Its size is seldom known, and another thread may write to it meanwhile. So the kernel is asked what is readable,
//! and the bytes are only ever copied, never borrowed.

use std::cell::Cell;
use std::marker::PhantomData;
use std::ops::Range;
use std::ptr;

use hipshim_image::Buffer;

use super::probe;

#[derive(Clone)]
pub struct ProgramBytes<'a> {
    start: *const u8,
    /// The size that the program gave, if it did.
    size: Option<usize>,
    /// How far memory is known to be readable. That may reach into other allocations.
    readable: Cell<usize>,
    is_the_programs: bool,
    borrowed: PhantomData<&'a [u8]>,
}

impl<'a> ProgramBytes<'a> {
    /// For measuring bytes of hipshim's own in the same way.
    pub fn of(bytes: &'a [u8]) -> Self {
        Self {
            start: bytes.as_ptr(),
            size: Some(bytes.len()),
            readable: Cell::new(bytes.len()),
            is_the_programs: false,
            borrowed: PhantomData,
        }
    }

    /// # Safety
    /// The program has passed `start` to a call that loads or registers an image. What is readable there stays
    /// mapped for as long as the result lives.
    pub unsafe fn at(start: *const u8, size: Option<usize>) -> Self {
        Self { start, size, readable: Cell::new(0), is_the_programs: true, borrowed: PhantomData }
    }

    /// The pointer that the program passed.
    pub fn argument(&self) -> Option<*const u8> {
        self.is_the_programs.then_some(self.start)
    }

    pub fn size(&self) -> Option<usize> {
        self.size
    }

    /// How many of the first `len` bytes can be read.
    pub fn readable(&self, len: u64) -> u64 {
        let (len, start) = ((len as usize).min(self.size.unwrap_or(usize::MAX)), self.start.addr());
        if len > self.readable.get() {
            self.readable
                .set(probe::readable_until(start + self.readable.get(), start.saturating_add(len)) - start);
        }
        len.min(self.readable.get()) as u64
    }

    /// Adds a copy of `range` to `buffer`. `None` if it is not all readable, or if memory is short.
    pub fn append_to(&self, range: Range<u64>, buffer: &mut Vec<u8>) -> Option<()> {
        let len =
            range.end.checked_sub(range.start).filter(|_| self.readable(range.end) == range.end)? as usize;
        buffer.try_reserve(len).ok()?;
        // SAFETY: the range is readable, and the buffer has room for it.
        unsafe {
            ptr::copy_nonoverlapping(
                self.start.add(range.start as usize),
                buffer.as_mut_ptr().add(buffer.len()),
                len,
            );
            buffer.set_len(buffer.len() + len);
        }
        Some(())
    }

    /// A copy of the first `len` bytes, padded with zeros to `at_least`. `None` as for [`Self::append_to`].
    pub fn copy(&self, len: usize, at_least: usize) -> Option<Buffer> {
        let is_readable = self.readable(len as u64) == len as u64;
        let mut copy = is_readable.then(|| Buffer::zeroed(len.max(at_least)))?.ok()?;
        // SAFETY: so many bytes are readable, and the copy has room for them.
        unsafe { ptr::copy_nonoverlapping(self.start, copy.as_mut_ptr(), len) };
        Some(copy)
    }

    pub fn starts_with(&self, bytes: &[u8]) -> bool {
        // SAFETY: so many bytes are readable on both sides.
        let is_equal = || unsafe { libc::memcmp(self.start.cast(), bytes.as_ptr().cast(), bytes.len()) } == 0;
        self.readable(bytes.len() as u64) == bytes.len() as u64 && is_equal()
    }

    /// A copy of up to `len` first bytes, which may run into another allocation, so the kernel makes it.
    pub fn peek(&self, len: usize) -> Vec<u8> {
        let len = self.readable(len as u64) as usize;
        probe::snapshot(self.start.addr(), len)
            .or_else(|| Some(self.copy(len, 0)?.to_vec()))
            .unwrap_or_default()
    }
}
