//! Keeping late loads away from `exit`, which destroys what a real load needs and a bare lookup does not.

use std::cell::Cell;
use std::ffi::{c_int, c_void};
use std::ptr;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, Ordering::SeqCst};
use std::time::{Duration, Instant};

use super::memo::pause;
use super::per_thread::thread_number;

/// How long the exit waits for the loads in progress, and then other threads for the exit. Either may be waiting for the
/// other, as when a destructor joins a worker.
const PATIENCE: Duration = Duration::from_secs(2);

/// The thread that is running the exit handlers, or 0.
static EXITING: AtomicU64 = AtomicU64::new(0);
static IS_EXIT_STUCK: AtomicBool = AtomicBool::new(false);
static LATE_LOADS: AtomicU32 = AtomicU32::new(0);

// A signal handler may call `exit` in the middle of one.
thread_local!(static IS_LOADING: Cell<bool> = const { Cell::new(false) });

/// Runs `handler` at exit, before every handler and destructor that has been added so far.
pub fn at_exit(handler: extern "C" fn(*mut c_void)) {
    unsafe extern "C" {
        fn __cxa_atexit(
            handler: extern "C" fn(*mut c_void),
            argument: *mut c_void,
            owner: *mut c_void,
        ) -> c_int;
    }
    // SAFETY: the library is never unloaded, so the handler stays callable.
    unsafe { __cxa_atexit(handler, ptr::null_mut(), ptr::null_mut()) };
}

/// Call this before the first [`late_load`] can come.
pub fn expect_late_loads() {
    static IS_WATCHING: AtomicBool = AtomicBool::new(false);
    if !IS_WATCHING.swap(true, SeqCst) {
        at_exit(stop_late_loads);
    }
}

/// Runs `load`, unless another thread is exiting. The process then ends while this waits.
pub fn late_load<T>(load: impl FnOnce() -> T) -> T {
    // The runtime's first load adds destructors of its own, which would come before the earlier handler.
    static HAS_LOADED: AtomicBool = AtomicBool::new(false);
    let is_exiting = || ![0, thread_number()].contains(&EXITING.load(SeqCst));
    let wait_for_the_end = || {
        wait_while(|| !IS_EXIT_STUCK.load(SeqCst));
        IS_EXIT_STUCK.store(true, SeqCst);
    };
    LATE_LOADS.fetch_add(1, SeqCst);
    if is_exiting() {
        LATE_LOADS.fetch_sub(1, SeqCst);
        wait_for_the_end();
        LATE_LOADS.fetch_add(1, SeqCst);
    }
    let counted = scopeguard::guard(IS_LOADING.replace(true), |was_loading| {
        IS_LOADING.set(was_loading);
        LATE_LOADS.fetch_sub(1, SeqCst);
    });
    let loaded = load();
    if !HAS_LOADED.swap(true, SeqCst) {
        at_exit(stop_late_loads);
    }
    drop(counted);
    // Without the load's delay, this thread's next calls would have come before the exit.
    if is_exiting() {
        wait_for_the_end();
    }
    loaded
}

extern "C" fn stop_late_loads(_: *mut c_void) {
    if EXITING.swap(thread_number(), SeqCst) == 0 && !IS_LOADING.get() {
        wait_while(|| LATE_LOADS.load(SeqCst) > 0);
    }
}

fn wait_while(condition: impl Fn() -> bool) {
    let start = Instant::now();
    while condition() && start.elapsed() < PATIENCE {
        pause();
    }
}

pub fn reset_after_fork() {
    EXITING.store(0, SeqCst);
    LATE_LOADS.store(IS_LOADING.get().into(), SeqCst);
}
