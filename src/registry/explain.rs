//! Why a compiled-in kernel or variable cannot be used, and saying so once for each library.

use hipshim_image::{Container, Extent, Unreadable, extent};

use super::binary::Binary;
use super::device_code;
use super::devices::{devices_by_code, targets_in};
use super::index;
use super::symbols::{Kind, Symbol};
use crate::diag::compiled_in::{CallResult, Cause, Unusable};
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
        Format::Kpack if binary.fat.real_handle().is_none() => return Cause::KpackUnsupported(caps.version),
        Format::Kpack => return kpack_cause(binary, devices, device, caps),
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

/// With several kinds of GPU, HIP takes one kind's code from the archives and gives it to all.
fn kpack_cause(binary: &Binary, devices: &[&DeviceCaps], device: Device, caps: &DeviceCaps) -> Cause {
    let ordinals = 0..devices.len() as Device;
    let is_alike = |other: &Device| devices.get(*other as usize).is_some_and(|it| it.target == caps.target);
    let (alike, others): (Vec<_>, Vec<_>) = ordinals.partition(is_alike);
    let hide = others.first().filter(|_| !binary.fat.was_rejected()).map(|&other| (other, alike));
    Cause::KpackLacksCode { device, target: caps.target.clone(), hide }
}

/// The cause, if `device` has no code. A bundle also fails for a device after one that has none.
pub(super) fn wrong_arch(
    binary: &Binary,
    devices: &[&DeviceCaps],
    device: Device,
    is_bundle: bool,
) -> Option<Cause> {
    let targets = binary.fat.read(targets_in)?;
    let (usable, lacking) = devices_by_code(&targets, devices);
    let target_of = |device: Device| devices.get(device as usize)?.target.clone();
    if lacking.contains(&device) {
        return Some(Cause::WrongArch { targets, device, target: target_of(device)?, usable });
    }
    let other = *lacking.first().filter(|&&other| is_bundle && other < device)?;
    Some(Cause::OtherDevice { targets, other, target: target_of(other)?, usable })
}

/// Says why a symbol cannot be used, once for each library unless the process is about to abort.
pub(super) fn report(hip: &Hip, binary: &Binary, symbol: &Symbol, cause: Cause, result: CallResult) {
    let library = binary.library();
    let message = Message::Unusable(Box::new(Unusable {
        library: library.map(Into::into),
        name: hip.demangle(&binary.fat.read_name(&symbol.name)),
        is_kernel: symbol.kind == Kind::Kernel,
        result,
        cause,
    }));
    if index::is_first_message(library, message.id(), message.level()) || result == CallResult::Abort {
        diag::say(&message);
    }
    recent::remember(message);
}
