//! `hipshim_rotation_*`.
//!
//! Call path: the export here, `tuning::rotation`, and `modules`.

use std::ffi::{c_char, c_uint, c_void};
use std::io;

use super::entry::{self, Shim, jump_with_caller};
use super::process::{self, ROTATIONS};
use super::{hipError_t, hipFunction_t, pointers};
use crate::code::ImageRef;
use crate::diag::{Origin, Source};
use crate::hip::{Error, Function, Status, returned};
use crate::modules::load;
use crate::runtime::{self, last_error};
use crate::tuning::rotation::{MOST_SLOTS, Rotation, RotationStats};

/// Load the image into slot 0 alone. The other slots fall back to that copy.
pub const HIPSHIM_ROTATE_BASE_ONLY: c_uint = 1;

/// Private copies of the same code in several slots, for timing kernels with a cold instruction cache.
pub struct hipshim_rotation;

/// Makes an empty rotation of up to 65536 slots. With 0, the first add picks enough for that image's smallest
/// kernel to fill a 64 KiB instruction cache twice over: at least 2, at most 512, and within 256 MiB of copies.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hipshim_rotation_create(
    out: *mut *mut hipshim_rotation,
    slots: c_uint,
) -> hipError_t {
    process::modules(); // registers the fork handlers
    let create = || (slots as usize <= MOST_SLOTS).then(|| ROTATIONS.insert(Rotation::new(slots as usize)));
    // SAFETY: `out` is null or writable.
    returned(unsafe { pointers::produce(out, || create().ok_or(Error::INVALID_VALUE)) })
}

/// Loads a private copy of an image into every slot. `size` is as for `hipshim_module_load`, and `flags` is 0
/// or `HIPSHIM_ROTATE_BASE_ONLY`. Adding the same content again does nothing, and a failed add leaves no
/// copies. The first add ties the rotation to the current device; others then give `hipErrorInvalidDevice`.
#[unsafe(no_mangle)]
#[unsafe(naked)]
pub unsafe extern "C-unwind" fn hipshim_rotation_add(
    rotation: *mut hipshim_rotation,
    image: *const c_void,
    size: usize,
    flags: c_uint,
) -> hipError_t {
    jump_with_caller!(add_image)
}

/// `hipshim_rotation_add` for the image in a file.
#[unsafe(no_mangle)]
#[unsafe(naked)]
pub unsafe extern "C-unwind" fn hipshim_rotation_add_file(
    rotation: *mut hipshim_rotation,
    path: *const c_char,
    flags: c_uint,
) -> hipError_t {
    jump_with_caller!(add_file)
}

/// The kernel `name` from the first image in `slot` that has it, or else from slot 0. It is valid until the
/// rotation is destroyed.
#[unsafe(no_mangle)]
pub unsafe extern "C-unwind" fn hipshim_rotation_get_function(
    rotation: *mut hipshim_rotation,
    slot: c_uint,
    name: *const c_char,
    out: *mut hipFunction_t,
) -> hipError_t {
    let found = ROTATIONS.get(rotation).and_then(|rotation| {
        // SAFETY: the name is null or a C string.
        let name = unsafe { pointers::text(name) }.filter(|_| !out.is_null()).ok_or(Error::INVALID_VALUE)?;
        let found = rotation.function(Shim::enter(None)?.context(), slot as usize, name);
        found.inspect_err(|&code| last_error::note_lookup("hipshim_rotation_get_function", code))
    });
    // SAFETY: `out` is null or writable.
    unsafe { pointers::put(out, found.unwrap_or(Function(0))) };
    returned(found.map(drop))
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn hipshim_rotation_get_stats(
    rotation: *mut hipshim_rotation,
    stats: *mut RotationStats,
) -> hipError_t {
    // SAFETY: `stats` is null or has the size that it states.
    returned(unsafe { pointers::fill(stats, || Ok(ROTATIONS.get(rotation)?.stats())) })
}

/// Unloads every copy. From then on the rotation gives `hipErrorInvalidHandle`.
#[unsafe(no_mangle)]
pub extern "C-unwind" fn hipshim_rotation_destroy(rotation: *mut hipshim_rotation) -> hipError_t {
    returned(ROTATIONS.remove(rotation).and_then(|rotation| match runtime::bound() {
        Some(_) => rotation.destroy(Shim::enter(None)?.context()),
        None => Ok(()),
    }))
}

unsafe extern "C-unwind" fn add_image(
    rotation: *mut hipshim_rotation,
    image: *const c_void,
    size: usize,
    flags: c_uint,
) -> hipError_t {
    let caller = entry::caller();
    // SAFETY: the image stays as it is during the program's call.
    let Some(measured) = (unsafe { pointers::image(image, size) }) else {
        return Error::INVALID_VALUE.number();
    };
    returned(add(rotation, flags, &Origin { source: Source::Memory(image.addr()), caller }, Ok(measured)))
}

unsafe extern "C-unwind" fn add_file(
    rotation: *mut hipshim_rotation,
    path: *const c_char,
    flags: c_uint,
) -> hipError_t {
    let caller = entry::caller();
    // SAFETY: the path is null or a C string.
    let Some(path) = (unsafe { pointers::path(path) }) else { return Error::INVALID_VALUE.number() };
    returned(add(
        rotation,
        flags,
        &Origin { source: Source::File(path.into()), caller },
        ImageRef::of_file(path),
    ))
}

fn add(
    rotation: *mut hipshim_rotation,
    flags: c_uint,
    origin: &Origin,
    image: io::Result<ImageRef>,
) -> Status {
    let rotation = ROTATIONS.get(rotation)?;
    if flags & !HIPSHIM_ROTATE_BASE_ONLY != 0 {
        return Err(Error::INVALID_VALUE);
    }
    let shim = Shim::enter(Some(origin.caller))?;
    let image = image.map_err(|error| {
        let code = if error.raw_os_error().is_some() { Error::FILE_NOT_FOUND } else { Error::INVALID_IMAGE };
        load::note_unreadable_file(shim.modules, origin, code, error);
        code
    })?;
    let outcome = rotation.add(shim.context(), &image, origin, flags == HIPSHIM_ROTATE_BASE_ONLY);
    outcome.inspect_err(|&code| last_error::note("hipshim_rotation_add", code, Some(origin.source.clone())))
}
