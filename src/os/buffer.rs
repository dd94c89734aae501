//! The shim's own copy of an image.

use std::ops::Deref;
use std::{ptr, slice};

use super::probe;

const WORTH_POPULATING: usize = 64 << 10;
const HUGE_PAGE: usize = 2 << 20;

pub enum Buffer {
    Heap(Box<[u8]>),
    /// Fresh small pages would cost several times as much as the copying.
    Huge(Box<Pages>),
}

impl Buffer {
    /// A copy, filled up with zeros to `at_least` bytes. `None` if memory is short.
    pub fn copy_of(bytes: &[u8], at_least: usize) -> Option<Self> {
        let len = bytes.len().max(at_least);
        if len > HUGE_PAGE {
            return Pages::holding(bytes, len).map(|pages| Self::Huge(Box::new(pages)));
        }
        let mut copy = Vec::<u8>::new();
        copy.try_reserve_exact(len).ok()?;
        if len > WORTH_POPULATING {
            let page = probe::page_size();
            let (start, pages) =
                (copy.as_ptr().addr().next_multiple_of(page), (len / page).saturating_sub(1));
            if !probe::is_resident(start + pages / 2 * page) {
                probe::advise(start, pages * page, libc::MADV_POPULATE_WRITE);
            }
        }
        copy.extend_from_slice(bytes);
        copy.resize(len, 0);
        Some(Self::Heap(copy.into()))
    }
}

impl Deref for Buffer {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        match self {
            Self::Heap(bytes) => bytes,
            // SAFETY: the mapping has `len` bytes from `start`, and is not written after it is made.
            Self::Huge(pages) => unsafe { slice::from_raw_parts(pages.start, pages.len) },
        }
    }
}

/// Anonymous memory that starts on a huge page.
pub struct Pages {
    mapping: *mut libc::c_void,
    mapped: usize,
    start: *const u8,
    len: usize,
}

// SAFETY: the memory is only read, and belongs to no thread.
unsafe impl Send for Pages {}
// SAFETY: as above.
unsafe impl Sync for Pages {}

impl Pages {
    fn holding(bytes: &[u8], len: usize) -> Option<Self> {
        let mapped = len.checked_next_multiple_of(HUGE_PAGE)?.checked_add(HUGE_PAGE)?;
        let (access, kind) = (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
        // SAFETY: the kernel picks the address, so nothing is replaced.
        let mapping = unsafe { libc::mmap(ptr::null_mut(), mapped, access, kind, -1, 0) };
        if mapping == libc::MAP_FAILED {
            return None;
        }
        let start = mapping.cast::<u8>().map_addr(|address| address.next_multiple_of(HUGE_PAGE));
        // The last page is huge only if at least half of it is used.
        probe::advise(start.addr(), (len + HUGE_PAGE / 2) / HUGE_PAGE * HUGE_PAGE, libc::MADV_HUGEPAGE);
        probe::advise(start.addr(), len, libc::MADV_POPULATE_WRITE);
        // SAFETY: the new mapping has room for `len` bytes from `start`, and `bytes` are no more than that.
        unsafe { ptr::copy_nonoverlapping(bytes.as_ptr(), start, bytes.len().min(len)) };
        Some(Self { mapping, mapped, start, len })
    }
}

impl Drop for Pages {
    fn drop(&mut self) {
        // SAFETY: this is the range that `holding` mapped, and every view of it borrows this value.
        unsafe { libc::munmap(self.mapping, self.mapped) };
    }
}
