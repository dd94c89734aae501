//! Making a module's [`Code`]: refusing what would crash the runtime, and reading what the rest needs for its loads.

use std::hint::black_box;
use std::sync::Arc;

use hipshim_image::{Analysis, Buffer, Container, Image, Limit, Unreadable, is_compressed, limits};
use hipshim_settings::Lazy;
use once_cell::race::OnceBox;

use super::cache::{CacheEntry, DiskCache};
use super::explain;
use super::image_ref::{Form, ImageRef};
use super::policy::{self, Loading};
use super::sharing::Unshared;
use super::slices::Slices;
use super::stored::{Code, Sliced, Storage};
use super::used_kernels::UsedKernels;
use crate::diag::{self, Cause, Origin};
use crate::hip::Device;
use crate::os::{Memo, catch_panic};
use crate::runtime::{DeviceCaps, Quirk};

/// What the settings, or a rotation, ask of an image.
#[derive(Clone, Copy)]
pub struct Needs {
    pub lazy: Lazy,
    /// Its symbols and its state must be known from the start, whatever that costs.
    pub analysis: bool,
}

impl Needs {
    fn is_analysed(self) -> bool {
        self.analysis || self.lazy != Lazy::Off
    }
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
    let needs = Needs { lazy: policy::by_header(image, caps, needs.lazy), ..needs };
    let cache = matches!(needs.lazy, Lazy::Auto | Lazy::Kernels).then_some(&slices.cache);
    let make = || new_code(&image.copied(), origin, (device, caps), needs, cache).map(Arc::new);
    match cache.and_then(|_| image.key().zip(caps.target.as_ref())) {
        Some(key) => slices.shared(key, make),
        None => make(),
    }
}

/// `cache` is there if the image may be sliced.
fn new_code(
    image: &ImageRef,
    origin: &Origin,
    (device, caps): (Device, &'static DeviceCaps),
    needs: Needs,
    cache: Option<&Arc<DiskCache>>,
) -> Result<Code, Cause> {
    let _ = catch_panic(|| diag::dump(image.bytes(), image.key()));
    let mut code = Code::of_module(image, caps.target.as_ref());
    let cache = cache.zip(code.key().zip(code.target()));
    let CacheEntry { analysis: cached, set } = cache.map(|(cache, key)| cache.get(key)).unwrap_or_default();
    let is_cached = cached.is_some();
    let examine = || match cached {
        // A later runtime may have cached a bundle that this one aborts on.
        Some(analysis) if !caps.has(Quirk::AbortsOnForeignBundle) => Ok(Some(analysis)),
        _ => examine(image, (device, caps), needs.is_analysed(), cache.map(|_| &code)),
    };
    let outcome = catch_panic(examine).unwrap_or(Ok(None));
    if !matches!(&outcome, Ok(Some(analysis)) if policy::is_sure_to_load(analysis, caps)) {
        // It is for the runtime to say what is wrong with the program's own bytes.
        code.unpacked = Memo::default();
    }
    match outcome {
        Ok(None) => {}
        Ok(Some(analysis)) => {
            code.loading = policy::by_analysis(&analysis, caps, needs.lazy);
            analysis.size.inspect(|size| _ = code.device_bytes.set(Box::new(size.on_device.into())));
            code.symbols = OnceBox::with_value(Box::new(Ok(Some(analysis.symbols.clone()))));
            code.sharing = OnceBox::with_value(Box::new(analysis.sharing.map_err(Unshared::HasState)));
            if let (Loading::Sliced(budget), Some((cache, key))) = (code.loading, cache) {
                if !is_cached {
                    cache.update(key, |it| {
                        it.analysis.is_none().then(|| CacheEntry { analysis: Some(analysis.clone()), ..it })
                    });
                }
                if let Some(entry) = hipshim_image::trim(image.bytes(), key.1) {
                    code.bytes = Storage::Owned(Arc::new(entry));
                }
                let entry = CacheEntry { analysis: Some(analysis), set };
                let used = UsedKernels::new(cache, key, entry, budget.most_set_bytes);
                code.sliced = Some(Box::new(Sliced { slicer: Memo::default(), used }));
            }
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
    if needs.is_analysed() {
        code.sharing().ok();
    }
    Ok(code)
}

/// A bundle that is truncated only within entries for other GPUs loads, so it gets zeros for the rest.
pub fn completed(image: &ImageRef, caps: &DeviceCaps) -> Option<ImageRef<'static>> {
    let &Form::Truncated { needs: needs @ ..=limits::IMAGE_BYTES } = image.form() else { return None };
    let image = image.copied();
    let is_bundle = image.bytes().starts_with(b"__CLANG_OFFLOAD_BUNDLE__");
    let has_own_code = is_bundle && hipshim_image::check(image.bytes(), Some(caps.target.as_ref()?)).is_ok();
    has_own_code.then(|| Some(ImageRef::owning(Buffer::copy_of(image.bytes(), needs as usize)?).copied()))?
}

/// Checks the image, and analyses it if that is wanted and possible. `keeper` keeps what it decompresses to.
fn examine(
    image: &ImageRef,
    (device, caps): (Device, &DeviceCaps),
    is_analysed: bool,
    keeper: Option<&Code>,
) -> Result<Option<Analysis>, Stop> {
    let (bytes, target) = (image.bytes(), caps.target.as_ref());
    let check =
        |bytes| hipshim_image::check(bytes, target).map_err(|it| Stop::Unreadable(Unreadable::Damaged(it)));
    check_header(image, caps)?;
    check(bytes)?;
    let is_compressed = matches!(image.form(), Form::Known(Container::Compressed { .. }));
    if !is_analysed && is_compressed {
        return Ok(None);
    }
    let unpacked = keeper.filter(|_| is_compressed).and_then(|code| code.unpacked(caps));
    unpacked.map_or(Ok(()), |unpacked| check(unpacked))?;
    let opened =
        Image::open(unpacked.map_or(bytes, |unpacked| unpacked), target).map_err(Stop::Unreadable)?;
    if let Some(target) = target.filter(|_| caps.aborts_on(&opened)) {
        return Err(Stop::Refuse(explain::no_code_in(&opened, device, target, true)));
    }
    let is_left_to_the_runtime = is_compressed && keeper.is_some() && unpacked.is_none();
    Ok((is_analysed && !is_left_to_the_runtime).then(|| opened.analyse(target)).flatten())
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
        return refuse(Cause::MistakenForElf { is_compressed: is_compressed(head), runtime: caps.version });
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
