//! A journal is a process's records, kept where they outlive it.
//!
//! The process appends lines of JSON to a segment, an anonymous file that it maps. It sends each new segment's
//! descriptor to the job's socket, and keeps no descriptor itself. So nothing is on a disk that can fill up or
//! needs cleaning, and the receiver frees each segment when the next one comes.

mod file;
mod job;
mod reader;
mod writer;

pub use file::{named_descriptor, write_whole};
pub use job::Job;
pub use reader::{Connection, Delivery, Listener, Segment};
pub use writer::Writer;

/// The first bytes of a segment hold the length of the whole lines that follow.
const HEADER_BYTES: usize = size_of::<u64>();
const SEGMENT_BYTES: usize = 256 << 10;
