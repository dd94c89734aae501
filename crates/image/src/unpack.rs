//! Turning a bundle into a plain one that has only the code for some devices.
//!
//! HIP decompresses through files in a temporary directory, and reads a plain bundle in place.

use crate::buffer::Buffer;
use crate::bundle;
use crate::checked::slice;
use crate::damage::Flaw;
use crate::decompress;
use crate::extent::extent;
use crate::format::{Container, Extent, Opaque};
use crate::image::{HEADER_WINDOW, entries_for};
use crate::target::Target;
use crate::unreadable::{Unreadable, Unsupported};

/// As Clang aligns the entries of a fat binary.
const ALIGNMENT: u64 = 4096;

/// A plain bundle with each entry of the compressed bundle `image` that a runtime may choose for one of `devices`.
/// It decompresses no further than the last of those.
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
    if is_most_of(len, &wanted) && header.len() as u64 <= HEADER_WINDOW && len >= HEADER_WINDOW {
        return decompress::bundle(image, decompressed);
    }
    let end = wanted.iter().map(|&(_, offset, size)| offset.saturating_add(size)).max().unwrap_or(0);
    extract_from(&decompress::start_of_bundle(image, decompressed, end as usize)?, &wanted)
}

/// The same for a plain bundle. `None` for any other image, or if it would save little.
pub fn trim(image: &[u8], device: &Target) -> Option<Buffer> {
    let Extent::Exact { container: Container::Bundle, len } = extent(image) else { return None };
    let wanted = Some(entries_for_any(image, &[device])).filter(|wanted| !is_most_of(len, wanted))?;
    extract_from(image, &wanted).ok()
}

/// A plain bundle with a code object for each device.
pub fn pack(objects: &[(&Target, &[u8])]) -> Option<Buffer> {
    let ids: Vec<_> =
        objects.iter().map(|(device, _)| format!("hipv4-amdgcn-amd-amdhsa--{device}")).collect();
    bundle_of(&Vec::from_iter(ids.iter().zip(objects).map(|(id, &(_, object))| (id.as_bytes(), object)))).ok()
}

/// An entry's id, where it comes from, and its size.
type Wanted<'a> = (&'a [u8], u64, u64);

fn entries_for_any<'a>(header: &'a [u8], devices: &[&Target]) -> Vec<Wanted<'a>> {
    let mut wanted: Vec<_> = devices.iter().flat_map(|device| entries_for(header, Some(device))).collect();
    wanted.retain(|entry| entry.size > 0);
    wanted.sort_by_key(|entry| entry.index);
    wanted.dedup_by_key(|entry| entry.index);
    wanted.iter().map(|entry| (entry.id, entry.offset, entry.size)).collect()
}

fn is_most_of(len: u64, entries: &[Wanted]) -> bool {
    entries.iter().map(|&(.., size)| size).sum::<u64>() > len / 4 * 3
}

fn extract_from(bundle: &[u8], entries: &[Wanted]) -> Result<Buffer, Unreadable> {
    let mut by_offset = entries.to_vec();
    by_offset.sort_by_key(|&(_, offset, _)| offset);
    // Entries that overlap could make the copy far larger than the bundle.
    if by_offset
        .iter()
        .zip(by_offset.iter().skip(1))
        .any(|(&(_, offset, size), &(_, next, _))| offset.saturating_add(size) > next)
    {
        return Err(Opaque::OverlappingEntries.into());
    }
    let entries = entries.iter().map(|&(id, offset, size)| Some((id, slice(bundle, offset, size)?)));
    bundle_of(&entries.collect::<Option<Vec<_>>>().ok_or(Opaque::UnknownFormat)?)
}

/// Each entry is an id and its code.
fn bundle_of(entries: &[(&[u8], &[u8])]) -> Result<Buffer, Unreadable> {
    let mut header = [bundle::MAGIC, &(entries.len() as u64).to_le_bytes()].concat();
    let (mut places, mut end) = (Vec::new(), HEADER_WINDOW);
    for &(id, code) in entries {
        let start = end.next_multiple_of(ALIGNMENT);
        end = start + code.len() as u64;
        header.extend([start, code.len() as u64, id.len() as u64].map(u64::to_le_bytes).as_flattened());
        header.extend(id);
        places.push((start as usize..end as usize, code));
    }
    if header.len() as u64 > HEADER_WINDOW {
        return Err(Opaque::TooManyEntries.into());
    }
    let mut plain = Buffer::zeroed(end as usize).map_err(|_| Unreadable::OutOfMemory)?;
    plain[..header.len()].copy_from_slice(&header);
    places.into_iter().for_each(|(place, code)| plain[place].copy_from_slice(code));
    Ok(plain)
}
