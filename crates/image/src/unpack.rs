//! Turning a compressed bundle into a plain one that has only the code for some devices.
//!
//! HIP decompresses through files in a temporary directory, and reads a plain bundle in place.

use crate::buffer::Buffer;
use crate::bundle::{self, Entry};
use crate::damage::Flaw;
use crate::decompress::{self, Stream};
use crate::extent::extent;
use crate::format::{Container, Extent, Opaque};
use crate::image::{HEADER_WINDOW, entries_for};
use crate::target::Target;
use crate::unreadable::{Unreadable, Unsupported};

/// As Clang aligns the entries of a fat binary.
const ALIGNMENT: u64 = 4096;

/// A plain bundle with each entry of the compressed bundle `image` that a runtime may choose for one of `devices`.
/// It decompresses no further than the last of those, and keeps no other in memory.
pub fn unpack(image: &[u8], devices: &[&Target]) -> Result<Buffer, Unreadable> {
    let Extent::Exact { container: Container::Compressed { decompressed, .. }, len } = extent(image) else {
        return Err(Unreadable::Unsupported(Unsupported::NoBundleInside));
    };
    let truncated = |needs, has| Unreadable::Damaged(Flaw::Truncated { needs, has }.into());
    let image = image.get(..len as usize).ok_or(truncated(len, image.len() as u64))?;
    let (header, len) = decompress::header_within_limits(image, decompressed)?;
    if len > decompressed {
        return Err(truncated(len, decompressed));
    }
    let mut wanted: Vec<_> = devices.iter().flat_map(|device| entries_for(&header, Some(device))).collect();
    wanted.retain(|entry| entry.size > 0);
    wanted.sort_by_key(|entry| entry.index);
    wanted.dedup_by_key(|entry| entry.index);

    // One call needs no window beside its output, which makes it the quicker way to most of a bundle.
    let is_most = wanted.iter().map(|entry| entry.size).sum::<u64>() > len / 4 * 3;
    if is_most && header.len() as u64 <= HEADER_WINDOW && len >= HEADER_WINDOW {
        return decompress::bundle(image, decompressed);
    }
    extract(image, &wanted)
}

fn extract(image: &[u8], entries: &[Entry]) -> Result<Buffer, Unreadable> {
    let mut header = [bundle::MAGIC, &(entries.len() as u64).to_le_bytes()].concat();
    let (mut moves, mut end) = (Vec::new(), HEADER_WINDOW);
    for entry in entries {
        let start = end.next_multiple_of(ALIGNMENT);
        end = start + entry.size;
        header.extend([start, entry.size, entry.id.len() as u64].map(u64::to_le_bytes).as_flattened());
        header.extend(entry.id);
        moves.push((entry.offset, start as usize..end as usize));
    }
    if header.len() as u64 > HEADER_WINDOW {
        return Err(Opaque::TooManyEntries.into());
    }
    let mut plain = Buffer::sparse(end as usize).map_err(|_| Unreadable::OutOfMemory)?;
    plain[..header.len()].copy_from_slice(&header);

    moves.sort_by_key(|&(offset, _)| offset);
    let (mut stream, mut position) = (Stream::new(image)?, 0);
    for (offset, place) in moves {
        let gap = offset.checked_sub(position).ok_or(Opaque::OverlappingEntries)?;
        stream.skip(gap)?;
        position = offset + place.len() as u64;
        stream.read_exact(&mut plain[place])?;
    }
    Ok(plain)
}
