//! Compressed bundles (`CCOB`): a header, then one zlib or zstd stream that holds a plain bundle.

use std::fmt;
use std::hint::black_box;
use std::io::{self, Read};

use miniz_oxide::inflate::stream::{self, InflateState};
use miniz_oxide::{DataFormat, MZFlush, MZStatus};
use ruzstd::decoding::errors::FrameDecoderError;
use ruzstd::decoding::{DEFAULT_MAX_WINDOW_SIZE, StreamingDecoder};

use crate::damage::Flaw;
use crate::{Container, Extent, Limit, Opaque, Unreadable, Unsupported, limits};

pub(crate) const MAGIC: &[u8] = b"CCOB";
/// The most that is inflated at once, so that memory follows the data and not the headers' claims.
const STEP: u64 = 1 << 20;
/// Alignment may leave some bytes after a bundle's last entry.
const MAX_PADDING: u64 = 1 << 20;
const BAD_STREAM: Unreadable = Unreadable::Unsupported(Unsupported::BadStream);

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

/// Magic, version and method take 8 bytes; then come the total size, the inflated size and a hash.
fn header_bytes(version: u16) -> usize {
    if version == 2 { 24 } else { 32 }
}

pub(crate) fn extent(prefix: &[u8]) -> Extent {
    let Some(&[.., v0, v1, m0, m1]) = prefix.first_chunk::<8>() else { return Extent::AtLeast(8) };
    let version = u16::from_le_bytes([v0, v1]);
    let method = match (version, u16::from_le_bytes([m0, m1])) {
        (1, _) => return Extent::Opaque(Opaque::CompressedV1),
        (2 | 3, 0) => Compression::Zlib,
        (2 | 3, 1) => Compression::Zstd,
        _ => return Extent::Opaque(Opaque::UnknownCompression),
    };
    let header = header_bytes(version);
    let Some(sizes) = prefix.get(8..header - 8) else { return Extent::AtLeast(header as u64) };
    let number = |bytes: &[u8]| bytes.iter().rfold(0, |value, &byte| value << 8 | u64::from(byte));
    let (total, inflated) = sizes.split_at(sizes.len() / 2);
    Extent::Exact {
        container: Container::Compressed { version, method, inflated: number(inflated) },
        len: number(total).max(header as u64),
    }
}

/// The plain bundle inside `image`. As in the runtime, `claimed` is only an upper bound on its size.
pub(crate) fn inflate(
    image: &[u8],
    version: u16,
    method: Compression,
    claimed: u64,
) -> Result<Vec<u8>, Unreadable> {
    if claimed > limits::INFLATED_BYTES {
        return Err(Unreadable::PastLimit(Limit::InflatedBytes));
    }
    let mut input = image.get(header_bytes(version)..).unwrap_or_default();
    let plausible = limits::ANY_RATIO_BYTES.max(image.len() as u64 * limits::INFLATION_RATIO);
    match method {
        Compression::Zlib => read_bundle(
            &mut Zlib { input, state: InflateState::new_boxed(DataFormat::Zlib) },
            claimed,
            plausible,
        ),
        Compression::Zstd => {
            let window = zstd_window(input);
            if window > DEFAULT_MAX_WINDOW_SIZE {
                return Err(Unreadable::PastLimit(Limit::Window));
            }
            // The decoder cannot report that its buffer failed to double, so see that there is room first.
            let mut trial = Vec::new();
            reserve(&mut trial, 3 * (window + STEP))?;
            drop(black_box(trial));
            let mut decoder = StreamingDecoder::new(&mut input).map_err(|_| BAD_STREAM)?;
            let bundle = read_bundle(&mut decoder, claimed, plausible)?;
            if decoder.get_ref().is_empty() { Ok(bundle) } else { Err(BAD_STREAM) }
        }
    }
}

/// The history that a zstd frame needs, which the decoder tells only when it is over the maximum.
fn zstd_window(frame: &[u8]) -> u64 {
    match StreamingDecoder::new_with_max_window_size(frame, 0) {
        Err(FrameDecoderError::WindowSizeTooBig { requested, .. }) => requested,
        _ => 0,
    }
}

/// Inflates no more than the bundle's own header asks for, so most bombs end at their first bytes.
fn read_bundle(stream: &mut dyn Read, claimed: u64, plausible: u64) -> Result<Vec<u8>, Unreadable> {
    let mut bundle = Vec::new();
    loop {
        let has = bundle.len() as u64;
        let needs = match crate::extent(&bundle) {
            Extent::Exact { container: Container::Bundle, len } if len <= has => break,
            Extent::Exact { container: Container::Bundle, len } | Extent::AtLeast(len) => len,
            Extent::Opaque(why) if why.is_past_limit() => return Err(why.into()),
            _ => return Err(Unreadable::Unsupported(Unsupported::NoBundleInside)),
        };
        // One byte past the claim tells a wrong claim, which the runtime survives, from a cut-off bundle.
        let wanted = needs.min(claimed + 1);
        if wanted > plausible {
            return Err(Unreadable::PastLimit(Limit::InflationRatio));
        }
        while (bundle.len() as u64) < wanted {
            let has = bundle.len() as u64;
            let step = STEP.min(wanted - has);
            reserve(&mut bundle, step)?;
            if stream.take(step).read_to_end(&mut bundle).map_err(|_| BAD_STREAM)? == 0 {
                return Err(Unreadable::Damaged(Flaw::Truncated { needs, has }.into()));
            }
        }
        if wanted > claimed {
            return Err(BAD_STREAM);
        }
    }
    let allowed = MAX_PADDING.min(claimed - bundle.len() as u64);
    match io::copy(&mut stream.take(allowed + 1), &mut io::sink()) {
        Ok(padding) if padding <= allowed => Ok(bundle),
        _ => Err(BAD_STREAM),
    }
}

fn reserve(buffer: &mut Vec<u8>, more: u64) -> Result<(), Unreadable> {
    buffer.try_reserve(more as usize).map_err(|_| Unreadable::OutOfMemory)
}

struct Zlib<'a> {
    input: &'a [u8],
    state: Box<InflateState>,
}

impl Read for Zlib<'_> {
    fn read(&mut self, output: &mut [u8]) -> io::Result<usize> {
        let step = stream::inflate(&mut self.state, self.input, output, MZFlush::None);
        self.input = &self.input[step.bytes_consumed..];
        match step.status {
            Ok(status) if status == MZStatus::StreamEnd || step.bytes_written > 0 => Ok(step.bytes_written),
            _ => Err(io::ErrorKind::InvalidData.into()),
        }
    }
}
