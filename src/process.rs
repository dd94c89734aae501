//! The process's one table, and what happens to it at the first call, at `fork` and at exit.
//! It is never torn down.

use std::cell::Cell;
use std::ffi::{c_int, c_void};
use std::ptr;
use std::sync::atomic::{AtomicBool, Ordering};

use once_cell::race::OnceBox;

use crate::diag::{self, Id, recorder};
use crate::os::{Objects, Unwatched};
use crate::rotation::Rotation;
use crate::scratch::HipArena;
use crate::stats::Stats;
use crate::table::{Inherit, Policy, Table};
use crate::{config, last_error, runtime};

static TABLE: OnceBox<Table> = OnceBox::new();
pub static ROTATIONS: Objects<Rotation> = Objects::new();
pub static ARENAS: Objects<HipArena> = Objects::new();

// It has no destructor, so it works in exit handlers and thread destructors too.
thread_local!(pub static INSIDE: Cell<bool> = const { Cell::new(false) });

/// Whether the current call comes from within one of the shim's own calls into the runtime.
pub fn is_inside() -> bool {
    INSIDE.get()
}

pub fn stats() -> Stats {
    Stats { sticky_errors: last_error::reported_count(), ..table().stats() }
}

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
        let _ = crate::os::catch_panic(diag::start);
    }
    table
}

fn policy() -> Policy {
    let settings = config::settings();
    let explains_misses = [Id::KernelNotFound, Id::VariableNotFound].into_iter().any(diag::wants);
    Policy {
        share: config::shares(),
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
    last_error::reset_after_fork();
    recorder::lock_for_fork().resume_after_fork();
    table().lock_for_fork().resume_after_fork().inherit();
    ARENAS.resume_child();
    ROTATIONS.resume_child();
}

#[used]
#[unsafe(link_section = ".fini_array")]
static FINALISER: extern "C" fn() = queue_report;

/// Other libraries are finalised after this one, and may unload modules. An exit handler that is added
/// now, and belongs to no library, runs after them all.
extern "C" fn queue_report() {
    unsafe extern "C" {
        fn __cxa_atexit(
            handler: extern "C" fn(*mut c_void),
            argument: *mut c_void,
            owner: *mut c_void,
        ) -> c_int;
    }
    if recorder::has_records() {
        // SAFETY: the library is never unloaded, so the handler stays callable.
        unsafe { __cxa_atexit(write_report, ptr::null_mut(), ptr::null_mut()) };
    }
}

extern "C" fn write_report(_: *mut c_void) {
    // A signal handler that calls `exit` may have interrupted this thread while it held a lock.
    if !is_inside() {
        let _ = crate::os::catch_panic(recorder::finish);
    }
}
