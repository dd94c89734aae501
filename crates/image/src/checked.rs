//! Operations on offsets and sizes that come from an image. They return an error where others would panic.

use std::ops::Range;

use crate::damage::Flaw;

/// The `len` bytes at `offset`, if they are all there.
pub(crate) fn slice(bytes: &[u8], offset: u64, len: u64) -> Option<&[u8]> {
    bytes.get(usize::try_from(offset).ok()?..)?.get(..usize::try_from(len).ok()?)
}

/// Where `part` lies in `whole`. If it is no part of it, the range is out of bounds.
pub(crate) fn range_in(whole: &[u8], part: &[u8]) -> Range<usize> {
    let start = part.as_ptr().addr().wrapping_sub(whole.as_ptr().addr());
    start..start.saturating_add(part.len())
}

pub(crate) fn try_push<T>(list: &mut Vec<T>, item: T) -> Result<(), Flaw> {
    list.try_reserve(1).map_err(|_| Flaw::TooLarge)?;
    list.push(item);
    Ok(())
}

pub(crate) fn require<E>(condition: bool, otherwise: E) -> Result<(), E> {
    if condition { Ok(()) } else { Err(otherwise) }
}
