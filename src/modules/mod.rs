//! `hipModule*`: handles, refcounts, lookups and captures.
//!
//! `table` only keeps the books. The other files use it together with the runtime: each takes the table's lock for
//! a moment, releases it, and only then calls HIP or writes a message.

#![forbid(unsafe_code)]

pub mod capture;
mod context;
mod full_device;
pub mod load;
pub mod lookup;
mod miss;
mod open_captures;
mod real;
mod reserve;
mod stale;
mod stats;
mod table;
#[cfg(test)]
mod tests;
pub mod unload;

pub use context::{Context, Modules};
pub use miss::explain_last_miss;
pub use open_captures::StreamId;
pub use stats::Stats;
pub use table::Attribute;
