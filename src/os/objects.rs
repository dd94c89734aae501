//! Objects that the program holds by an opaque pointer.
//!
//! The pointer is a number that never recurs, so a stale or made-up one is an error and not a crash.

use std::collections::BTreeMap;
use std::ptr;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::mutex::Mutex;
use crate::hip::Error;

pub struct Objects<T> {
    live: Mutex<BTreeMap<usize, Arc<T>>>,
}

impl<T> Objects<T> {
    pub const fn new() -> Self {
        Self { live: Mutex::new(BTreeMap::new()) }
    }

    pub fn insert<Opaque>(&self, object: T) -> *mut Opaque {
        // Shared by all kinds, so that an object of one kind is never taken for another.
        static NEXT: AtomicUsize = AtomicUsize::new(0x68f6_0000_0000_0000);
        let number = NEXT.fetch_add(16, Ordering::Relaxed);
        self.live.lock().insert(number, Arc::new(object));
        ptr::without_provenance_mut(number)
    }

    pub fn get<Opaque>(&self, pointer: *mut Opaque) -> Result<Arc<T>, Error> {
        self.live.lock().get(&pointer.addr()).cloned().ok_or_else(|| unknown(pointer))
    }

    pub fn all(&self) -> Vec<Arc<T>> {
        self.live.lock().values().cloned().collect()
    }

    pub fn remove<Opaque>(&self, pointer: *mut Opaque) -> Result<Arc<T>, Error> {
        self.live.lock().remove(&pointer.addr()).ok_or_else(|| unknown(pointer))
    }

    pub fn hold_for_fork(&self) {
        self.live.hold_for_fork();
    }

    /// A child loses each object that another thread was using, since it may be locked or half changed.
    pub fn resume_after_fork(&self, is_child: bool) {
        self.live.resume_after_fork().retain(|_, object| !is_child || Arc::strong_count(object) == 1);
    }
}

fn unknown<Opaque>(pointer: *mut Opaque) -> Error {
    if pointer.is_null() { Error::INVALID_VALUE } else { Error::INVALID_HANDLE }
}
