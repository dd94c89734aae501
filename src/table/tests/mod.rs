//! The table over a fake runtime, for what the real one cannot be made to do on cue.

mod fake;
#[cfg(feature = "loom")]
mod interleavings;
#[cfg(not(feature = "loom"))]
mod mishaps;
#[cfg(not(feature = "loom"))]
mod model;

#[cfg(feature = "loom")]
pub use interleavings::ModelMutex;

use super::{ImageRef, LoadCall, Policy, Table};
use crate::hip::{Error, Handle};
use crate::module::{Origin, Source};
use crate::os::Bytes;
use crate::runtime::Runtime;

const PLAIN: Policy = Policy { share: true, keep_bytes: 0, lazy: false, fallback: false, examine: false };

fn load_as(table: &Table, runtime: &impl Runtime, image: &[u8], private: bool) -> Result<Handle, Error> {
    let upload = ImageRef::measure(Bytes::owning(image.to_vec()));
    let origin = Origin { source: Source::Memory(0), caller: 0 };
    table.load(runtime, LoadCall { upload: &upload, origin: &origin, private, started: None })
}

fn load(table: &Table, runtime: &impl Runtime, image: &[u8]) -> Result<Handle, Error> {
    load_as(table, runtime, image, false)
}

fn check_invariants(table: &Table) {
    table.state.lock().check();
}
