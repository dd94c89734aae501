//! The identity of an image's content.

use std::fmt;

/// Equal for equal bytes, wherever they came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ContentKey {
    /// XXH3-128 with no seed.
    pub hash: u128,
    pub len: u64,
}

impl ContentKey {
    pub fn of(bytes: &[u8]) -> Self {
        Self { hash: xxhash_rust::xxh3::xxh3_128(bytes), len: bytes.len() as u64 }
    }
}

/// 32 hex digits, as `xxh128sum` prints them.
impl fmt::Display for ContentKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:032x}", self.hash)
    }
}
