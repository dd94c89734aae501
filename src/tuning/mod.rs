//! The tuning API: rotations of private copies, and scratch arenas. `docs/tuning.md` describes both.

#![forbid(unsafe_code)]

pub mod rotation;
pub mod scratch;
