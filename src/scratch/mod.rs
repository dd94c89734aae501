//! The scratch arena: stream-ordered workspace, carved from a few large regions of device memory.
//!
//! Every byte of a region is in one of three states:
//!
//! - **out**, in a block that the caller holds;
//! - **fenced**, freed on a stream that may still be working on it. That stream may have it at once;
//! - **idle**, which any stream may have. Fenced memory turns idle when its event is seen to have finished.
//!
//! `holes`, `idle`, `space` and `ledger` are the bookkeeping, and never call the device. `arena` makes those
//! calls, always with its lock released. `on_hip` is the device that the C API uses.

#![forbid(unsafe_code)]

mod arena;
mod holes;
mod idle;
mod ledger;
mod on_hip;
mod space;
#[cfg(test)]
mod tests;

use crate::hip::{Error, Event, Status};
pub use arena::Arena;
pub use on_hip::{Backing, HipArena, HipDevice};

/// Every block's address and length is a multiple of this.
const ALIGNMENT: usize = 256;

/// What an arena needs of a device.
pub trait Device {
    fn allocate(&self, size: usize) -> Result<usize, Error>;
    fn release(&self, region: Region);
    /// Whether all work that the stream is ordered after has finished. False when in doubt.
    fn is_idle(&self, stream: Queue) -> bool;
    fn create_event(&self) -> Result<Event, Error>;
    fn destroy_event(&self, event: Event);
    fn record(&self, event: Event, stream: Queue) -> Status;
    /// False also when that cannot be found out now.
    fn has_finished(&self, event: Event, recorded_on: Queue) -> bool;
    /// `CAPTURE_UNSUPPORTED` while the stream is being captured.
    fn wait(&self, event: Event, recorded_on: Queue) -> Status;
}

/// One allocation of the device, as it was handed over.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Region {
    pub address: usize,
    pub size: usize,
}

/// What a stream handle stands for: a queue of work that runs in order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Queue {
    Handle(usize),
    /// `hipStreamPerThread`: one handle, but another stream on each thread.
    PerThread {
        thread: u64,
    },
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Stats {
    pub regions: usize,
    pub reserved_bytes: usize,
    pub blocks: usize,
    pub used_bytes: usize,
    pub peak_used_bytes: usize,
    pub allocations: u64,
    pub backing_allocations: u64,
}
