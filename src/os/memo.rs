//! A value that is too costly for several threads to compute side by side.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::time::Duration;
use std::{process, thread};

use super::cancel::Uncancellable;

/// A `OnceLock` alone would do, but for `fork`: a child must not wait for a thread of its parent.
pub struct Memo<T> {
    /// It is set only once it has been computed, so nobody waits inside it.
    value: OnceLock<T>,
    /// The process in which a thread is computing it, or 0.
    worker: AtomicU32,
}

impl<T> Default for Memo<T> {
    fn default() -> Self {
        Self { value: OnceLock::new(), worker: AtomicU32::new(0) }
    }
}

impl<T> Memo<T> {
    pub fn get(&self) -> Option<&T> {
        self.value.get()
    }

    /// Other threads wait for `compute`, so it must use neither HIP nor the dynamic loader.
    pub fn get_or_init(&self, compute: impl FnOnce() -> T) -> &T {
        while self.get().is_none() && self.worker.swap(process::id(), SeqCst) == process::id() {
            pause();
        }
        self.get().unwrap_or_else(|| {
            scopeguard::defer! { self.worker.store(0, SeqCst); }
            let value = compute();
            self.value.get_or_init(|| value)
        })
    }

    pub fn into_inner(self) -> Option<T> {
        self.value.into_inner()
    }
}

/// One step of a wait that lasts for milliseconds.
pub fn pause() {
    let _uncancellable = Uncancellable::begin();
    thread::sleep(Duration::from_micros(300));
}
