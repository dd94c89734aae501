//! Load, lookup and unload: the only code that uses both the table and the runtime.
//!
//! Each operation takes the table's lock for a moment, releases it, and only then calls HIP or writes a message.

#![forbid(unsafe_code)]

mod cache;
pub mod capture;
pub mod load;
pub mod lookup;
mod modules;
mod real;
mod slices;
#[cfg(test)]
mod tests;
pub mod unload;
mod validate;

pub use cache::DiskCache;
pub use modules::{Modules, Ops, Policy};
