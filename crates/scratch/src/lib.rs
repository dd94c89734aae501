//! The scratch arena: stream-ordered workspace, allocated from a few large regions of device memory.
//!
//! Every byte of a region is in one of three states:
//!
//! - **allocated**, in a block that the caller holds;
//! - **fenced**, freed on a stream that may still be working on it. That stream may reuse it at once;
//! - **idle**, which any stream may use. Fenced memory turns idle when its event is seen to have finished.
//!
//! `holes`, `idle`, `space` and `state` are the bookkeeping, and never call the [`Device`]. `arena` makes those
//! calls, always with its lock released. Nothing here links HIP.

#![forbid(unsafe_code)]
#![deny(clippy::unwrap_used, clippy::expect_used, clippy::panic, clippy::indexing_slicing)]

mod arena;
mod device;
mod holes;
mod idle;
mod space;
mod state;

pub use arena::{Arena, Detached};
pub use device::{Device, Error, EventHandle, Lock, Queue, Region, Status};
pub use state::{ALIGNMENT, Stats};
