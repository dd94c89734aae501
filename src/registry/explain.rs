//! Why a compiled-in kernel or variable cannot be used, and saying so once for each library.

use hipshim_image::{Container, Extent, Target, Unreadable, bundle_targets, extent};

use super::binary::{Binary, Mode};
use super::device_code;
use super::index;
use super::symbols::{Kind, Symbol};
use crate::diag::compiled_in::{Cause, Unusable};
use crate::diag::{self, Message, recent};
use crate::hip::{Device, Error};
use crate::runtime::{DeviceCaps, Format, Hip};

/// What the runtime answers when it has no usable code for a symbol.
pub(super) const LOAD_ERRORS: [Error; 5] = [
    Error::INVALID_DEVICE_FUNCTION,
    Error::INVALID_IMAGE,
    Error::NO_BINARY_FOR_GPU,
    Error::INVALID_KERNEL_FILE,
    Error::SHARED_OBJECT_INIT_FAILED,
];

/// Why the runtime has no code from `binary` on `device`. It makes no call into HIP.
pub(super) fn cause(binary: &Binary, devices: &[&DeviceCaps], device: Device) -> Cause {
    let caps = devices.get(device as usize).copied().unwrap_or(&DeviceCaps::UNKNOWN);
    let target = caps.target.as_ref();
    match binary.fat.format() {
        Format::Image => {}
        Format::Kpack if binary.mode == Mode::Refused => return Cause::KpackUnsupported(caps.version),
        Format::Kpack => return Cause::KpackLacksCode { device, target: target.cloned() },
        Format::Unknown => return Cause::UnknownWrapper(caps.version),
    }
    if let Some((needs, has)) = device_code::truncation(&binary.fat) {
        return Cause::Truncated { needs, has };
    }
    let container = match binary.fat.read(extent) {
        Extent::Exact { container, .. } => Some(container),
        _ => None,
    };
    if let Some(cause) = wrong_arch(binary, devices, device, container != Some(Container::Elf)) {
        return cause;
    }
    if container.is_some_and(|container| !caps.knows(container)) {
        return Cause::UnknownCompression(caps.version);
    }
    let newest = caps.newest_code_object_version();
    let oldest_version = |image: &hipshim_image::Image| {
        image.candidates_for(target).filter_map(|object| object.version()).min()
    };
    match device_code::open(&binary.fat, target, oldest_version) {
        Some(Ok(Some(version))) if version > newest => {
            Cause::TooNew { version, newest, runtime: caps.version }
        }
        Some(Err(why @ (Unreadable::Damaged(_) | Unreadable::Unsupported(_)))) => Cause::Invalid(why),
        _ => Cause::NotLoaded { device },
    }
}

/// The cause, if `device` has no code. A bundle also fails for a device after one that has none.
pub(super) fn wrong_arch(
    binary: &Binary,
    devices: &[&DeviceCaps],
    device: Device,
    is_bundle: bool,
) -> Option<Cause> {
    let entries = binary.fat.read(bundle_targets).ok()?;
    let entries = entries.into_iter().filter(|entry| entry.is_for_hip && entry.size > 0);
    let targets: Vec<Target> = entries.map(|entry| entry.target).collect::<Option<_>>()?;
    let has_code = |device: &Target| targets.iter().any(|target| target.runs_on(device));
    let known = (0..).zip(devices).filter_map(|(ordinal, caps)| Some((ordinal, caps.target.as_ref()?)));
    let (usable, lacking): (Vec<_>, Vec<_>) = known.partition(|(_, target)| has_code(target));
    let usable = usable.into_iter().map(|(ordinal, _)| ordinal).collect();

    if let Some((_, target)) = lacking.iter().find(|(ordinal, _)| *ordinal == device) {
        return Some(Cause::WrongArch { targets, device, target: (*target).clone(), usable });
    }
    let (other, target) = lacking.first().filter(|_| is_bundle)?;
    Some(Cause::OtherDevice { targets, other: *other, target: (*target).clone(), usable })
}

/// `is_query` is for a call that programs make to learn whether a kernel can run.
pub(super) fn report(hip: &Hip, binary: &Binary, symbol: &Symbol, cause: Cause, is_query: bool) {
    let library = binary.library();
    let message = Message::Unusable(Box::new(Unusable {
        library: library.map(Into::into),
        name: hip.demangle(&symbol.name),
        is_kernel: symbol.kind == Kind::Kernel,
        is_query,
        cause,
    }));
    if index::is_first_message(library, message.id(), message.level()) {
        diag::say(&message);
    }
    recent::remember(message);
}
