//! Compressed bundles (`CCOB`): a header, then one zlib or zstd stream that holds a plain bundle.

use crate::format::{Compression, Container, Extent, Opaque};

pub(crate) const MAGIC: &[u8] = b"CCOB";

/// Whether an image that starts with `head` is a compressed bundle.
pub fn is_compressed(head: &[u8]) -> bool {
    head.starts_with(MAGIC)
}

/// Magic, version and method take 8 bytes; then come the total size (from version 2), the decompressed size
/// and a hash.
fn header_bytes(version: u16) -> usize {
    match version {
        1 => 20,
        2 => 24,
        _ => 32,
    }
}

fn version_and_method(&[.., v0, v1, m0, m1]: &[u8; 8]) -> (u16, Option<Compression>) {
    let method = match u16::from_le_bytes([m0, m1]) {
        0 => Some(Compression::Zlib),
        1 => Some(Compression::Zstd),
        _ => None,
    };
    (u16::from_le_bytes([v0, v1]), method)
}

pub(crate) fn extent(prefix: &[u8]) -> Extent {
    let (version, method) = match prefix.first_chunk().map(version_and_method) {
        None => return Extent::AtLeast(8),
        Some((1, _)) => return Extent::Opaque(Opaque::CompressedV1),
        Some((version @ (2 | 3), Some(method))) => (version, method),
        Some(_) => return Extent::Opaque(Opaque::UnknownCompression),
    };
    let header = header_bytes(version);
    let Some(sizes) = prefix.get(8..header - 8) else { return Extent::AtLeast(header as u64) };
    let number = |bytes: &[u8]| bytes.iter().rfold(0, |value, &byte| value << 8 | u64::from(byte));
    let (total, decompressed) = sizes.split_at(sizes.len() / 2);
    Extent::Exact {
        container: Container::Compressed { version, method, decompressed: number(decompressed) },
        len: number(total).max(header as u64),
    }
}

/// The method, and all that follows the header.
pub(crate) fn stream(image: &[u8]) -> Option<(Compression, &[u8])> {
    let (version, method) = version_and_method(image.first_chunk()?);
    Some((method?, image.get(header_bytes(version)..).unwrap_or_default()))
}
