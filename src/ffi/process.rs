//! The process's one table, and what happens to it at the first call, at `fork` and at exit.
//! It is never torn down.

use std::ffi::{c_int, c_void};
use std::ptr;
use std::sync::atomic::{AtomicBool, Ordering};

use once_cell::race::OnceBox;

use super::rotation::ROTATIONS;
use super::scratch::ARENAS;
use crate::diag::{self, Id, recorder};
use crate::os::Unwatched;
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
    let _unwatched = Unwatched::begin();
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
        lazy: settings.lazy != hipshim_settings::Lazy::Off,
        fallback: settings.fallback,
        examine: settings.report.is_some() || explains_misses,
    }
}

extern "C" fn before_fork() {
    ROTATIONS.hold_for_fork();
    ARENAS.hold_for_fork();
    table().lock_for_fork().hold_for_fork();
    recorder::lock_for_fork().hold_for_fork();
}

extern "C" fn resume_parent() {
    recorder::lock_for_fork().resume_after_fork();
    table().lock_for_fork().resume_after_fork();
    ARENAS.resume_parent();
    ROTATIONS.resume_parent();
}

extern "C" fn resume_child() {
    runtime::forked();
    // Freeing the parent's records would only copy their pages.
    std::mem::forget(recorder::lock_for_fork().resume_after_fork().take());
    table().lock_for_fork().resume_after_fork().inherit();
    ARENAS.resume_child();
    ROTATIONS.resume_child();
}

#[used]
#[unsafe(link_section = ".fini_array")]
static FINALISER: extern "C" fn() = queue_last_words;

/// Other libraries are finalised after this one, and may unload modules. An exit handler that is added
/// now, and belongs to no library, runs after them all.
extern "C" fn queue_last_words() {
    unsafe extern "C" {
        fn __cxa_atexit(
            handler: extern "C" fn(*mut c_void),
            argument: *mut c_void,
            owner: *mut c_void,
        ) -> c_int;
    }
    if TABLE.get().is_some() && recorder::is_wanted() {
        // SAFETY: the library is never unloaded, so the handler stays callable.
        unsafe { __cxa_atexit(last_words, ptr::null_mut(), ptr::null_mut()) };
    }
}

extern "C" fn last_words(_: *mut c_void) {
    // A signal handler that calls `exit` may have interrupted this thread while it held a lock.
    if !super::entry::is_inside() {
        let runtime = runtime::bound().map(|binding| binding.path().to_owned());
        let _ = diag::contain(|| recorder::finish(table().stats(), runtime));
    }
}
