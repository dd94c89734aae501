//! Finding the end of an image that comes with no size.

use crate::format::{Extent, Opaque};
use crate::{bundle, compressed, elf};

/// Sizes the image that starts with `prefix`. It allocates nothing, and neither reads nor asks for
/// a byte beyond the end of a valid image.
pub fn extent(prefix: &[u8]) -> Extent {
    let (magic, measure): (_, fn(&[u8]) -> Extent) = match prefix.first() {
        None => return Extent::AtLeast(1),
        Some(0x7f) => (elf::MAGIC, elf::extent),
        Some(b'_') => (bundle::MAGIC, bundle::extent),
        Some(b'C') => (compressed::MAGIC, compressed::extent),
        Some(_) => return Extent::Opaque(Opaque::UnknownFormat),
    };
    // Bytes are asked for one at a time, since the "image" may be a short C string.
    if prefix.iter().zip(magic).any(|(found, expected)| found != expected) {
        Extent::Opaque(Opaque::UnknownFormat)
    } else if prefix.len() < MAGIC_PREFIX_BYTES {
        Extent::AtLeast(prefix.len() as u64 + 1)
    } else {
        measure(prefix)
    }
}

/// Once this many bytes of a magic number match, a whole header is assumed to follow.
const MAGIC_PREFIX_BYTES: usize = 4;
