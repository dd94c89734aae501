//! Turning a bundle into a plain one that has only the code for some devices.
//!
//! HIP decompresses through files in a temporary directory, and reads a plain bundle in place.

use crate::buffer::Buffer;
use crate::bundle::{self, Entry};
use crate::checked::slice;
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
    let wanted = entries_for_any(&header, devices);
    // One call needs no window beside its output, which makes it the quicker way to most of a bundle.
    if is_most_of(len, &wanted) && header.len() as u64 <= HEADER_WINDOW && len >= HEADER_WINDOW {
        return decompress::bundle(image, decompressed);
    }
    let (mut stream, mut position) = (Stream::new(image)?, 0);
    extract(&wanted, |offset, place| {
        stream.skip(offset.checked_sub(position).ok_or(Opaque::OverlappingEntries)?)?;
        position = offset + place.len() as u64;
        stream.read_exact(place)
    })
}

/// The same for a plain bundle. `None` for any other image, or if it would save little.
pub fn trim(image: &[u8], device: &Target) -> Option<Buffer> {
    let Extent::Exact { container: Container::Bundle, len } = extent(image) else { return None };
    let wanted = Some(entries_for_any(image, &[device])).filter(|wanted| !is_most_of(len, wanted))?;
    let copy = |offset, place: &mut [u8]| {
        place.copy_from_slice(slice(image, offset, place.len() as u64).ok_or(Opaque::UnknownFormat)?);
        Ok(())
    };
    extract(&wanted, copy).ok()
}

fn entries_for_any<'a>(header: &'a [u8], devices: &[&Target]) -> Vec<Entry<'a>> {
    let mut wanted: Vec<_> = devices.iter().flat_map(|device| entries_for(header, Some(device))).collect();
    wanted.retain(|entry| entry.size > 0);
    wanted.sort_by_key(|entry| entry.index);
    wanted.dedup_by_key(|entry| entry.index);
    wanted
}

fn is_most_of(len: u64, entries: &[Entry]) -> bool {
    entries.iter().map(|entry| entry.size).sum::<u64>() > len / 4 * 3
}

/// `read` fills a place from an offset in the bundle. It gets the offsets in rising order.
fn extract(
    entries: &[Entry],
    mut read: impl FnMut(u64, &mut [u8]) -> Result<(), Unreadable>,
) -> Result<Buffer, Unreadable> {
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
    moves.into_iter().try_for_each(|(offset, place)| read(offset, &mut plain[place]))?;
    Ok(plain)
}
