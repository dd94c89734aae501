//! Objects that the program holds by an opaque pointer.
//!
//! The pointer is a number that never recurs, so a stale or made-up one is an error and not a crash.

use std::collections::BTreeMap;
use std::ptr;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use crate::hip::Code;
use crate::os::Mutex;

pub struct Registry<T> {
    live: Mutex<BTreeMap<usize, Arc<T>>>,
}

impl<T> Registry<T> {
    pub const fn new() -> Self {
        Self { live: Mutex::new(BTreeMap::new()) }
    }

    pub fn insert<Opaque>(&self, object: T) -> *mut Opaque {
        // Shared by all registries, so that an object of one kind is never taken for another.
        static NEXT: AtomicUsize = AtomicUsize::new(0x68f6_0000_0000_0000);
        super::process::table(); // registers the fork handlers
        let number = NEXT.fetch_add(16, Ordering::Relaxed);
        self.live.lock().insert(number, Arc::new(object));
        ptr::without_provenance_mut(number)
    }

    pub fn get<Opaque>(&self, pointer: *mut Opaque) -> Result<Arc<T>, Code> {
        self.live.lock().get(&pointer.addr()).cloned().ok_or_else(|| unknown(pointer))
    }

    pub fn all(&self) -> Vec<Arc<T>> {
        self.live.lock().values().cloned().collect()
    }

    pub fn remove<Opaque>(&self, pointer: *mut Opaque) -> Result<Arc<T>, Code> {
        self.live.lock().remove(&pointer.addr()).ok_or_else(|| unknown(pointer))
    }

    pub fn hold_for_fork(&self) {
        self.live.hold_for_fork();
    }

    pub fn resume_parent(&self) {
        self.live.resume_after_fork();
    }

    /// The child loses each object that another thread was using, since it may be locked or half changed.
    pub fn resume_child(&self) {
        self.live.resume_after_fork().retain(|_, object| Arc::strong_count(object) == 1);
    }
}

fn unknown<Opaque>(pointer: *mut Opaque) -> Code {
    if pointer.is_null() { Code::INVALID_VALUE } else { Code::INVALID_HANDLE }
}
