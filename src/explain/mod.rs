//! Working out why a load or a lookup failed. Nothing here changes what a call does.

#![forbid(unsafe_code)]

mod load;
mod miss;
mod stale;

pub use load::{full_device, load_failure, wrong_arch};
pub use miss::{explain_miss, note_miss};
