//! Finding the end of an image that comes with no size.

use std::borrow::Cow;
use std::ops::Range;

use crate::format::{Extent, Opaque};
use crate::{bundle, compressed, elf};

/// Sizes the image that starts with `prefix`. It allocates nothing, and neither reads nor asks for
/// a byte beyond the end of a valid image.
pub fn extent(prefix: &[u8]) -> Extent {
    let (magic, measure): (_, fn(&[u8]) -> Extent) = match prefix.first() {
        None => return Extent::AtLeast(1),
        Some(0x7f) => (elf::MAGIC, |all| {
            elf::extent(all, |at| all.get(at.start as usize..at.end as usize).map(Cow::from))
        }),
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

/// [`extent`] for memory that may change, and so cannot be borrowed. `append` adds a copy of a range to the buffer,
/// or gives `None` if the image does not reach that far. Only headers are copied.
pub fn extent_by_copying(mut append: impl FnMut(Range<u64>, &mut Vec<u8>) -> Option<()>) -> Extent {
    let mut head = Vec::with_capacity(elf::HEADER_BYTES);
    while head.len() < elf::HEADER_BYTES || !head.starts_with(elf::MAGIC) {
        match extent(&head) {
            Extent::AtLeast(needs) if append(head.len() as u64..needs, &mut head).is_some() => {}
            known => return known,
        }
    }
    elf::extent(&head, |range| {
        let mut copy = Vec::new();
        append(range, &mut copy).map(|()| copy.into())
    })
}

/// Once this many bytes of a magic number match, a whole header is assumed to follow.
const MAGIC_PREFIX_BYTES: usize = 4;
