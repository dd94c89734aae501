//! Bytes that threads may read until their owner takes them away, such as those of a library that is being closed.

use std::cell::Cell;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::SeqCst};
use std::{process, ptr, slice};

use hipshim_image::Buffer;

use super::memo::pause;

thread_local! {
    static IS_READING: Cell<bool> = const { Cell::new(false) };
}

/// A `RwLock` would do, but for `fork`: a child that exits must not wait for its parent's other threads.
#[derive(Default)]
pub struct LeasedBytes {
    start: usize,
    len: usize,
    _owner: Option<Buffer>,
    has_ended: AtomicBool,
    readers: AtomicU32,
    /// The process that those threads belong to.
    process: AtomicU32,
}

impl LeasedBytes {
    /// # Safety
    /// The bytes stay mapped and unchanged until [`Self::end`] returns.
    pub unsafe fn borrowing(start: usize, len: usize) -> Self {
        Self { start, len, ..Self::default() }
    }

    pub fn owning(buffer: Buffer) -> Self {
        Self {
            start: buffer.as_ptr().expose_provenance(),
            len: buffer.len(),
            _owner: Some(buffer),
            ..Self::default()
        }
    }

    pub fn address(&self) -> usize {
        self.start
    }

    /// Runs `reader`, unless the lease has ended. `dlclose` waits for it, so hipshim's own code in it must not use the
    /// dynamic loader.
    pub fn read<T>(&self, reader: impl FnOnce(&[u8]) -> T) -> Option<T> {
        let was_reading = IS_READING.replace(true);
        scopeguard::defer! { IS_READING.set(was_reading); }
        if self.readers.load(SeqCst) == 0 {
            self.process.store(process::id(), SeqCst);
        }
        self.readers.fetch_add(1, SeqCst);
        scopeguard::defer! { self.readers.fetch_sub(1, SeqCst); }
        (!self.has_ended.load(SeqCst)).then(|| match self.len {
            0 => reader(&[]),
            // SAFETY: the bytes are owned, or the lease has not ended and cannot end before this returns.
            len => reader(unsafe { slice::from_raw_parts(ptr::with_exposed_provenance(self.start), len) }),
        })
    }

    /// Whether this is a forked child, and a thread that it no longer has was reading the bytes.
    pub fn has_lost_readers(&self) -> bool {
        self.readers.load(SeqCst) > 0 && self.process.load(SeqCst) != process::id()
    }

    /// Returns once no thread is reading the bytes, and none will.
    pub fn end(&self) {
        self.has_ended.store(true, SeqCst);
        // Only `exit` gets here from a reader, called by a signal handler or after a fatal error. It would wait
        // for itself, and it unmaps nothing.
        if IS_READING.get() {
            return;
        }
        while self.readers.load(SeqCst) > 0 && !self.has_lost_readers() {
            pause();
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Barrier;
    use std::thread;
    use std::time::Duration;

    use super::*;

    #[test]
    fn a_forked_child_does_not_wait_for_its_parents_reader() {
        let bytes = LeasedBytes::owning(vec![7].into());
        bytes.readers.store(1, SeqCst);
        bytes.process.store(process::id() + 1, SeqCst);
        assert_eq!(bytes.read(|bytes| bytes[0]), Some(7));
        assert!(bytes.has_lost_readers());
        bytes.end();
    }

    #[test]
    fn a_reader_that_exits_does_not_wait_for_itself() {
        let bytes = LeasedBytes::owning(vec![7].into());
        bytes.read(|_| bytes.end());
        assert_eq!(bytes.read(|bytes| bytes[0]), None);
    }

    #[test]
    fn ending_a_lease_waits_for_its_reader_and_admits_no_other() {
        let bytes = LeasedBytes::owning(vec![7].into());
        let (is_reading, has_finished) = (Barrier::new(2), AtomicBool::new(false));
        thread::scope(|scope| {
            scope.spawn(|| {
                bytes.read(|_| {
                    is_reading.wait();
                    while bytes.read(|bytes| bytes[0]) == Some(7) {}
                    thread::sleep(Duration::from_millis(5));
                    has_finished.store(true, SeqCst);
                })
            });
            is_reading.wait();
            bytes.end();
            assert!(has_finished.load(SeqCst));
        });
    }
}
