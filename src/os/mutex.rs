//! A mutex over `pthread_mutex_t`.
//!
//! Unlike the standard library's, it can be held across `fork`, and ThreadSanitizer sees it. That matters
//! because TSan watches this library's `malloc` and `memcpy` calls in any instrumented program.

use std::cell::UnsafeCell;
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};
use std::sync::atomic::{AtomicU64, Ordering};

/// The lock has cache lines of its own, so that taking it does not evict the value from other cores' caches.
pub struct Mutex<T> {
    raw: UnsafeCell<libc::pthread_mutex_t>,
    /// The thread that holds the lock across a `fork` and has no guard just now, or 0.
    forker: AtomicU64,
    value: Apart<UnsafeCell<T>>,
}

#[repr(align(128))]
struct Apart<T>(T);

// SAFETY: the value is only reached while the lock is held.
unsafe impl<T: Send> Sync for Mutex<T> {}
// SAFETY: glibc's default mutex holds no pointer to itself, so it may move while no guard borrows it.
unsafe impl<T: Send> Send for Mutex<T> {}

impl<T> Mutex<T> {
    pub const fn new(value: T) -> Self {
        // Every section is short, so a moment's spinning is cheaper than going to sleep.
        let raw = libc::PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP;
        Self { raw: UnsafeCell::new(raw), forker: AtomicU64::new(0), value: Apart(UnsafeCell::new(value)) }
    }

    pub fn lock(&self) -> Guard<'_, T> {
        // Fork handlers that the program registered before ours run while we hold the lock, and may call us.
        let forker = self.forker.load(Ordering::Relaxed);
        let is_held_for_fork = forker != 0 && forker == super::thread_number();
        if is_held_for_fork {
            self.forker.store(0, Ordering::Relaxed);
        } else {
            // SAFETY: the mutex is initialised.
            unsafe { libc::pthread_mutex_lock(self.raw.get()) };
        }
        Guard { mutex: self, stays_locked: is_held_for_fork, stays_on_its_thread: PhantomData }
    }

    /// Takes the lock until [`Self::resume_after_fork`], so that a child finds the value whole.
    pub fn hold_for_fork(&self) {
        self.lock().stays_locked = true;
    }

    /// Ends [`Self::hold_for_fork`], on the same thread, in the parent or the child.
    pub fn resume_after_fork(&self) -> Guard<'_, T> {
        let mut guard = self.lock();
        guard.stays_locked = false;
        guard
    }
}

pub struct Guard<'a, T> {
    mutex: &'a Mutex<T>,
    stays_locked: bool,
    stays_on_its_thread: PhantomData<*const ()>,
}

impl<T> Deref for Guard<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        // SAFETY: this guard holds the lock.
        unsafe { &*self.mutex.value.0.get() }
    }
}

impl<T> DerefMut for Guard<'_, T> {
    fn deref_mut(&mut self) -> &mut T {
        // SAFETY: this guard holds the lock.
        unsafe { &mut *self.mutex.value.0.get() }
    }
}

impl<T> Drop for Guard<'_, T> {
    fn drop(&mut self) {
        if self.stays_locked {
            self.mutex.forker.store(super::thread_number(), Ordering::Relaxed);
        } else {
            // SAFETY: this thread holds the lock.
            unsafe { libc::pthread_mutex_unlock(self.mutex.raw.get()) };
        }
    }
}
