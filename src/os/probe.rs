//! Asking the kernel whether memory can be read, so that no read of ours faults.
//!
//! These are raw system calls: a sanitizer would take the C library's wrappers for reads by the program.

use std::ffi::c_void;
use std::os::fd::AsRawFd;
use std::{io, ptr};

use super::cancel::Uncancellable;
use super::maps::{self, page_size};

/// From here up, touching every page would cost seconds and megabytes of page tables.
const TOO_LONG_TO_TOUCH: usize = 2 << 30;
const PAGES_PER_CALL: usize = 128;
/// Up to so many pages, asking for each is quicker than one `madvise`.
const FEW_PAGES: usize = 4;

/// How far memory is readable from `start`: to `end` or a little beyond if all is well, otherwise less.
pub fn readable_until(start: usize, end: usize) -> usize {
    let _errno = keep_errno();
    let page = page_size();
    let first = start - start % page;
    let end = end.checked_next_multiple_of(page).unwrap_or(usize::MAX - page + 1);
    let is_short = end.saturating_sub(first) <= FEW_PAGES * page;
    let reached = if is_short && (first..end).step_by(page).all(|at| has_word(at.max(start))) {
        end
    } else if end.saturating_sub(first) > TOO_LONG_TO_TOUCH {
        match maps::readable_until(first) {
            Some(mapped) if mapped < end => mapped,
            Some(_) if first_bad_page(end - page, end) == end => end,
            _ => first_bad_page(first, end),
        }
    } else if advise(first, end.saturating_sub(first), libc::MADV_POPULATE_READ) {
        end
    } else {
        // Kernels before 5.14 refuse the advice for good memory too.
        first_bad_page(first, end)
    };
    reached.max(start)
}

/// The probes answer by failing, which the program should not see.
fn keep_errno() -> impl Drop {
    // SAFETY: this thread's `errno` lives as long as the thread.
    let before = unsafe { *libc::__errno_location() };
    // SAFETY: as above.
    scopeguard::guard((), move |()| unsafe { *libc::__errno_location() = before })
}

/// A copy of memory that another thread may free at any moment.
pub fn snapshot(address: usize, len: usize) -> Option<Vec<u8>> {
    Some(snapshot_readable(address, len)).filter(|copy| copy.len() == len)
}

/// As much of that as can be read.
pub fn snapshot_readable(address: usize, len: usize) -> Vec<u8> {
    let _errno = keep_errno();
    let mut copy = Vec::new();
    if copy.try_reserve_exact(len).is_ok() {
        copy.resize(len, 0);
        let copied = gather(&[span(address, len)], &mut copy);
        copy.truncate(copied);
    }
    copy
}

/// Gives advice that leaves the contents of memory as they are.
fn advise(start: usize, len: usize, advice: libc::c_int) -> bool {
    let _errno = keep_errno();
    // SAFETY: callers only ask for pages to be populated, and the kernel checks the range.
    unsafe { libc::syscall(libc::SYS_madvise, start, len, advice) == 0 }
}

/// Has the kernel read the word at `address`, by a comparison that then wakes and moves no waiter.
fn has_word(address: usize) -> bool {
    static NO_ONE_WAITS_HERE: u32 = 0;
    let (word, elsewhere) = (address - address % 4, &raw const NO_ONE_WAITS_HERE);
    let operation = libc::FUTEX_CMP_REQUEUE | libc::FUTEX_PRIVATE_FLAG;
    // SAFETY: the kernel checks the address, and writes nothing.
    let outcome =
        unsafe { libc::syscall(libc::SYS_futex, word, operation, 0usize, 0usize, elsewhere, 0usize) };
    outcome == 0 || io::Error::last_os_error().raw_os_error() == Some(libc::EAGAIN)
}

fn first_bad_page(mut next: usize, end: usize) -> usize {
    let page = page_size();
    while next < end {
        let pages: Vec<_> = (next..end).step_by(page).take(PAGES_PER_CALL).map(|at| span(at, 1)).collect();
        match gather(&pages, &mut [0; PAGES_PER_CALL]) {
            0 if kernel_can_copy(next) => next += page,
            0 => break,
            good => next += good * page,
        }
    }
    next
}

fn span(address: usize, len: usize) -> libc::iovec {
    libc::iovec { iov_base: ptr::without_provenance_mut::<c_void>(address), iov_len: len }
}

/// Copies `spans` into `into` up to the first that cannot be read, and returns the number of bytes.
fn gather(spans: &[libc::iovec], into: &mut [u8]) -> usize {
    let local = libc::iovec { iov_base: into.as_mut_ptr().cast(), iov_len: into.len() };
    // SAFETY: only `into` is written, and the kernel checks what is read.
    let copied = unsafe {
        let process = libc::c_long::from(libc::getpid());
        libc::syscall(
            libc::SYS_process_vm_readv,
            process,
            &local,
            1usize,
            spans.as_ptr(),
            spans.len(),
            0usize,
        )
    };
    usize::try_from(copied).unwrap_or(0)
}

/// The last word, since `process_vm_readv` is banned in some sandboxes and blind to a driver's memory.
fn kernel_can_copy(address: usize) -> bool {
    let _uncancellable = Uncancellable::begin();
    io::pipe().is_ok_and(|(_reader, writer)| {
        // SAFETY: the kernel checks the address, and an empty pipe has room for a byte.
        unsafe { libc::syscall(libc::SYS_write, writer.as_raw_fd(), address, 1usize) == 1 }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_failed_probe_leaves_errno_alone() {
        let page = page_size();
        let failures: [&dyn Fn() -> bool; 4] = [
            &|| readable_until(0, page) == 0,
            &|| snapshot(0, 1).is_none(),
            &|| !advise(0, page, libc::MADV_POPULATE_READ),
            &|| snapshot_readable(0, 1).is_empty(),
        ];
        for (number, fails) in failures.iter().enumerate() {
            // SAFETY: this thread's `errno` lives as long as the thread.
            unsafe { *libc::__errno_location() = libc::EDOM };
            assert!(fails(), "probe {number}");
            assert_eq!(io::Error::last_os_error().raw_os_error(), Some(libc::EDOM), "probe {number}");
        }
    }
}
