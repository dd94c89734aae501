//! Memory that holds an image.

use std::io;
use std::ops::{Deref, DerefMut};

use memmap2::{Advice, MmapMut};

/// From here up, faulting pages in one by one would cost several times as much as filling them.
const MAP_FROM: usize = 256 << 10;

/// Unlike a `Vec`, it reports a lack of memory, and a large one gives its pages back when it is dropped.
pub struct Buffer(Storage);

enum Storage {
    Heap(Vec<u8>),
    Mapped { mapping: MmapMut, len: usize },
}

impl Buffer {
    /// For bytes that are about to be written in full.
    pub fn zeroed(len: usize) -> io::Result<Self> {
        let buffer = Self::sparse(len)?;
        if let Storage::Mapped { mapping, .. } = &buffer.0 {
            let _ = mapping.advise(Advice::PopulateWrite);
        }
        Ok(buffer)
    }

    /// For a size that an image only claims. A large one takes memory only where it is written.
    pub(crate) fn sparse(len: usize) -> io::Result<Self> {
        if len < MAP_FROM {
            let mut bytes = Vec::new();
            bytes.try_reserve_exact(len)?;
            bytes.resize(len, 0);
            return Ok(bytes.into());
        }
        let mapping = MmapMut::map_anon(len)?;
        let _ = mapping.advise(Advice::HugePage);
        Ok(Self(Storage::Mapped { mapping, len }))
    }

    /// A copy, padded with zeros to `at_least` bytes. `None` if memory is short.
    pub fn copy_of(bytes: &[u8], at_least: usize) -> Option<Self> {
        let mut copy = Self::zeroed(bytes.len().max(at_least)).ok()?;
        copy.get_mut(..bytes.len())?.copy_from_slice(bytes);
        Some(copy)
    }

    pub(crate) fn truncate(&mut self, at_most: usize) {
        match &mut self.0 {
            Storage::Heap(bytes) => bytes.truncate(at_most),
            Storage::Mapped { len, .. } => *len = at_most.min(*len),
        }
    }
}

impl Default for Buffer {
    fn default() -> Self {
        Vec::new().into()
    }
}

impl From<Vec<u8>> for Buffer {
    fn from(bytes: Vec<u8>) -> Self {
        Self(Storage::Heap(bytes))
    }
}

impl Deref for Buffer {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        match &self.0 {
            Storage::Heap(bytes) => bytes,
            Storage::Mapped { mapping, len } => &mapping[..*len],
        }
    }
}

impl DerefMut for Buffer {
    fn deref_mut(&mut self) -> &mut [u8] {
        match &mut self.0 {
            Storage::Heap(bytes) => bytes,
            Storage::Mapped { mapping, len } => &mut mapping[..*len],
        }
    }
}
