//! Which targets an image has code for, from its headers alone.

use crate::damage::Flaw;
use crate::extent::extent;
use crate::format::{Container, Extent, Opaque};
use crate::target::Target;
use crate::unreadable::Unreadable;
use crate::{bundle, decompress, elf};

/// A device entry of a bundle, or a bare code object.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BundleEntry {
    /// Such as `hipv4-amdgcn-amd-amdhsa--gfx90a:xnack-`. Empty for a bare code object.
    pub id: Vec<u8>,
    /// `None` if it names no AMD GPU that is known here.
    pub target: Option<Target>,
    /// Whether HIP would ever load an entry of this kind, which it would not for OpenMP's.
    pub is_for_hip: bool,
    /// Decompressed. It may be 0.
    pub size: u64,
}

/// Lists the device entries of a plain or compressed bundle, of version 1 too, and decompresses only its
/// header. The code need not be there, and other bytes may follow. An ELF file is its own one entry.
pub fn bundle_targets(bytes: &[u8]) -> Result<Vec<BundleEntry>, Unreadable> {
    match extent(bytes) {
        Extent::Exact { container: Container::Elf, len } => {
            let target = elf::header(bytes).and_then(Target::of_elf);
            Ok(vec![BundleEntry { id: Vec::new(), target, is_for_hip: true, size: len }])
        }
        Extent::Exact { container: Container::Bundle, .. } => Ok(list(bytes)),
        Extent::Exact { container: Container::Compressed { .. }, .. }
        | Extent::Opaque(Opaque::CompressedV1) => Ok(list(&decompress::header(bytes)?.0)),
        Extent::AtLeast(needs) => {
            Err(Unreadable::Damaged(Flaw::Truncated { needs, has: bytes.len() as u64 }.into()))
        }
        Extent::Opaque(why) => Err(why.into()),
    }
}

fn list(header: &[u8]) -> Vec<BundleEntry> {
    let describe = |entry: bundle::Entry| BundleEntry {
        id: entry.id.to_vec(),
        target: entry.target(),
        is_for_hip: entry.is_for_hip(),
        size: entry.size,
    };
    bundle::entries(header).filter(|entry| entry.kind() != b"host").map(describe).collect()
}
