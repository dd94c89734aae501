//! The process's globals, and what happens to them at the first call, at `fork` and at exit.
//! They are never torn down.

use std::cell::Cell;
use std::ffi::{c_char, c_void};
use std::sync::atomic::{AtomicBool, Ordering};

use hipshim_settings::Settings;
use once_cell::race::OnceBox;

use crate::diag::{self, recorder};
use crate::modules::{Modules, Stats};
use crate::os::{Objects, TsanIgnoreGuard, catch_panic, exit};
use crate::runtime::{self, last_error, masks, temp_dir};
use crate::tuning::rotation::Rotation;
use crate::tuning::scratch::HipArena;
use crate::{compiled_in, config};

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
    let of_the_table = modules().table.with(|table| table.stats()).unwrap_or_default();
    Stats { sticky_errors: last_error::reported_count(), ..of_the_table }
}

#[inline]
pub fn modules() -> &'static Modules {
    MODULES.get().unwrap_or_else(start)
}

#[cold]
fn start() -> &'static Modules {
    static STARTED: AtomicBool = AtomicBool::new(false);
    let _tsan = TsanIgnoreGuard::begin();
    let settings = || Settings { share: Some(config::shares()), ..config::settings().clone() };
    let modules = MODULES.get_or_init(|| Box::new(Modules::new(settings())));
    if !STARTED.swap(true, Ordering::Relaxed) {
        install_fork_handlers();
        let _ = catch_panic(diag::start);
        temp_dir::check();
        compiled_in::start();
    }
    modules
}

/// A registration needs only this. It usually comes before `main`, so it must not fix the settings.
pub fn install_fork_handlers() {
    static ARE_INSTALLED: AtomicBool = AtomicBool::new(false);
    if !ARE_INSTALLED.swap(true, Ordering::Relaxed) {
        // SAFETY: the library is never unloaded, so the handlers stay callable.
        unsafe { libc::pthread_atfork(Some(before_fork), Some(resume::<false>), Some(resume::<true>)) };
    }
}

// The modules that this thread has locked for its fork. Another thread may be creating them just then.
thread_local!(static HELD_FOR_FORK: Cell<Option<&'static Modules>> = const { Cell::new(None) });

/// Takes every lock, so that the child finds nothing half changed.
extern "C" fn before_fork() {
    compiled_in::hold_for_fork();
    ROTATIONS.hold_for_fork();
    ARENAS.hold_for_fork();
    HELD_FOR_FORK.set(MODULES.get().inspect(|modules| modules.hold_for_fork()));
    recorder::lock_for_fork().hold_for_fork();
}

extern "C" fn resume<const IS_CHILD: bool>() {
    if IS_CHILD {
        runtime::forked();
        exit::reset_after_fork();
        last_error::reset_after_fork();
    }
    recorder::lock_for_fork().resume_after_fork();
    HELD_FOR_FORK.take().inspect(|modules| modules.resume_after_fork(IS_CHILD));
    ARENAS.resume_after_fork(IS_CHILD);
    ROTATIONS.resume_after_fork(IS_CHILD);
    compiled_in::resume_after_fork();
}

#[used]
#[unsafe(link_section = ".fini_array")]
static FINALISER: extern "C" fn() = finalise;

/// Other libraries are finalised after this one, and may unload modules. So the report is left to an exit handler that is
/// added now, which runs after them all.
extern "C" fn finalise() {
    exit::note_begun();
    start_if_reporting();
    // Most programs meet the lack of a GPU in a call that hipshim does not see.
    let _ = catch_panic(masks::check);
    if let Some(modules) = MODULES.get().filter(|_| !is_inside()) {
        let _tsan = TsanIgnoreGuard::begin();
        modules.slices.save_working_sets();
    }
    if recorder::has_records() {
        exit::at_exit(write_report);
    }
}

extern "C" fn write_report(_: *mut c_void) {
    // A signal handler that calls `exit` may have interrupted this thread while it held a lock.
    if !is_inside() {
        let _ = catch_panic(recorder::finish);
    }
}

/// A process may register binaries and make no other call that hipshim sees. Its report shows them all the same.
pub fn start_if_reporting() {
    if compiled_in::wants_report() {
        modules();
    }
}

#[used]
#[unsafe(link_section = ".init_array")]
static CONSTRUCTOR: extern "C" fn() = bind_at_start;

extern "C" fn bind_at_start() {
    let _tsan = TsanIgnoreGuard::begin();
    let _ = catch_panic(|| {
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
