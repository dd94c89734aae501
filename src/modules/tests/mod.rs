//! The operations over a fake runtime, for what the real one cannot be made to do on cue.

mod fake;
#[cfg(not(feature = "loom"))]
mod faults;
#[cfg(feature = "loom")]
mod interleavings;
#[cfg(not(feature = "loom"))]
mod model;
mod world;
