//! What the shim needs from Linux and glibc, behind safe interfaces.

mod address_cache;
mod bytes;
mod cancel;
mod file;
mod jump;
mod leased;
pub mod link_map;
mod maps;
mod mutex;
mod objects;
pub mod output;
mod panic;
mod per_thread;
mod probe;
mod sync;
mod tsan;

pub use address_cache::AddressCache;
pub use bytes::ProgramBytes;
pub use cancel::Uncancellable;
pub use file::read_file;
pub(crate) use jump::jump_by;
pub use leased::LeasedBytes;
pub use maps::{file_mapped_at, mapped_files, overwrite};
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
