//! Letting threads use something until its owner takes it away.

use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::SeqCst};
use std::time::Duration;
use std::{process, thread};

use super::Uncancellable;

/// A `RwLock` would do, but for `fork`: a child that exits must not wait for its parent's other threads.
#[derive(Default)]
pub struct Lease {
    has_ended: AtomicBool,
    users: AtomicU32,
    /// The process that those threads belong to.
    process: AtomicU32,
}

impl Lease {
    /// Runs `work`, unless the lease has ended.
    pub fn during<T>(&self, work: impl FnOnce() -> T) -> Option<T> {
        self.process.store(process::id(), SeqCst);
        self.users.fetch_add(1, SeqCst);
        scopeguard::defer! { self.users.fetch_sub(1, SeqCst); }
        (!self.has_ended.load(SeqCst)).then(work)
    }

    /// Returns once no thread is using it, and none will.
    pub fn end(&self) {
        self.has_ended.store(true, SeqCst);
        while self.users.load(SeqCst) > 0 && self.process.load(SeqCst) == process::id() {
            let _whole = Uncancellable::begin();
            thread::sleep(Duration::from_micros(100));
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Barrier;

    use super::*;

    #[test]
    fn ending_a_lease_waits_for_its_user_and_admits_no_other() {
        let (lease, is_inside, has_finished) = (Lease::default(), Barrier::new(2), AtomicBool::new(false));
        thread::scope(|scope| {
            scope.spawn(|| {
                lease.during(|| {
                    is_inside.wait();
                    while lease.during(|| ()).is_some() {}
                    thread::sleep(Duration::from_millis(5));
                    has_finished.store(true, SeqCst);
                })
            });
            is_inside.wait();
            lease.end();
            assert!(has_finished.load(SeqCst));
        });
    }
}
