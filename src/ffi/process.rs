//! The process's one table, and what happens to it at the first call and at `fork`. It is never torn down.

use std::sync::atomic::{AtomicBool, Ordering};

use once_cell::race::OnceBox;

use crate::diag::{self, Id};
use crate::table::{Inherit, Policy, Table};
use crate::{config, runtime};

static TABLE: OnceBox<Table> = OnceBox::new();

#[inline]
pub fn table() -> &'static Table {
    TABLE.get().unwrap_or_else(start)
}

#[cold]
fn start() -> &'static Table {
    static STARTED: AtomicBool = AtomicBool::new(false);
    let table = TABLE.get_or_init(|| Box::new(Table::new(policy())));
    if !STARTED.swap(true, Ordering::Relaxed) {
        // SAFETY: the library is never unloaded, so the handlers stay callable.
        unsafe { libc::pthread_atfork(Some(before_fork), Some(resume_parent), Some(resume_child)) };
        let _ = diag::contain(diag::start);
    }
    table
}

fn policy() -> Policy {
    let settings = config::settings();
    let explains_misses = [Id::KernelNotFound, Id::VariableNotFound].into_iter().any(diag::wants);
    Policy {
        share: config::shares(),
        sticky: settings.sticky,
        keep_bytes: settings.keep,
        lazy: settings.lazy,
        fallback: settings.fallback,
        examine: settings.report.is_some() || explains_misses,
    }
}

extern "C" fn before_fork() {
    table().lock_for_fork().hold_for_fork();
}

extern "C" fn resume_parent() {
    // SAFETY: `before_fork` has just run on this thread.
    drop(unsafe { table().lock_for_fork().resume_after_fork() });
}

extern "C" fn resume_child() {
    runtime::forked();
    // SAFETY: `before_fork` has just run on the thread that became this process.
    unsafe { table().lock_for_fork().resume_after_fork() }.inherit();
}
