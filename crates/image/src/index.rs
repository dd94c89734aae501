//! The names in an image, kept after its bytes are gone.
//!
//! One little-endian buffer, the same in memory and on disk:
//!
//! | Part | Content |
//! |---|---|
//! | header | the number of names (u32), of kernels (u32), and the smallest kernel's size (u64) |
//! | slots | for each name, in order of hash and then name: its hash (u32) and where its record ends (u32) |
//! | records | for each name: its kinds (u8) and its bytes |

use std::cmp::Ordering;
use std::sync::Arc;

use crate::symbols::{Symbol, SymbolKind, name_hash};

const HEADER_BYTES: usize = 16;
const SLOT_BYTES: usize = 8;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SymbolIndex(Arc<Vec<u8>>);

/// What a name stands for. It can be several things where several entries of a bundle fit the device.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Kinds {
    pub kernel: bool,
    /// A device function that is no kernel.
    pub function: bool,
    pub variable: bool,
}

const KERNEL: u8 = 1;
const FUNCTION: u8 = 2;
const VARIABLE: u8 = 4;

impl Kinds {
    fn from_bits(bits: u8) -> Self {
        Self { kernel: bits & KERNEL != 0, function: bits & FUNCTION != 0, variable: bits & VARIABLE != 0 }
    }
}

impl SymbolIndex {
    /// `None` if there is no memory for it.
    pub(crate) fn new(symbols: &[Symbol]) -> Option<Self> {
        let mut names = Vec::new();
        names.try_reserve_exact(symbols.len()).ok()?;
        names.extend(symbols.iter().filter_map(|symbol| {
            let bits = match symbol.kind {
                SymbolKind::Kernel => KERNEL,
                SymbolKind::Function => FUNCTION,
                SymbolKind::Variable => VARIABLE,
                SymbolKind::Descriptor => return None,
            };
            Some((name_hash(symbol.name) as u32, symbol.name, bits))
        }));
        names.sort_unstable();
        names.dedup_by(|(hash, name, bits), kept| {
            let is_repeat = (*hash, *name) == (kept.0, kept.1);
            if is_repeat {
                kept.2 |= *bits;
            }
            is_repeat
        });

        let records_start = HEADER_BYTES + SLOT_BYTES * names.len();
        let len = records_start + names.iter().map(|(_, name, _)| 1 + name.len()).sum::<usize>();
        u32::try_from(len).ok()?;
        let kernel_count = names.iter().filter(|(.., bits)| bits & KERNEL != 0).count();
        let kernels = symbols.iter().filter(|symbol| symbol.kind == SymbolKind::Kernel);

        let mut bytes = Vec::new();
        bytes.try_reserve_exact(len).ok()?;
        bytes.extend((names.len() as u32).to_le_bytes());
        bytes.extend((kernel_count as u32).to_le_bytes());
        bytes.extend(kernels.map(|kernel| kernel.size).min().unwrap_or(0).to_le_bytes());
        let mut end = records_start;
        for (hash, name, _) in &names {
            end += 1 + name.len();
            bytes.extend(hash.to_le_bytes());
            bytes.extend((end as u32).to_le_bytes());
        }
        for (_, name, bits) in names {
            bytes.push(bits);
            bytes.extend_from_slice(name);
        }
        Some(Self(bytes.into()))
    }

    /// Checks only that the parts add up. Every later read is bounds-checked.
    pub(crate) fn from_bytes(bytes: Vec<u8>) -> Option<Self> {
        let index = Self(bytes.into());
        let adds_up = index.records_end(index.len())? == index.0.len() && index.kernel_count() <= index.len();
        adds_up.then_some(index)
    }

    /// The buffer. Its length is the memory that the index takes.
    pub fn as_bytes(&self) -> &[u8] {
        &self.0
    }

    /// All false for a name that is absent.
    #[inline]
    pub fn get(&self, name: &[u8]) -> Kinds {
        self.find(name).unwrap_or_default()
    }

    /// In no useful order.
    pub fn iter(&self) -> impl Iterator<Item = (&[u8], Kinds)> {
        (0..self.len()).map_while(|slot| self.record(slot))
    }

    pub fn kernel_count(&self) -> usize {
        self.word(4).unwrap_or(0) as usize
    }

    /// The size of the shortest kernel's machine code, as its symbol gives it.
    pub fn smallest_kernel(&self) -> Option<u64> {
        let size = u64::from_le_bytes(*self.0.get(8..)?.first_chunk()?);
        (self.kernel_count() > 0).then_some(size)
    }

    #[inline]
    fn find(&self, name: &[u8]) -> Option<Kinds> {
        let hash = name_hash(name) as u32;
        let (mut low, mut high) = (0, self.len());
        while low < high {
            let slot = low.midpoint(high);
            let mut order = self.word(HEADER_BYTES + SLOT_BYTES * slot)?.cmp(&hash);
            if order == Ordering::Equal {
                let (found, kinds) = self.record(slot)?;
                order = found.cmp(name);
                if order == Ordering::Equal {
                    return Some(kinds);
                }
            }
            (low, high) = if order == Ordering::Less { (slot + 1, high) } else { (low, slot) };
        }
        None
    }

    #[inline]
    fn word(&self, at: usize) -> Option<u32> {
        Some(u32::from_le_bytes(*self.0.get(at..)?.first_chunk()?))
    }

    #[inline]
    fn len(&self) -> usize {
        self.word(0).unwrap_or(0) as usize
    }

    /// Where the first `count` records end.
    #[inline]
    fn records_end(&self, count: usize) -> Option<usize> {
        match count {
            0 => Some(HEADER_BYTES + SLOT_BYTES * self.len()),
            _ => Some(self.word(HEADER_BYTES + SLOT_BYTES * count - 4)? as usize),
        }
    }

    #[inline]
    fn record(&self, slot: usize) -> Option<(&[u8], Kinds)> {
        let (&bits, name) =
            self.0.get(self.records_end(slot)?..self.records_end(slot + 1)?)?.split_first()?;
        Some((name, Kinds::from_bits(bits)))
    }
}
