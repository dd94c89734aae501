//! What the shim needs from Linux and glibc, behind safe interfaces.

mod address_cache;
mod bytes;
mod cancel;
mod debugger;
pub mod exit;
mod file;
mod jump;
mod leased;
pub mod link_map;
mod maps;
mod memo;
mod mutex;
mod objects;
pub mod output;
mod panic;
mod per_thread;
mod probe;
mod sync;
mod tsan;

use std::ffi::{CStr, OsStr, c_char};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

pub use address_cache::AddressCache;
pub use bytes::ProgramBytes;
pub use cancel::Uncancellable;
pub use debugger::is_under_debugger;
pub use file::read_file;
pub(crate) use jump::jump_by;
pub use leased::LeasedBytes;
pub use maps::{file_mapped_at, mapped_files, overwrite, read_from_file};
pub use memo::{Memo, pause};
pub use mutex::Mutex;
pub use objects::Objects;
pub use panic::catch_panic;
pub use per_thread::{PerThread, thread_number};
pub use probe::{snapshot, snapshot_readable};
pub use sync::{Deadline, Latch, Locked};
pub use tsan::TsanIgnoreGuard;

/// The kernel's id of this thread, as profilers show it. glibc wraps the call only from 2.30.
pub fn thread_id() -> i32 {
    // SAFETY: the call takes no arguments and cannot fail.
    unsafe { libc::syscall(libc::SYS_gettid) as i32 }
}

/// Runs `work` on another stack if the thread's own is nearly used up. The bare call may need far less than hipshim's.
/// A request to cancel the thread stays pending meanwhile.
pub fn with_ample_stack<T>(work: impl FnOnce() -> T) -> T {
    let _uncancellable = Uncancellable::begin();
    stacker::maybe_grow(128 << 10, 512 << 10, work)
}

/// `argv[0]`. Unlike `std::env::args`, this works in a constructor that runs before hipshim's own.
pub fn invoked_as() -> Option<PathBuf> {
    unsafe extern "C" {
        static program_invocation_name: *const c_char;
    }
    // SAFETY: glibc sets it to a C string before any constructor runs.
    let name =
        unsafe { (!program_invocation_name.is_null()).then(|| CStr::from_ptr(program_invocation_name)) }?;
    Some(OsStr::from_bytes(name.to_bytes()).into())
}
