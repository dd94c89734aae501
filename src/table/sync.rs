//! The table's two ways to synchronise. The `loom` feature swaps in models of them for testing.

use std::sync::{Arc, PoisonError};
#[cfg(not(all(test, feature = "loom")))]
use std::sync::{Condvar, Mutex as WaitMutex};
use std::time::{Duration, Instant};

#[cfg(all(test, feature = "loom"))]
use loom::sync::{Condvar, Mutex as WaitMutex};

#[cfg(all(test, feature = "loom"))]
pub use super::tests::ModelMutex as Mutex;
#[cfg(not(all(test, feature = "loom")))]
pub use crate::os::Mutex;

/// Closed while one thread is inside a call to the runtime whose end others want to see.
#[derive(Default)]
pub struct Gate {
    is_open: WaitMutex<bool>,
    opened: Condvar,
}

impl Gate {
    /// The gate must be out of the table, so that no new waiter can find it.
    pub fn open(self: &Arc<Self>) {
        // Waking costs a system call even when no one waits.
        if Arc::strong_count(self) > 1 {
            *self.is_open.lock().unwrap_or_else(PoisonError::into_inner) = true;
            self.opened.notify_all();
        }
    }

    /// False if `patience` ran out first.
    pub fn wait(&self, patience: &mut Patience) -> bool {
        let mut is_open = self.is_open.lock().unwrap_or_else(PoisonError::into_inner);
        while !*is_open {
            let Some(left) = patience.left() else { return false };
            is_open = self.opened.wait_timeout(is_open, left).unwrap_or_else(PoisonError::into_inner).0;
        }
        true
    }
}

/// How long one call may wait in all. The waiter may hold the dynamic loader's lock, which the thread that
/// it waits for may need.
pub struct Patience {
    limit: Duration,
    since: Option<Instant>,
}

impl Patience {
    /// Several times what a load of so many bytes should take.
    pub fn for_bytes(bytes: u64) -> Self {
        Self { limit: Duration::from_secs(2 + (bytes >> 24)), since: None }
    }

    fn left(&mut self) -> Option<Duration> {
        self.limit.checked_sub(self.since.get_or_insert_with(Instant::now).elapsed())
    }
}
