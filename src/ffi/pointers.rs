//! Reading and writing through the program's pointers.

use std::ffi::{CStr, OsStr, c_char, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::ptr;

use crate::code::ImageRef;
use crate::hip::{Error, Status};
use crate::os::ProgramBytes;

/// `None` for null and for the empty string.
///
/// # Safety
/// `text` is null or a C string that lasts for `'a`.
#[inline]
pub unsafe fn text<'a>(text: *const c_char) -> Option<&'a CStr> {
    // SAFETY: by this function's contract.
    (!text.is_null()).then(|| unsafe { CStr::from_ptr(text) }).filter(|text| !text.is_empty())
}

/// # Safety
/// As for [`text`].
pub unsafe fn path<'a>(path: *const c_char) -> Option<&'a Path> {
    // SAFETY: by this function's contract.
    unsafe { text(path) }.map(|path| Path::new(OsStr::from_bytes(path.to_bytes())))
}

/// `None` for null. A size of 0 means that it is not known.
///
/// # Safety
/// The program has passed `image` to the current call, and it stays mapped for `'a`.
pub unsafe fn image<'a>(image: *const c_void, size: usize) -> Option<ImageRef<'a>> {
    // SAFETY: by this function's contract.
    (!image.is_null())
        .then(|| ImageRef::in_program(unsafe { ProgramBytes::at(image.cast(), (size > 0).then_some(size)) }))
}

/// Writes `value` unless `out` is null.
///
/// # Safety
/// `out` is null or writable.
#[inline]
pub unsafe fn put<T>(out: *mut T, value: T) {
    if !out.is_null() {
        // SAFETY: by this function's contract.
        unsafe { out.write_unaligned(value) };
    }
}

/// Fills as much of a struct as the program knows of, and zeroes fields that are newer than this library.
///
/// # Safety
/// `T` starts with its `struct_size`, and `out` is null or has that many writable bytes.
pub unsafe fn fill<T>(out: *mut T, value: impl FnOnce() -> Result<T, Error>) -> Status {
    const HEAD: usize = size_of::<usize>();
    /// No struct will grow to this, so a larger size was never set.
    const IMPLAUSIBLE: usize = 4096;
    // SAFETY: by this function's contract.
    let size = if out.is_null() { 0 } else { unsafe { out.cast::<usize>().read_unaligned() } };
    if size <= HEAD || size > IMPLAUSIBLE {
        return Err(Error::INVALID_VALUE);
    }
    let (value, known) = (value()?, size.min(size_of::<T>()));
    // SAFETY: both writes stay within `size`, and the read within `value`.
    unsafe {
        let out = out.cast::<u8>();
        ptr::copy_nonoverlapping((&raw const value).cast::<u8>().add(HEAD), out.add(HEAD), known - HEAD);
        ptr::write_bytes(out.add(known), 0, size - known);
    }
    Ok(())
}

/// Writes what `make` gives to `out`, and NULL if it fails or throws.
///
/// # Safety
/// `out` is null or writable.
pub unsafe fn produce<T>(out: *mut *mut T, make: impl FnOnce() -> Result<*mut T, Error>) -> Status {
    if out.is_null() {
        return Err(Error::INVALID_VALUE);
    }
    // SAFETY: by this function's contract.
    unsafe {
        put(out, ptr::null_mut());
        put(out, make()?);
    }
    Ok(())
}
