//! Why an image cannot be opened.

use std::fmt;

use crate::damage::{Damage, Flaw};
use crate::format::Opaque;
use crate::limits;

/// Only a damaged image is a danger to the runtime.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unreadable {
    Damaged(Damage),
    PastLimit(Limit),
    Unsupported(Unsupported),
    OutOfMemory,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Limit {
    ImageBytes,
    DecompressedBytes,
    CompressionRatio,
    /// The history that a zstd stream asks the decoder to keep.
    Window,
    Entries(Opaque),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unsupported {
    Format(Opaque),
    /// The compressed data is corrupt, or is not one stream that ends with the bundle.
    BadStream,
    NoBundleInside,
}

impl From<Opaque> for Unreadable {
    fn from(why: Opaque) -> Self {
        match why {
            Opaque::ForeignElf => Self::Damaged(Flaw::NotElf.into()),
            _ if why.is_past_limit() => Self::PastLimit(Limit::Entries(why)),
            _ => Self::Unsupported(Unsupported::Format(why)),
        }
    }
}

impl fmt::Display for Unreadable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Damaged(damage) => damage.fmt(f),
            Self::PastLimit(Limit::Entries(why)) | Self::Unsupported(Unsupported::Format(why)) => why.fmt(f),
            Self::PastLimit(Limit::ImageBytes) => write!(f, "it is over {} GiB", limits::IMAGE_BYTES >> 30),
            Self::PastLimit(Limit::DecompressedBytes) => {
                write!(f, "it decompresses to over {} GiB", limits::DECOMPRESSED_BYTES >> 30)
            }
            Self::PastLimit(Limit::CompressionRatio) => {
                write!(f, "it decompresses to over {} times its size", limits::COMPRESSION_RATIO)
            }
            Self::PastLimit(Limit::Window) => f.write_str("its zstd window is over 128 MiB"),
            Self::Unsupported(Unsupported::BadStream) => {
                f.write_str("its compressed data is corrupt or does not match its header")
            }
            Self::Unsupported(Unsupported::NoBundleInside) => {
                f.write_str("it does not decompress to a bundle")
            }
            Self::OutOfMemory => f.write_str("there is not enough memory to decompress it"),
        }
    }
}

impl std::error::Error for Unreadable {}
