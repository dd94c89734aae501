//! Clang offload bundles: a magic, a count, then a record of offset, size and id for each entry.

use crate::checked::slice;
use crate::format::{Container, Extent, Opaque};
use crate::limits;
use crate::target::Target;

pub(crate) const MAGIC: &[u8] = b"__CLANG_OFFLOAD_BUNDLE__";
const FIRST_RECORD: u64 = 32;
/// A record without its id.
const RECORD_BYTES: u64 = 24;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Entry<'a> {
    pub index: usize,
    /// `KIND-TRIPLE-TARGET`, such as `hipv4-amdgcn-amd-amdhsa--gfx90a:xnack-`.
    pub id: &'a [u8],
    pub offset: u64,
    pub size: u64,
    /// Where this entry's record ends in the bundle's header.
    pub record_end: u64,
}

impl<'a> Entry<'a> {
    fn read(bundle: &'a [u8], index: usize, at: u64) -> Option<Self> {
        let (offset, size, id_len) = (word(bundle, at)?, word(bundle, at + 8)?, word(bundle, at + 16)?);
        let id = slice(bundle, at + RECORD_BYTES, id_len)?;
        Some(Self { index, id, offset, size, record_end: at + RECORD_BYTES + id_len })
    }

    pub fn kind(&self) -> &'a [u8] {
        self.id.split(|&byte| byte == b'-').next().unwrap_or_default()
    }

    /// Whether HIP would ever load an entry of this kind.
    pub fn is_for_hip(&self) -> bool {
        matches!(self.kind(), b"hip" | b"hipv4" | b"hcc")
    }

    /// The target that the id names, however the triple before it is spelt.
    pub fn target(&self) -> Option<Target> {
        let id = str::from_utf8(self.id).ok()?;
        Target::parse(&id[id.find("-gfx").or_else(|| id.find("-amdgcnspirv"))? + 1..])
    }

    /// Whether the id is spelt as Clang spells it for `target`. Runtimes differ on all other spellings.
    pub fn is_canonical(&self, target: &Target) -> bool {
        self.id[self.kind().len()..].strip_prefix(b"-amdgcn-amd-amdhsa--")
            == Some(target.to_string().as_bytes())
    }
}

fn word(bundle: &[u8], at: u64) -> Option<u64> {
    Some(u64::from_le_bytes(slice(bundle, at, 8)?.try_into().ok()?))
}

fn count(bundle: &[u8]) -> Option<u64> {
    word(bundle, MAGIC.len() as u64)
}

/// The entries whose records lie within `bundle`.
pub(crate) fn entries(bundle: &[u8]) -> impl Iterator<Item = Entry<'_>> {
    let count = count(bundle).unwrap_or(0).min(limits::BUNDLE_ENTRIES) as usize;
    (0..count).scan(FIRST_RECORD, |at, index| {
        Entry::read(bundle, index, *at).inspect(|entry| *at = entry.record_end)
    })
}

pub(crate) fn extent(prefix: &[u8]) -> Extent {
    let Some(count) = count(prefix) else { return Extent::AtLeast(FIRST_RECORD) };
    if count > limits::BUNDLE_ENTRIES {
        let header = count.saturating_mul(RECORD_BYTES).saturating_add(FIRST_RECORD);
        return Extent::opaque_within(prefix, header, Opaque::TooManyEntries);
    }

    let (mut unread, mut header_end, mut data_end, mut data_bytes) = (count, FIRST_RECORD, 0, 0u64);
    for entry in entries(prefix) {
        unread -= 1;
        header_end = entry.record_end;
        if entry.size > 0 {
            data_end = entry.offset.saturating_add(entry.size).max(data_end);
            data_bytes = data_bytes.saturating_add(entry.size);
        }
    }
    if unread > 0 {
        let next_id = word(prefix, header_end + 16).unwrap_or(0);
        return Extent::AtLeast((header_end + unread * RECORD_BYTES).saturating_add(next_id));
    }

    let len = header_end.max(data_end);
    if data_bytes / limits::OVERLAP > len {
        return Extent::opaque_within(prefix, len, Opaque::OverlappingEntries);
    }
    Extent::Exact { container: Container::Bundle, len }
}
