//! Keeping from the runtime what would crash it, and reading as much of the rest as the settings need.

use std::hint::black_box;

use hipshim_image::{Container, Image, Limit, Unreadable, limits};

use super::slices::{SLICE_FROM_BYTES, Slices};
use crate::code::{self, Examined, Form, ImageRef};
use crate::diag::{self, Message};
use crate::explain;
use crate::failure::LoadCause;
use crate::hip::Device;
use crate::module::{Origin, Unshared};
use crate::os::catch_panic;
use crate::runtime::{DeviceCaps, Quirk};

/// Where an image is going, and what is needed of it.
#[derive(Clone, Copy)]
pub struct LoadOptions {
    pub device: Device,
    pub caps: &'static DeviceCaps,
    /// Its symbols and its state must be known before its bytes are gone, whatever that costs.
    pub analyse: bool,
    pub defer: bool,
    pub slice: bool,
}

/// Why an examination ended early.
enum Stop {
    Refuse(LoadCause),
    Forward(Unreadable),
}

/// What can be said of an image, or why the runtime must not see it.
pub fn validate(
    image: &ImageRef,
    origin: &Origin,
    options: LoadOptions,
    slices: &Slices,
) -> Result<Examined, LoadCause> {
    match catch_panic(|| examine(image, options, slices)).unwrap_or(Ok(Examined::Nothing)) {
        Ok(examined) => Ok(examined),
        Err(Stop::Refuse(cause)) => Err(cause),
        Err(Stop::Forward(Unreadable::Damaged(damage))) => {
            Err(LoadCause::Damaged { damage, is_size_known: image.stated_size().is_some() })
        }
        Err(Stop::Forward(why)) => {
            let unshared = code::why_unshared(why);
            if unshared == Unshared::PastLimit {
                diag::say(&Message::PastLimit { origin: origin.clone(), why: why.to_string() });
            }
            Ok(Examined::Unshareable(unshared))
        }
    }
}

fn examine(image: &ImageRef, options: LoadOptions, slices: &Slices) -> Result<Examined, Stop> {
    let LoadOptions { device, caps, .. } = options;
    let (bytes, target) = (image.bytes(), caps.target.as_ref());
    let container = check_header(image, caps)?;
    // The cache takes only bytes that cannot change.
    let is_cached = options.slice && image.decompressed_size() >= SLICE_FROM_BYTES;
    let cache_key = image.padded_buffer().and(image.key()).zip(target).filter(|_| is_cached);
    let cached = cache_key.and_then(|(key, target)| slices.cached_analysis(key, target));
    // A later runtime may have cached a bundle that this one aborts on.
    let may_abort = caps.has(Quirk::AbortsOnForeignBundle) && container == Container::Bundle;
    let cached = match cached {
        Some(analysis) if !may_abort => return Ok(Examined::Fully(analysis)),
        cached => cached,
    };
    hipshim_image::check(bytes, target).map_err(|damage| Stop::Forward(Unreadable::Damaged(damage)))?;
    if !options.analyse && matches!(container, Container::Compressed { .. }) {
        return Ok(Examined::Nothing);
    }

    let opened = Image::open(bytes, target).map_err(Stop::Forward)?;
    if let Some(target) = target.filter(|to| may_abort && opened.aborts_hip5(to)) {
        return Err(Stop::Refuse(explain::wrong_arch(&opened, device, target, true)));
    }
    if let Some(analysis) = cached {
        return Ok(Examined::Fully(analysis));
    }
    if !options.analyse {
        return Ok(Examined::Nothing);
    }
    let Some(analysis) = opened.analyse(target) else {
        let sharing = opened.sharing(target).map_err(Unshared::HasState);
        return Ok(sharing.err().map_or(Examined::Nothing, Examined::Unshareable));
    };
    if let Some((key, target)) = cache_key {
        slices.add(key, target, &analysis, opened);
    }
    Ok(Examined::Fully(analysis))
}

fn check_header(image: &ImageRef, caps: &DeviceCaps) -> Result<Container, Stop> {
    let refuse = |cause| Err(Stop::Refuse(cause));
    let head = match image.form() {
        &Form::Truncated { needs } => {
            return refuse(LoadCause::Truncated { needs, has: image.stated_size() });
        }
        Form::Opaque { head, .. } => head,
        Form::Known { .. } | Form::TooLarge { .. } => image.bytes(),
    };
    if caps.mistakes_for_elf(head) {
        return refuse(LoadCause::Misleading {
            is_compressed: head.starts_with(b"CCOB"),
            runtime: caps.version,
        });
    }
    match *image.form() {
        Form::Opaque { is_in_bounds: false, .. } if caps.has(Quirk::TrustsCompressedHeader) => {
            refuse(LoadCause::BadCompressedHeader("would make HIP read past its end"))
        }
        Form::Known { container: Container::Compressed { decompressed, .. }, .. }
            if !can_allocate(decompressed) =>
        {
            refuse(LoadCause::BadCompressedHeader("claims more bytes than can be allocated"))
        }
        Form::Known { container, .. } => Ok(container),
        Form::Opaque { why, .. } => Err(Stop::Forward(why.into())),
        _ => Err(Stop::Forward(Unreadable::PastLimit(Limit::ImageBytes))),
    }
}

/// The runtime allocates the size that a compressed bundle claims, and aborts if that fails.
fn can_allocate(bytes: u64) -> bool {
    bytes <= limits::DECOMPRESSED_BYTES
        || black_box(&mut Vec::<u8>::new()).try_reserve_exact(bytes as usize).is_ok()
}

/// Bytes to load in place of a refused image, which get the runtime's own code and last error for such a one.
pub fn stand_in(image: &ImageRef, caps: &DeviceCaps) -> Vec<u8> {
    const JUNK_AT: u64 = 4096;
    let mut bytes = Vec::new();
    let is_bad_entry = |target| {
        let is_plain = !image.bytes().starts_with(b"CCOB");
        is_plain && hipshim_image::check(image.bytes(), Some(target)).is_err_and(|it| it.is_in_bundle_entry())
    };
    if let Some(target) =
        caps.target.as_ref().filter(|to| caps.has(Quirk::TellsBadEntries) && is_bad_entry(to))
    {
        let id = format!("hipv4-amdgcn-amd-amdhsa--{target}");
        bytes.extend(b"__CLANG_OFFLOAD_BUNDLE__");
        bytes.extend([1, JUNK_AT, JUNK_AT, id.len() as u64].map(u64::to_le_bytes).as_flattened());
        bytes.extend(id.bytes());
    }
    bytes.resize(2 * JUNK_AT as usize, b'x');
    bytes
}
