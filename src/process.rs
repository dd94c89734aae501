//! The process's globals, and what happens to them at the first call, at `fork` and at exit.
//! They are never torn down.

use std::cell::Cell;
use std::ffi::{c_char, c_int, c_void};
use std::sync::atomic::{AtomicBool, Ordering};
use std::{path, ptr};

use hipshim_settings::Lazy;
use once_cell::race::OnceBox;

use crate::diag::{self, recorder};
use crate::ops::{DiskCache, Modules, Policy};
use crate::os::{Objects, Unwatched};
use crate::rotation::Rotation;
use crate::scratch::HipArena;
use crate::stats::Stats;
use crate::{config, last_error, registry, runtime, temp_dir};

static MODULES: OnceBox<Modules> = OnceBox::new();
pub static ROTATIONS: Objects<Rotation> = Objects::new();
pub static ARENAS: Objects<HipArena> = Objects::new();

// It has no destructor, so it works in exit handlers and thread destructors too.
thread_local!(pub static INSIDE: Cell<bool> = const { Cell::new(false) });

/// Whether the current call comes from within one of the shim's own calls into the runtime.
pub fn is_inside() -> bool {
    INSIDE.get()
}

pub fn stats() -> Stats {
    Stats { sticky_errors: last_error::reported_count(), ..modules().stats() }
}

#[inline]
pub fn modules() -> &'static Modules {
    MODULES.get().unwrap_or_else(start)
}

#[cold]
fn start() -> &'static Modules {
    static STARTED: AtomicBool = AtomicBool::new(false);
    let _unwatched = Unwatched::begin();
    let modules = MODULES.get_or_init(|| Box::new(configured_modules()));
    if !STARTED.swap(true, Ordering::Relaxed) {
        // SAFETY: the library is never unloaded, so the handlers stay callable.
        unsafe { libc::pthread_atfork(Some(before_fork), Some(resume_parent), Some(resume_child)) };
        let _ = crate::os::catch_panic(diag::start);
        prepare_registry();
        temp_dir::check();
        registry::start();
    }
    modules
}

fn configured_modules() -> Modules {
    let settings = config::settings();
    let policy = Policy {
        share: config::shares(),
        keep_bytes: settings.keep,
        lazy: settings.lazy,
        fallback: settings.fallback,
        sees_all_captures: settings.dlsym,
    };
    // The program may change its working directory before the cache is first used.
    let directory =
        (settings.lazy == Lazy::Kernels).then(|| path::absolute(settings.cache_directory()?).ok());
    Modules::new(policy, DiskCache::new(directory.flatten(), settings.cache_size))
}

extern "C" fn before_fork() {
    ROTATIONS.hold_for_fork();
    ARENAS.hold_for_fork();
    modules().hold_for_fork();
    recorder::lock_for_fork().hold_for_fork();
}

extern "C" fn resume_parent() {
    recorder::lock_for_fork().resume_after_fork();
    modules().resume_after_fork(false);
    ARENAS.resume_parent();
    ROTATIONS.resume_parent();
}

extern "C" fn resume_child() {
    runtime::forked();
    last_error::reset_after_fork();
    recorder::lock_for_fork().resume_after_fork();
    modules().resume_after_fork(true);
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
    start_if_reporting();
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

/// What a registration needs. It usually comes before `main`, so it starts nothing else.
pub fn prepare_registry() {
    extern "C" fn before_fork() {
        registry::hold_for_fork();
    }
    extern "C" fn resume_parent() {
        registry::resume_after_fork();
    }
    extern "C" fn resume_child() {
        runtime::forked();
        registry::resume_after_fork();
    }
    static IS_PREPARED: AtomicBool = AtomicBool::new(false);
    if !IS_PREPARED.swap(true, Ordering::Relaxed) {
        // SAFETY: the library is never unloaded, so the handlers stay callable.
        unsafe { libc::pthread_atfork(Some(before_fork), Some(resume_parent), Some(resume_child)) };
    }
}

/// A process may register binaries and make no other call that hipshim sees. Its report shows them all the same.
pub fn start_if_reporting() {
    if registry::wants_report() {
        modules();
    }
}

#[used]
#[unsafe(link_section = ".init_array")]
static CONSTRUCTOR: extern "C" fn() = bind_at_start;

extern "C" fn bind_at_start() {
    let _unwatched = Unwatched::begin();
    let _ = crate::os::catch_panic(|| {
        // No call of the program will reach hipshim then, so this is the only time to say so.
        let passed_by = runtime::bind_at_start().filter(|binding| binding.is_ahead_of_us);
        passed_by.filter(|_| !config::settings().disable).inspect(|binding| binding.announce());
    });
}

/// gcc's AddressSanitizer ends a program in which another library comes before it, since that might replace
/// `malloc`. hipshim does not.
#[unsafe(no_mangle)]
extern "C" fn __asan_default_options() -> *const c_char {
    c"verify_asan_link_order=0".as_ptr()
}
