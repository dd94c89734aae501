//! What loading code cost a program. A [`Tally`] turns [`record`]s into a [`Report`], in the process itself
//! and in `hipshim run`. Reports can be written, read, merged and summarised.
#![forbid(unsafe_code)]

mod advice;
mod json;
mod merge;
mod model;
pub mod record;
mod summary;
mod tally;
mod timeline;
mod words;

pub use advice::Advice;
pub use json::FORMAT_VERSION;
pub use model::*;
pub use summary::{Layout, Summary};
pub use tally::Tally;
pub use timeline::{Timeline, write_timelines};
pub use words::{
    Plain, Spelling, clipped, count, demangled, listed, shortened, table, text_from_bytes, time,
};
