//! The two ways in which module calls synchronise. The `loom` feature swaps in models of them for testing.

#![forbid(unsafe_code)]

use std::sync::{Arc, PoisonError};
#[cfg(not(all(test, feature = "loom")))]
use std::sync::{Condvar, Mutex as WaitMutex};
use std::time::{Duration, Instant};

#[cfg(all(test, feature = "loom"))]
use loom::sync::{Condvar, Mutex as WaitMutex, Mutex};

#[cfg(not(all(test, feature = "loom")))]
use super::mutex::Mutex;
use super::panic::catch_panic;
use crate::hip::Error;

/// A value behind a lock that is never held across a call into HIP, or while a message is written.
pub struct Locked<T>(Mutex<T>);

impl<T> Locked<T> {
    pub fn new(value: T) -> Self {
        Self(Mutex::new(value))
    }

    #[inline]
    pub fn with<R>(&self, work: impl FnOnce(&mut T) -> R) -> Result<R, Error> {
        #[cfg(all(test, feature = "loom"))]
        return catch_panic(|| work(&mut self.0.lock().unwrap()));
        #[cfg(not(all(test, feature = "loom")))]
        catch_panic(|| work(&mut self.0.lock()))
    }
}

#[cfg(not(all(test, feature = "loom")))]
impl<T> Locked<T> {
    pub fn hold_for_fork(&self) {
        self.0.hold_for_fork();
    }

    pub fn resume_after_fork(&self, work: impl FnOnce(&mut T)) {
        let _ = catch_panic(|| work(&mut self.0.resume_after_fork()));
    }
}

/// Closed while one thread makes a real load that others are waiting for.
#[derive(Default)]
pub struct Latch {
    is_open: WaitMutex<bool>,
    opened: Condvar,
}

impl Latch {
    /// The latch must be out of the table, so that no new waiter can find it.
    pub fn open(self: &Arc<Self>) {
        // Waking costs a system call even when no one waits.
        if Arc::strong_count(self) > 1 {
            *self.is_open.lock().unwrap_or_else(PoisonError::into_inner) = true;
            self.opened.notify_all();
        }
    }

    /// False if the deadline passed first.
    pub fn wait(&self, deadline: &mut Deadline) -> bool {
        let mut is_open = self.is_open.lock().unwrap_or_else(PoisonError::into_inner);
        while !*is_open {
            let Some(left) = deadline.left() else { return false };
            is_open = self.opened.wait_timeout(is_open, left).unwrap_or_else(PoisonError::into_inner).0;
        }
        true
    }
}

/// How long one call may wait in all, from its first wait. The waiter may hold the dynamic loader's lock,
/// which the thread that it waits for may need.
pub struct Deadline {
    limit: Duration,
    since: Option<Instant>,
}

impl Deadline {
    /// Several times what a load of so many bytes should take.
    pub fn for_bytes(bytes: u64) -> Self {
        Self { limit: Duration::from_secs(2 + (bytes >> 24)), since: None }
    }

    pub fn left(&mut self) -> Option<Duration> {
        self.limit.checked_sub(self.since.get_or_insert_with(Instant::now).elapsed())
    }
}
