//! Knowing when `exit` has begun, and keeping late loads away from it. It destroys what a real load needs and a bare
//! lookup does not.

use std::cell::Cell;
use std::ffi::{c_int, c_void};
use std::sync::atomic::{AtomicBool, AtomicI32, AtomicU32, Ordering::SeqCst};
use std::time::{Duration, Instant};
use std::{fs, process, ptr};

use super::memo::pause;
use super::{Uncancellable, thread_id};

/// The longest that the exit waits for the loads in progress, and then other threads for the exit.
const PATIENCE: Duration = Duration::from_secs(2);
/// An exit that sleeps for so long is taken to be waiting for the other threads, as when a destructor joins a worker.
const STUCK_AFTER: Duration = Duration::from_millis(40);

/// The thread that is running the exit handlers, or 0.
static EXITING: AtomicI32 = AtomicI32::new(0);
static HAS_BEGUN: AtomicBool = AtomicBool::new(false);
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

/// Makes [`has_begun`] true ahead of all exit handlers, if the main thread is the one to call both this and `exit`.
pub fn watch() {
    struct Sentinel;
    impl Drop for Sentinel {
        fn drop(&mut self) {
            note_begun();
        }
    }
    // The main thread's are destroyed only by `exit`, which does that first.
    thread_local!(static SENTINEL: Sentinel = const { Sentinel });
    if thread_id() as u32 == process::id() {
        let _ = SENTINEL.try_with(|_| {});
    }
}

/// Any handler or finaliser may call this.
pub fn note_begun() {
    HAS_BEGUN.store(true, SeqCst);
}

pub fn has_begun() -> bool {
    HAS_BEGUN.load(SeqCst)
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
    let is_exiting = || Some(EXITING.load(SeqCst)).is_some_and(|thread| thread != 0 && thread != thread_id());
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
    note_begun();
    if EXITING.swap(thread_id(), SeqCst) == 0 && !IS_LOADING.get() {
        wait_while(|| LATE_LOADS.load(SeqCst) > 0);
    }
}

fn wait_for_the_end() {
    let (_uncancellable, mut awake) = (Uncancellable::begin(), Instant::now());
    wait_while(|| {
        let status = fs::read(format!("/proc/self/task/{}/stat", EXITING.load(SeqCst))).unwrap_or_default();
        if !status.rsplit(|&byte| byte == b')').next().is_some_and(|fields| fields.starts_with(b" S")) {
            awake = Instant::now();
        }
        !IS_EXIT_STUCK.load(SeqCst) && awake.elapsed() < STUCK_AFTER
    });
    IS_EXIT_STUCK.store(true, SeqCst);
}

fn wait_while(mut condition: impl FnMut() -> bool) {
    let start = Instant::now();
    while condition() && start.elapsed() < PATIENCE {
        pause();
    }
}

pub fn reset_after_fork() {
    EXITING.store(0, SeqCst);
    LATE_LOADS.store(IS_LOADING.get().into(), SeqCst);
}
