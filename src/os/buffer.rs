//! Memory that the shim owns, for an image.

use std::io;
use std::ops::{Deref, DerefMut};

use memmap2::{Advice, MmapMut};

/// From here up, faulting pages in one by one would cost several times as much as filling them.
const MAP_FROM: usize = 256 << 10;

pub enum Buffer {
    Heap(Box<[u8]>),
    Mapped(MmapMut),
}

impl Buffer {
    pub fn zeroed(len: usize) -> io::Result<Self> {
        if len < MAP_FROM {
            let mut bytes = Vec::new();
            bytes.try_reserve_exact(len)?;
            bytes.resize(len, 0);
            return Ok(Self::Heap(bytes.into()));
        }
        let mapping = MmapMut::map_anon(len)?;
        let _ = mapping.advise(Advice::HugePage);
        let _ = mapping.advise(Advice::PopulateWrite);
        Ok(Self::Mapped(mapping))
    }

    /// A copy, padded with zeros to `at_least` bytes. `None` if memory is short.
    pub fn copy_of(bytes: &[u8], at_least: usize) -> Option<Self> {
        let mut copy = Self::zeroed(bytes.len().max(at_least)).ok()?;
        copy.get_mut(..bytes.len())?.copy_from_slice(bytes);
        Some(copy)
    }
}

impl Deref for Buffer {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        match self {
            Self::Heap(bytes) => bytes,
            Self::Mapped(mapping) => mapping,
        }
    }
}

impl DerefMut for Buffer {
    fn deref_mut(&mut self) -> &mut [u8] {
        match self {
            Self::Heap(bytes) => bytes,
            Self::Mapped(mapping) => mapping,
        }
    }
}
