//! The pieces of an ELF file in which each byte's address equals its offset.

use std::ops::Range;

use object::elf::ProgramType;

use super::{NOTE_OWNER, NT_AMDGPU_METADATA};

/// Little-endian fields, each given as its width and its value.
pub(crate) fn pack(fields: &[(usize, u64)]) -> Vec<u8> {
    fields.iter().flat_map(|&(width, value)| value.to_le_bytes().into_iter().take(width)).collect()
}

pub(crate) fn append(file: &mut Vec<u8>, alignment: usize, bytes: &[u8]) -> Range<u64> {
    file.resize(file.len().next_multiple_of(alignment), 0);
    let start = file.len() as u64;
    file.extend(bytes);
    start..file.len() as u64
}

pub(crate) fn segment(kind: ProgramType, flags: u32, at: &Range<u64>, alignment: u64) -> Vec<u8> {
    let (start, size) = ((8, at.start), (8, at.end - at.start));
    pack(&[(4, kind.0.into()), (4, flags.into()), start, start, start, size, size, (8, alignment)])
}

/// The note that holds a metadata document.
pub(crate) fn note(document: &[u8]) -> Vec<u8> {
    let sizes = [(4, NOTE_OWNER.len() as u64), (4, document.len() as u64), (4, NT_AMDGPU_METADATA.into())];
    let mut note = pack(&sizes);
    for part in [NOTE_OWNER, document, &[]] {
        append(&mut note, 4, part);
    }
    note
}
