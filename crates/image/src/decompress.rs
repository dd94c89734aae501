//! Decompression: a bundle's header as a stream, so that most decompression bombs end at their first bytes, and then the
//! bundle straight into its buffer, which needs no window and no copy.

use miniz_oxide::inflate::stream::{self as zlib, InflateState};
use miniz_oxide::{DataFormat, MZFlush, MZStatus};
use zstd::zstd_safe::zstd_sys::ZSTD_ErrorCode;
use zstd::zstd_safe::{DCtx, DParameter, ErrorCode, InBuffer, OutBuffer};

use crate::buffer::Buffer;
use crate::damage::Flaw;
use crate::extent::extent;
use crate::format::{Compression, Container, Extent};
use crate::unreadable::{Limit, Unreadable, Unsupported};
use crate::{compressed, limits};

/// The most of a header that is read at once, so that memory follows the data and not its claims.
const STEP: u64 = 1 << 20;
/// Alignment may leave some bytes after a bundle's last entry.
const MAX_PADDING: u64 = 1 << 20;
const BAD_STREAM: Unreadable = Unreadable::Unsupported(Unsupported::BadStream);

/// The plain bundle inside `image`. As in the runtime, `claimed` is only an upper bound on its size.
pub(crate) fn bundle(image: &[u8], claimed: u64) -> Result<Buffer, Unreadable> {
    let mut buffer = room_for(image, claimed)?;
    let output = &mut buffer[..];
    let written = match compressed::stream(image).ok_or(BAD_STREAM)? {
        (Compression::Zstd, input) => zstd_context()?.decompress(output, input).map_err(zstd_error)?,
        (Compression::Zlib, input) => {
            miniz_oxide::inflate::decompress_slice_iter_to_slice(output, [input].into_iter(), true, false)
                .map_err(|_| BAD_STREAM)?
        }
    };
    buffer.truncate(written);
    Ok(buffer)
}

/// As [`bundle`], but it stops soon after `needed` bytes.
pub(crate) fn start_of_bundle(image: &[u8], claimed: u64, needed: usize) -> Result<Buffer, Unreadable> {
    /// The decoder takes all the input that it is given.
    const INPUT_STEP: usize = 16 << 10;
    let mut buffer = room_for(image, claimed)?;
    match compressed::stream(image).ok_or(BAD_STREAM)? {
        (Compression::Zstd, input) => {
            let (mut context, mut output) = (zstd_context()?, OutBuffer::around(&mut buffer[..]));
            // The output then serves as the window, which Clang makes as large as the bundle.
            context.set_parameter(DParameter::StableOutBuffer(true)).map_err(zstd_error)?;
            let mut position = 0;
            while output.pos() < needed {
                let rest = input.get(position..input.len().min(position + INPUT_STEP));
                let mut step = InBuffer::around(rest.filter(|rest| !rest.is_empty()).ok_or(BAD_STREAM)?);
                context.decompress_stream(&mut output, &mut step).map_err(zstd_error)?;
                position += step.pos();
            }
        }
        (Compression::Zlib, _) => {
            Stream::new(image)?.read_exact(buffer.get_mut(..needed).ok_or(BAD_STREAM)?)?
        }
    }
    Ok(buffer)
}

fn room_for(image: &[u8], claimed: u64) -> Result<Buffer, Unreadable> {
    let (_, len) = header_within_limits(image, claimed)?;
    Buffer::sparse(claimed.min(len.saturating_add(MAX_PADDING)) as usize).map_err(|_| Unreadable::OutOfMemory)
}

/// As [`header`], but it refuses a bundle that is too large to decompress.
pub(crate) fn header_within_limits(image: &[u8], claimed: u64) -> Result<(Vec<u8>, u64), Unreadable> {
    if claimed > limits::DECOMPRESSED_BYTES {
        return Err(Unreadable::PastLimit(Limit::DecompressedBytes));
    }
    let (header, len) = header(image)?;
    check_ratio(image, len.min(claimed))?;
    Ok((header, len))
}

/// The header of the bundle inside `image`, and the length that it gives the bundle.
pub(crate) fn header(image: &[u8]) -> Result<(Vec<u8>, u64), Unreadable> {
    let mut stream = Stream::new(image)?;
    let mut header = Vec::new();
    loop {
        let needs = match extent(&header) {
            Extent::Exact { container: Container::Bundle, len } => return Ok((header, len)),
            Extent::AtLeast(needs) => needs,
            Extent::Opaque(why) if why.is_past_limit() => return Err(why.into()),
            _ => return Err(Unreadable::Unsupported(Unsupported::NoBundleInside)),
        };
        check_ratio(image, needs)?;
        while (header.len() as u64) < needs {
            let has = header.len();
            let step = STEP.min(needs - has as u64) as usize;
            header.try_reserve(step).map_err(|_| Unreadable::OutOfMemory)?;
            header.resize(has + step, 0);
            let read = stream.read(&mut header[has..])?;
            header.truncate(has + read);
            if read == 0 {
                return Err(Unreadable::Damaged(Flaw::Truncated { needs, has: has as u64 }.into()));
            }
        }
    }
}

fn check_ratio(image: &[u8], decompressed: u64) -> Result<(), Unreadable> {
    let most = limits::ANY_RATIO_BYTES.max(image.len() as u64 * limits::COMPRESSION_RATIO);
    let is_within = decompressed <= most.min(limits::DECOMPRESSED_BYTES);
    if is_within { Ok(()) } else { Err(Unreadable::PastLimit(Limit::CompressionRatio)) }
}

fn zstd_context() -> Result<DCtx<'static>, Unreadable> {
    DCtx::try_create().ok_or(Unreadable::OutOfMemory)
}

fn zstd_error(code: ErrorCode) -> Unreadable {
    const WINDOW: usize = ZSTD_ErrorCode::ZSTD_error_frameParameter_windowTooLarge as usize;
    const MEMORY: usize = ZSTD_ErrorCode::ZSTD_error_memory_allocation as usize;
    match code.wrapping_neg() {
        WINDOW => Unreadable::PastLimit(Limit::Window),
        MEMORY => Unreadable::OutOfMemory,
        _ => BAD_STREAM,
    }
}

enum Stream<'a> {
    Zlib(Box<InflateState>, &'a [u8]),
    Zstd(DCtx<'static>, InBuffer<'a>),
    Ended,
}

impl<'a> Stream<'a> {
    fn new(image: &'a [u8]) -> Result<Self, Unreadable> {
        Ok(match compressed::stream(image).ok_or(BAD_STREAM)? {
            (Compression::Zlib, input) => Self::Zlib(InflateState::new_boxed(DataFormat::Zlib), input),
            (Compression::Zstd, input) => Self::Zstd(zstd_context()?, InBuffer::around(input)),
        })
    }

    fn read_exact(&mut self, mut output: &mut [u8]) -> Result<(), Unreadable> {
        while !output.is_empty() {
            match self.read(output)? {
                0 => return Err(BAD_STREAM),
                read => output = &mut output[read..],
            }
        }
        Ok(())
    }

    /// Gives 0 only at the proper end of the stream.
    fn read(&mut self, output: &mut [u8]) -> Result<usize, Unreadable> {
        let (written, has_ended) = match self {
            Self::Ended => (0, true),
            Self::Zlib(state, input) => {
                let step = zlib::inflate(state, input, output, MZFlush::None);
                *input = input.get(step.bytes_consumed..).unwrap_or_default();
                (step.bytes_written, step.status.map_err(|_| BAD_STREAM)? == MZStatus::StreamEnd)
            }
            Self::Zstd(context, input) => {
                let mut output = OutBuffer::around(output);
                let pending = context.decompress_stream(&mut output, input).map_err(zstd_error)?;
                (output.pos(), pending == 0)
            }
        };
        if has_ended {
            *self = Self::Ended;
        }
        if has_ended || written > 0 { Ok(written) } else { Err(BAD_STREAM) }
    }
}
