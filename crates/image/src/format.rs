//! The formats of images, and what their headers say of their length.

use std::fmt;

use crate::limits;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Compression {
    Zlib,
    Zstd,
}

impl fmt::Display for Compression {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Zlib => "zlib",
            Self::Zstd => "zstd",
        })
    }
}

/// The outermost format of an image.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Container {
    Elf,
    Bundle,
    Compressed { version: u16, method: Compression, decompressed: u64 },
}

/// What the first bytes of an image say of its length.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Extent {
    /// All headers were read. `len` is their claim: it may exceed both the prefix and the limit.
    Exact { container: Container, len: u64 },
    /// Ask again with this many bytes, which is more than the prefix had. Absurd claims saturate.
    AtLeast(u64),
    /// The image cannot be sized.
    Opaque(Opaque),
}

/// Why an image cannot be sized.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Opaque {
    UnknownFormat,
    /// The first compressed format did not record its length.
    CompressedV1,
    /// A version or method of compression that is not known here.
    UnknownCompression,
    /// ELF, but not 64-bit little-endian. [`check`](crate::check) refuses it.
    ForeignElf,
    /// The runtime would compute a length other than that of the ELF's contents.
    DisagreeingExtents,
    TooManyEntries,
    /// Many bundle entries refer to the same bytes.
    OverlappingEntries,
}

impl Opaque {
    /// Whether the format is understood, but the image is too costly to examine.
    pub fn is_past_limit(self) -> bool {
        matches!(self, Self::TooManyEntries | Self::OverlappingEntries)
    }
}

impl Extent {
    /// `Opaque`, once `prefix` has the `claimed` bytes. Until then the image may be truncated, so it asks for
    /// them.
    pub(crate) fn opaque_within(prefix: &[u8], claimed: u64, why: Opaque) -> Self {
        if claimed > prefix.len() as u64 { Self::AtLeast(claimed) } else { Self::Opaque(why) }
    }
}

impl fmt::Display for Container {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Elf => f.write_str("ELF code object"),
            Self::Bundle => f.write_str("offload bundle"),
            Self::Compressed { version, method, .. } => write!(f, "compressed bundle (v{version}, {method})"),
        }
    }
}

impl fmt::Display for Opaque {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::UnknownFormat => "it is neither an ELF code object nor an offload bundle",
            Self::CompressedV1 => "it is a compressed bundle of version 1, which does not record its size",
            Self::UnknownCompression => "it is a compressed bundle of an unknown version or method",
            Self::ForeignElf => "it is not a 64-bit little-endian ELF file",
            Self::DisagreeingExtents => "its ELF headers disagree on where it ends",
            Self::TooManyEntries => return write!(f, "it has more than {} entries", limits::BUNDLE_ENTRIES),
            Self::OverlappingEntries => "its entries overlap many times over",
        })
    }
}
