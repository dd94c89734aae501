//! What a program's modules cost. The library fills in a [`Report`]; the command reads and merges them.
#![forbid(unsafe_code)]

mod advice;
mod json;
mod merge;
mod model;
mod summary;
mod words;

pub use advice::Advice;
pub use json::{FORMAT_VERSION, ReadError};
pub use merge::Overlap;
pub use model::*;
pub use summary::{Layout, Summary};
pub use words::{Plain, count, text_from_bytes};
