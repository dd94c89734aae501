//! What the shim needs from Linux and glibc, behind safe interfaces.

mod bytes;
mod maps;
mod mutex;
pub mod output;
mod per_thread;
mod probe;

pub use bytes::{Bytes, Mapping, padded_copy};
pub use maps::file_mapped_at;
pub use mutex::Mutex;
pub use per_thread::{PerThread, thread_number};
pub use probe::snapshot;
