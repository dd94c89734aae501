//! Making a module's [`Code`]: refusing what would crash the runtime, and deciding when and how the rest is loaded.

use std::hint::black_box;
use std::sync::Arc;

use hipshim_image::{Analysis, Buffer, Container, Image, Limit, Unreadable, limits};
use hipshim_settings::Lazy;
use once_cell::race::OnceBox;

use super::explain;
use super::image_ref::{Form, ImageRef};
use super::sharing::Unshared;
use super::slices::Slices;
use super::stored::{Code, Loading};
use crate::diag::{self, Cause, Origin};
use crate::hip::Device;
use crate::os::catch_panic;
use crate::runtime::{DeviceCaps, Quirk};

/// Below this, a whole module loads about as quickly as a few slices.
const SLICE_FROM_BYTES: u64 = 256 << 10;
/// A module is loaded whole once this share of its kernels has been sliced, which bounds what slices can add
/// to a program that wants them all.
const KERNELS_PER_SLICE: usize = 12;

/// What the settings, or a rotation, ask of an image.
#[derive(Clone, Copy)]
pub struct Needs {
    pub lazy: Lazy,
    /// Its symbols and its state must be known from the start, whatever that costs.
    pub analysis: bool,
}

/// Why an examination ended early.
enum Stop {
    Refuse(Cause),
    Unreadable(Unreadable),
}

/// The code of an image that is to be loaded on `device`, or why the runtime must not see it.
pub fn prepare(
    image: &ImageRef,
    origin: &Origin,
    (device, caps): (Device, &'static DeviceCaps),
    needs: Needs,
    slices: &Slices,
) -> Result<Arc<Code>, Cause> {
    let image = image.copied();
    let _ = catch_panic(|| diag::dump(image.bytes(), image.key()));
    let mut code = Code::of_module(&image, caps.target.as_ref());
    let wish = wanted_loading(&image, caps, needs.lazy);
    let is_analysed = needs.analysis || needs.lazy != Lazy::Off;
    let slices = Some(slices).filter(|_| wish == Lazy::Kernels);
    match catch_panic(|| examine(&image, (device, caps), is_analysed, slices)).unwrap_or(Ok(None)) {
        Ok(None) => {}
        Ok(Some(Analysis { symbols, sharing, lazy_version })) => {
            if wish != Lazy::Off && lazy_version.is_some_and(|it| it <= caps.newest_code_object_version()) {
                let most_slices =
                    if wish == Lazy::Kernels { symbols.kernel_count() / KERNELS_PER_SLICE } else { 0 };
                code.loading = Loading::Lazy { most_slices };
            }
            code.symbols = OnceBox::with_value(Box::new(Ok(Some(symbols))));
            code.sharing = OnceBox::with_value(Box::new(sharing.map_err(Unshared::HasState)));
        }
        Err(Stop::Refuse(cause)) => return Err(cause),
        Err(Stop::Unreadable(Unreadable::Damaged(damage))) => {
            return Err(Cause::Damaged { damage, is_size_known: image.stated_size.is_some() });
        }
        Err(Stop::Unreadable(why)) => {
            if Unshared::from(why) == Unshared::PastLimit {
                diag::log_line!(PastLimit, "{origin} is neither examined nor shared, as {why}");
            }
            code.sharing = OnceBox::with_value(Box::new(Err(why.into())));
        }
    }
    if is_analysed {
        code.sharing().ok();
    }
    Ok(Arc::new(code))
}

/// What `HIPSHIM_LAZY` comes to for this image, by its header. This alone decides whether it is sliced, unless its
/// analysis then shows that its load might fail or have an effect.
fn wanted_loading(image: &ImageRef, caps: &DeviceCaps, setting: Lazy) -> Lazy {
    match *image.form() {
        Form::Known(container) if caps.can_load_lazily(container) => match setting {
            Lazy::Kernels if image.decompressed_size() < SLICE_FROM_BYTES => Lazy::On,
            setting => setting,
        },
        _ => Lazy::Off,
    }
}

/// A bundle that is truncated only within entries for other GPUs loads, so it gets zeros for the rest.
pub fn completed(image: &ImageRef, caps: &DeviceCaps) -> Option<ImageRef<'static>> {
    let &Form::Truncated { needs: needs @ ..=limits::IMAGE_BYTES } = image.form() else { return None };
    let image = image.copied();
    let is_bundle = image.bytes().starts_with(b"__CLANG_OFFLOAD_BUNDLE__");
    let has_own_code = is_bundle && hipshim_image::check(image.bytes(), Some(caps.target.as_ref()?)).is_ok();
    has_own_code.then(|| Some(ImageRef::owning(Buffer::copy_of(image.bytes(), needs as usize)?).copied()))?
}

/// Checks the image, and analyses it if that is wanted and possible. `slices` is there if it is to be sliced.
fn examine(
    image: &ImageRef,
    (device, caps): (Device, &DeviceCaps),
    is_analysed: bool,
    slices: Option<&Slices>,
) -> Result<Option<Analysis>, Stop> {
    let (bytes, target) = (image.bytes(), caps.target.as_ref());
    check_header(image, caps)?;
    let cache = slices.zip(image.key()).zip(target);
    let cached = cache.and_then(|((slices, key), target)| slices.cached_analysis(key, target));
    // A later runtime may have cached a bundle that this one aborts on.
    if cached.is_some() && !caps.has(Quirk::AbortsOnForeignBundle) {
        return Ok(cached);
    }
    hipshim_image::check(bytes, target).map_err(|damage| Stop::Unreadable(Unreadable::Damaged(damage)))?;
    if !is_analysed && matches!(image.form(), Form::Known(Container::Compressed { .. })) {
        return Ok(None);
    }
    let opened = Image::open(bytes, target).map_err(Stop::Unreadable)?;
    if let Some(target) = target.filter(|_| caps.aborts_on(&opened)) {
        return Err(Stop::Refuse(explain::no_code_in(&opened, device, target, true)));
    }
    if cached.is_some() || !is_analysed {
        return Ok(cached);
    }
    let analysis = opened.analyse(target);
    if let Some((((slices, key), target), analysis)) = cache.zip(analysis.as_ref()) {
        slices.add(key, target, analysis, opened);
    }
    Ok(analysis)
}

fn check_header(image: &ImageRef, caps: &DeviceCaps) -> Result<(), Stop> {
    let refuse = |cause| Err(Stop::Refuse(cause));
    let head = match image.form() {
        &Form::Truncated { needs } => {
            return refuse(Cause::Truncated { needs, has: image.stated_size });
        }
        Form::Opaque { head, .. } => head,
        Form::Known(_) | Form::TooLarge { .. } => image.bytes(),
    };
    if caps.mistakes_for_elf(head) {
        return refuse(Cause::MistakenForElf {
            is_compressed: head.starts_with(b"CCOB"),
            runtime: caps.version,
        });
    }
    match *image.form() {
        Form::Opaque { is_in_bounds: false, .. } if caps.has(Quirk::TrustsCompressedHeader) => {
            refuse(Cause::BadCompressedHeader("would make HIP read past its end"))
        }
        Form::Known(Container::Compressed { decompressed, .. }) if !can_allocate(decompressed) => {
            refuse(Cause::BadCompressedHeader("claims more bytes than can be allocated"))
        }
        Form::Known(_) => Ok(()),
        Form::Opaque { why, .. } => Err(Stop::Unreadable(why.into())),
        _ => Err(Stop::Unreadable(Unreadable::PastLimit(Limit::ImageBytes))),
    }
}

/// The runtime allocates the size that a compressed bundle claims, and aborts if that fails.
fn can_allocate(bytes: u64) -> bool {
    bytes <= limits::DECOMPRESSED_BYTES
        || black_box(&mut Vec::<u8>::new()).try_reserve_exact(bytes as usize).is_ok()
}
