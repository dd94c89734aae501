//! Why the runtime rejected an image. This cannot wait for a reader: the bytes are gone after the load call.

use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use hipshim_image::{CodeObject, Eager, Escaped, Fit, Image, Target};
use rustc_hash::FxHashMap;

use crate::code::{Form, ImageRef};
use crate::failure::{ERRORS_OF_A_FULL_DEVICE, LoadCause};
use crate::hip::{Device, Error};
use crate::os::{self, catch_panic};
use crate::runtime::DeviceCaps;
use crate::sync::Locked;
use crate::table::Table;

pub fn load_failure(
    table: &Locked<Table>,
    image: &ImageRef,
    device: Device,
    caps: &DeviceCaps,
    code: Error,
) -> LoadCause {
    match catch_panic(|| fault_of(image, device, caps, code)) {
        Ok(Some(fault)) => fault,
        Ok(None) => full_device(table, device, code),
        Err(_) => LoadCause::Other { code, detail: None },
    }
}

/// `None` for valid code that fits the device.
fn fault_of(image: &ImageRef, device: Device, caps: &DeviceCaps, code: Error) -> Option<LoadCause> {
    let other = |detail: String| Some(LoadCause::Other { code, detail: Some(detail) });
    if let &Form::Opaque { why, .. } = image.form() {
        return Some(LoadCause::Opaque { code, why });
    }
    let image = match Image::open(image.bytes(), caps.target.as_ref()) {
        Ok(image) => image,
        Err(why) => return other(why.to_string()),
    };
    if !caps.knows(image.container()) {
        return other(format!("it is a {}, too new for HIP {}", image.container(), caps.version));
    }
    let Some(target) = &caps.target else { return Some(LoadCause::Other { code, detail: None }) };
    let Some(object) = image.candidates_for(Some(target)).next() else {
        return Some(wrong_arch(&image, device, target, false));
    };
    if let Some(name) = object.undefined_symbol() {
        return other(format!("it uses the undefined symbol \"{}\"", Escaped(name)));
    }
    let newest = caps.newest_code_object_version();
    match (object.version(), object.needs_eager_load()) {
        (Some(version), _) if version > newest => {
            Some(LoadCause::TooNew { version, newest, runtime: caps.version })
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

/// For valid code that fits the device.
pub fn full_device(table: &Locked<Table>, device: Device, code: Error) -> LoadCause {
    if !ERRORS_OF_A_FULL_DEVICE.contains(&code) {
        return LoadCause::Other { code, detail: None };
    }
    let (mut modules, mut bytes, mut callers) = (0, 0, FxHashMap::<usize, u64>::default());
    let _ = table.with(|table| {
        for module in table.modules().filter(|module| module.is_on_device() && module.info().device == device)
        {
            modules += 1;
            bytes += module.device_bytes();
            *callers.entry(module.origin().caller).or_default() += 1;
        }
    });
    LoadCause::DeviceFull { code, device, modules, bytes, loaders: by_library(&callers) }
}

pub fn wrong_arch(image: &Image, device: Device, target: &Target, refused: bool) -> LoadCause {
    let mut mislabelled = image.objects().filter_map(|object| object.mislabelled());
    match mislabelled.find(|(label, _)| label.fits(target) != Fit::No) {
        Some((label, code)) => LoadCause::Mislabelled { label, code },
        None => {
            let targets = image.objects().map(target_of).collect();
            LoadCause::WrongArch { targets, device, target: target.clone(), refused }
        }
    }
}

fn target_of(object: CodeObject) -> String {
    match object.target() {
        Some(target) => target.to_string(),
        None => object.id().map_or_else(|| "an unknown processor".into(), |id| Escaped(id).to_string()),
    }
}

/// Counts of modules by the library that loaded them, the largest first.
fn by_library(callers: &FxHashMap<usize, u64>) -> Vec<(String, u64)> {
    let mut libraries = FxHashMap::<String, u64>::default();
    for (&caller, &count) in callers {
        let path = os::file_mapped_at(caller);
        let name =
            path.as_deref().and_then(Path::file_name).map_or(b"unknown code".as_slice(), OsStrExt::as_bytes);
        *libraries.entry(Escaped(name).to_string()).or_default() += count;
    }
    let mut libraries: Vec<_> = libraries.into_iter().collect();
    libraries.sort_by(|(a_name, a_count), (b_name, b_count)| (b_count, a_name).cmp(&(a_count, b_name)));
    libraries
}
