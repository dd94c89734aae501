//! Per-thread values that own memory.
//!
//! `thread_local!` will not do for these: its values are gone before exit handlers and key destructors run,
//! and registering one takes the dynamic loader's lock.

use std::cell::{Cell, RefCell};
use std::ffi::c_void;
use std::marker::PhantomData;
use std::sync::atomic::{AtomicU64, Ordering};

use once_cell::race::OnceBox;

pub struct PerThread<T> {
    key: OnceBox<Option<Key>>,
    value: PhantomData<fn() -> T>,
}

struct Key(libc::pthread_key_t);

impl Drop for Key {
    fn drop(&mut self) {
        // SAFETY: no thread can use the key any more. Values that threads still have are leaked.
        unsafe { libc::pthread_key_delete(self.0) };
    }
}

impl<T: Default> PerThread<T> {
    pub const fn new() -> Self {
        Self { key: OnceBox::new(), value: PhantomData }
    }

    /// `None` if the process is out of keys, or if this thread is already inside a call.
    pub fn with<R>(&self, work: impl FnOnce(&mut T) -> R) -> Option<R> {
        let key = self.key.get_or_init(|| Box::new(Self::create_key())).as_ref()?.0;
        // SAFETY: the key is live, and holds null or a box of this type that belongs to this thread.
        let value = unsafe {
            let mut value = libc::pthread_getspecific(key).cast::<RefCell<T>>();
            if value.is_null() {
                value = Box::into_raw(Box::default());
                if libc::pthread_setspecific(key, value.cast()) != 0 {
                    Self::destroy(value.cast());
                    return None;
                }
            }
            &*value
        };
        value.try_borrow_mut().ok().map(|mut value| work(&mut value))
    }

    fn create_key() -> Option<Key> {
        let mut key = 0;
        // SAFETY: the library is never unloaded, so the destructor stays callable.
        (unsafe { libc::pthread_key_create(&mut key, Some(Self::destroy)) } == 0).then(|| Key(key))
    }

    unsafe extern "C" fn destroy(value: *mut c_void) {
        // SAFETY: `value` is the box made in `with`, and the key no longer refers to it.
        drop(unsafe { Box::from_raw(value.cast::<RefCell<T>>()) });
    }
}

/// Tells threads apart. Unlike a `pthread_t`, it never recurs.
pub fn thread_number() -> u64 {
    static THREADS: AtomicU64 = AtomicU64::new(0);
    thread_local!(static NUMBER: Cell<u64> = const { Cell::new(0) });
    if NUMBER.get() == 0 {
        NUMBER.set(THREADS.fetch_add(1, Ordering::Relaxed) + 1);
    }
    NUMBER.get()
}
