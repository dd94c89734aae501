//! Why the runtime cannot use an image. Nothing here calls it, so its last error stays as it is.

use hipshim_image::{
    CodeObject, Eager, Escaped, Extent, Fit, Image, Target, Unreadable, bundle_targets, mistaken_file,
};

use super::stored::Code;
use crate::diag::Cause;
use crate::hip::{Device, Error, SymbolKind};
use crate::runtime::DeviceCaps;

/// What runtimes answer when the device has no room for valid code.
pub const ERRORS_OF_A_FULL_DEVICE: [Error; 3] =
    [Error::NO_BINARY_FOR_GPU, Error::SHARED_OBJECT_INIT_FAILED, Error::OUT_OF_MEMORY];

impl Code {
    /// Why loading it on `device` gave `code`. `None` if it is valid, and fits the device.
    pub fn fault(&self, (device, caps): (Device, &DeviceCaps), code: Error) -> Option<Cause> {
        if let Some(why) = self.read(mistaken_file).flatten() {
            return Some(Cause::Unreadable { code, why: why.into() });
        }
        match self.read(hipshim_image::extent) {
            Some(Extent::Exact { container, .. }) if !caps.knows(container) => {
                return Some(Cause::UnknownCompression { runtime: caps.version });
            }
            _ if caps.target.is_none() => return Some(Cause::Other { code, detail: None }),
            _ => {}
        }
        self.open(|image| fault_of(image, device, caps, code)).unwrap_or_else(|why| {
            Some(match why {
                Unreadable::Damaged(damage) => Cause::Damaged { damage, is_size_known: false },
                Unreadable::Unsupported(_) => Cause::Unreadable { code, why: why.to_string() },
                Unreadable::PastLimit(_) | Unreadable::OutOfMemory => Cause::Other { code, detail: None },
            })
        })
    }

    /// Whether the runtime can look `name` up in this fat binary, or would crash or abort.
    pub fn check_symbol(&self, kind: SymbolKind, name: &[u8], caps: &DeviceCaps) -> Result<(), Cause> {
        if let &Err(Unreadable::Damaged(damage)) = self.read_symbols() {
            return Err(Cause::Damaged { damage, is_size_known: false });
        }
        let is_absent = self.kinds_of(name).is_some_and(|it| !(it.kernel || it.function || it.variable));
        // The runtime goes by the metadata, where hand-written assembly can name a kernel unlike its symbol.
        let is_unnamed = |image: &Image| {
            let mut kernels = image.candidates_for(self.target()).map(|object| object.kernels());
            kernels.all(|kernels| kernels.is_ok_and(|all| all.iter().all(|it| it.name != name)))
        };
        if is_absent && self.open(is_unnamed) == Ok(true) {
            return Err(Cause::LacksSymbol { kind, processor: caps.processor() });
        }
        Ok(())
    }

    /// False only if more room on the device could not help its load.
    pub fn may_fit(&self, caps: &DeviceCaps) -> bool {
        let is_known = |object: CodeObject| object.version() <= Some(caps.newest_code_object_version());
        self.open(|image| image.candidates_for(self.target()).any(is_known)).unwrap_or(true)
    }
}

fn fault_of(image: &Image, device: Device, caps: &DeviceCaps, code: Error) -> Option<Cause> {
    let other = |detail: String| Some(Cause::Other { code, detail: Some(detail) });
    let target = caps.target.as_ref()?;
    let Some(object) = image.candidates_for(Some(target)).next() else {
        return Some(no_code_in(image, device, target, false));
    };
    if let Some(name) = object.undefined_symbol() {
        return other(format!("it uses the undefined symbol \"{}\"", Escaped(name)));
    }
    let newest = caps.newest_code_object_version();
    match (object.version(), object.needs_eager_load()) {
        (Some(version), _) if version > newest => {
            Some(Cause::TooNew { version, newest, runtime: caps.version })
        }
        (None, _) => other("it is not AMDGPU machine code".into()),
        _ if caps.forces_spirv && object.id().is_some() => {
            other("HIP_FORCE_SPIRV_CODEOBJECT is set, so its machine code is ignored".into())
        }
        _ if object.fits(target) != Fit::Yes => {
            other(format!("its target {} may not suit {target}", target_of(object)))
        }
        (_, None | Some(Eager::InitOrFini | Eager::ManagedVariable)) => None,
        (_, Some(flaw)) => other(flaw.to_string()),
    }
}

/// For an image with no code that fits the device.
pub(super) fn no_code_in(image: &Image, device: Device, target: &Target, would_abort: bool) -> Cause {
    let mut mislabelled = image.objects().filter_map(|object| object.mislabelled());
    match mislabelled.find(|(label, _)| label.fits(target) != Fit::No) {
        Some((label, code)) => Cause::Mislabelled { label, code },
        None => {
            let targets = image.objects().map(target_of).collect();
            Cause::WrongArch { targets, device, target: target.clone(), usable: Vec::new(), would_abort }
        }
    }
}

fn target_of(object: CodeObject) -> String {
    match object.target() {
        Some(target) => target.to_string(),
        None => object.id().map_or_else(|| "an unknown processor".into(), |id| Escaped(id).to_string()),
    }
}

/// The cause, if an image's header has no code for `device`. A fat binary is unpacked for all `devices` at once, so
/// a bundle also fails for a device that comes after one with no code.
pub fn wrong_arch(image: &[u8], devices: &[&DeviceCaps], device: Device) -> Option<Cause> {
    let targets = targets_in(image)?;
    let (usable, lacking) = devices_by_code(&targets, devices);
    let targets = targets.iter().map(Target::to_string).collect();
    let target_of = |device: Device| devices.get(device as usize)?.target.clone();
    if lacking.contains(&device) {
        return Some(Cause::WrongArch {
            targets,
            device,
            target: target_of(device)?,
            usable,
            would_abort: false,
        });
    }
    let other = *lacking.first().filter(|&&other| other < device && !image.starts_with(b"\x7fELF"))?;
    Some(Cause::OtherDevice { targets, other, target: target_of(other)?, usable })
}

/// What an image has code for, by its header. `None` if that cannot be read, or names an unknown target.
pub fn targets_in(image: &[u8]) -> Option<Vec<Target>> {
    let entries = bundle_targets(image).ok()?.into_iter().filter(|entry| entry.is_for_hip && entry.size > 0);
    entries.map(|entry| entry.target).collect()
}

/// The devices that one of `targets` runs on, and the others.
pub fn devices_by_code(targets: &[Target], devices: &[&DeviceCaps]) -> (Vec<Device>, Vec<Device>) {
    (0..devices.len() as Device).partition(|&device| {
        let device = devices.get(device as usize).and_then(|caps| caps.target.as_ref());
        device.is_none_or(|device| targets.iter().any(|target| target.runs_on(device)))
    })
}
