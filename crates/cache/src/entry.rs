//! The bytes of one entry. Numbers are little-endian.
//!
//! | Bytes | Field |
//! |---|---|
//! | 8, 4 | `HIPSHIMC`, and the format version |
//! | 4 | the version of the code that made the payload |
//! | 16, 8 | the image's XXH3-128 and length |
//! | 8, n | the target |
//! | 1 | 0 for an index, 1 for a slice |
//! | 8, n | the kernel's name; empty for an index |
//! | 8 | the payload's length |
//! | 16 | the XXH3-128 of all the above followed by the payload's XXH3-128 |
//! | n | the payload |
//!
//! A file is named by the hash of the fields up to the kernel's name, so releases that share a directory do not
//! replace each other's entries.

use std::io::{ErrorKind, Read};

use hipshim_image::ContentKey;

use crate::problem::{MAX_ENTRY_SIZE, ProblemKind};

const MAGIC: &[u8; 8] = b"HIPSHIMC";
const FORMAT_VERSION: u32 = 1;
const LENGTH_AND_CHECKSUM: usize = 8 + 16;

/// Everything that a payload depends on.
#[derive(Clone, Copy, Debug)]
pub struct Key<'a> {
    pub image: ContentKey,
    pub target: &'a str,
    /// The version of the code that makes the payload.
    pub version: u32,
    pub item: Item<'a>,
}

#[derive(Clone, Copy, Debug)]
pub enum Item<'a> {
    Index,
    /// The slice of the kernel with this name.
    Slice(&'a [u8]),
}

impl Key<'_> {
    pub(crate) fn encode(&self) -> Vec<u8> {
        let (kind, name) = match self.item {
            Item::Index => (0, &[][..]),
            Item::Slice(name) => (1, name),
        };
        [
            &MAGIC[..],
            &FORMAT_VERSION.to_le_bytes(),
            &self.version.to_le_bytes(),
            &self.image.hash.to_le_bytes(),
            &self.image.len.to_le_bytes(),
            &(self.target.len() as u64).to_le_bytes(),
            self.target.as_bytes(),
            &[kind],
            &(name.len() as u64).to_le_bytes(),
            name,
        ]
        .concat()
    }
}

/// What precedes `payload` in its entry.
pub fn header(key: &Key, payload: &[u8]) -> Vec<u8> {
    let mut header = key.encode();
    header.extend((payload.len() as u64).to_le_bytes());
    let checksum = ContentKey::of(&[&header[..], &ContentKey::of(payload).hash.to_le_bytes()].concat()).hash;
    header.extend(checksum.to_le_bytes());
    header
}

/// The payload of an entry of `size` bytes, if the entry is exactly what would be written for it and `key`.
pub fn read(key: &Key, mut entry: impl Read, size: u64) -> Result<Vec<u8>, ProblemKind> {
    let mut expected = key.encode();
    let mut found = vec![0; expected.len() + LENGTH_AND_CHECKSUM];
    let payload_len = size
        .checked_sub(found.len() as u64)
        .filter(|_| size <= MAX_ENTRY_SIZE)
        .ok_or(ProblemKind::Damaged)?;
    let mut fill = |buffer: &mut [u8]| {
        entry.read_exact(buffer).map_err(|error| match error.kind() {
            ErrorKind::UnexpectedEof => ProblemKind::Damaged,
            _ => ProblemKind::Read(error),
        })
    };
    fill(&mut found)?;
    expected.extend(payload_len.to_le_bytes());
    if !found.starts_with(&expected) {
        let version = found.strip_prefix(MAGIC).and_then(|rest| rest.first_chunk().copied());
        let is_newer = version.is_some_and(|version| u32::from_le_bytes(version) > FORMAT_VERSION);
        return Err(if is_newer { ProblemKind::NewerFormat } else { ProblemKind::Damaged });
    }
    let mut payload = vec![0; payload_len as usize];
    fill(&mut payload)?;
    if found == header(key, &payload) { Ok(payload) } else { Err(ProblemKind::Damaged) }
}
