//! The bytes of one entry. Numbers are little-endian.
//!
//! | Bytes | Field |
//! |---|---|
//! | 8, 4 | `HIPSHIMC`, and the format version |
//! | 4 | the version of the code that made the parts |
//! | 16, 8 | the image's XXH3-128 and length |
//! | 8, n | the target |
//! | 3 × (8, 16) | each part's length and XXH3-128 |
//! | n, n, n | the parts |
//!
//! A file is named by the hash of the fields up to the target, so releases that share a directory do not read or
//! replace each other's entries.

use std::io::{ErrorKind, Read};

use hipshim_image::ContentKey;

use crate::problem::{MAX_ENTRY_SIZE, ProblemKind};

const MAGIC: &[u8; 8] = b"HIPSHIMC";
const FORMAT_VERSION: u32 = 2;
/// A part's length and hash.
const CHECKSUM_BYTES: usize = 8 + 16;

/// The image's analysis, the members of its working set, and the set's code object.
pub type Parts<B = Vec<u8>> = [B; 3];

/// Everything that an entry depends on.
#[derive(Clone, Copy, Debug)]
pub struct Key<'a> {
    pub image: ContentKey,
    pub target: &'a str,
    /// The version of the code that makes the parts.
    pub version: u32,
}

impl Key<'_> {
    pub(crate) fn encode(&self) -> Vec<u8> {
        [
            &MAGIC[..],
            &FORMAT_VERSION.to_le_bytes(),
            &self.version.to_le_bytes(),
            &self.image.hash.to_le_bytes(),
            &self.image.len.to_le_bytes(),
            &(self.target.len() as u64).to_le_bytes(),
            self.target.as_bytes(),
        ]
        .concat()
    }
}

/// What precedes `parts` in their entry.
pub fn header(key: &Key, parts: Parts<&[u8]>) -> Vec<u8> {
    let mut header = key.encode();
    for ContentKey { hash, len } in parts.map(ContentKey::of) {
        header.extend(len.to_le_bytes());
        header.extend(hash.to_le_bytes());
    }
    header
}

/// The parts of an entry of `size` bytes, if the entry is exactly what would be written for them and `key`.
pub fn read(key: &Key, mut entry: impl Read, size: u64) -> Result<Parts, ProblemKind> {
    let mut left = Some(size).filter(|&size| size <= MAX_ENTRY_SIZE).ok_or(ProblemKind::Damaged)?;
    let mut take = |len: u64| {
        left = left.checked_sub(len).ok_or(ProblemKind::Damaged)?;
        let mut bytes = Vec::new();
        bytes
            .try_reserve_exact(len as usize)
            .map_err(|_| ProblemKind::Read(ErrorKind::OutOfMemory.into()))?;
        entry.by_ref().take(len).read_to_end(&mut bytes).map_err(ProblemKind::Read)?;
        Ok(bytes)
    };
    let (start, mut parts) = (key.encode(), Parts::default());
    let found = take((start.len() + parts.len() * CHECKSUM_BYTES) as u64)?;
    let Some(checksums) = found.strip_prefix(&start[..]) else {
        let version = found.strip_prefix(MAGIC).and_then(|rest| rest.first_chunk().copied());
        let is_newer = version.is_some_and(|version| u32::from_le_bytes(version) > FORMAT_VERSION);
        return Err(if is_newer { ProblemKind::NewerFormat } else { ProblemKind::Damaged });
    };
    for (part, checksum) in parts.iter_mut().zip(checksums.chunks(CHECKSUM_BYTES)) {
        *part = take(u64::from_le_bytes(*checksum.first_chunk().ok_or(ProblemKind::Damaged)?))?;
    }
    let is_intact = left == 0 && found == header(key, parts.each_ref().map(Vec::as_slice));
    if is_intact { Ok(parts) } else { Err(ProblemKind::Damaged) }
}
