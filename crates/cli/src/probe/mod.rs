//! Asks HIP about this machine, from a child process.

pub mod child;
pub mod findings;
mod hip;
mod slicing;
pub mod supervise;
