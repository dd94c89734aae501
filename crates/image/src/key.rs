//! The identity of an image's content.

use std::fmt;

/// From here up the hash is most of a repeat load. `twox-hash` gives the same one with AVX2 where the processor
/// has it, which `xxhash-rust` can only do in a build that needs AVX2.
const WORTH_WIDE_VECTORS: usize = 2 << 20;

/// Equal for equal bytes, wherever they came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ContentKey {
    /// XXH3-128 with no seed.
    pub hash: u128,
    pub len: u64,
}

impl ContentKey {
    pub fn of(bytes: &[u8]) -> Self {
        let hash = if bytes.len() < WORTH_WIDE_VECTORS {
            xxhash_rust::xxh3::xxh3_128(bytes)
        } else {
            twox_hash::XxHash3_128::oneshot(bytes)
        };
        Self { hash, len: bytes.len() as u64 }
    }
}

/// 32 hex digits, as `xxh128sum` prints them.
impl fmt::Display for ContentKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:032x}", self.hash)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_large_image_has_the_same_hash_at_any_length_and_alignment() {
        let bytes: Vec<u8> = (0..WORTH_WIDE_VECTORS + 2048).map(|at| (at % 251) as u8).collect();
        for (start, extra) in [(0, 0), (1, 1), (7, 63), (32, 64), (33, 1023), (0, 1025)] {
            let image = &bytes[start..][..WORTH_WIDE_VECTORS + extra];
            assert_eq!(ContentKey::of(image).hash, xxhash_rust::xxh3::xxh3_128(image));
        }
    }
}
