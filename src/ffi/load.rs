//! `hipModuleLoad*` and `hipModuleUnload`.

use std::ffi::{CStr, c_char, c_int, c_uint, c_void};
use std::io;

use super::entry::{Shim, Unused, intercepted, jump_with_caller};
use super::pointers;
use crate::code::ImageRef;
use crate::diag::{self, Message};
use crate::hip::{Error, Handle, Status, status};
use crate::last_error;
use crate::module::{Origin, Source};
use crate::ops::load::{self, LoadCall};
use crate::ops::{Ops, unload};
use crate::runtime::functions::Opaque;
use crate::runtime::{Entry, Hip, Quirk, Runtime};

#[unsafe(naked)]
pub unsafe extern "C-unwind" fn hipModuleLoad(module: *mut Handle, path: *const c_char) -> c_int {
    jump_with_caller!(load_file)
}

#[unsafe(naked)]
pub unsafe extern "C-unwind" fn hipModuleLoadData(module: *mut Handle, image: *const c_void) -> c_int {
    jump_with_caller!(load_data)
}

#[unsafe(naked)]
pub unsafe extern "C-unwind" fn hipModuleLoadDataEx(
    module: *mut Handle,
    image: *const c_void,
    count: c_uint,
    options: Opaque,
    values: Opaque,
) -> c_int {
    jump_with_caller!(load_data_ex)
}

#[unsafe(naked)]
pub unsafe extern "C-unwind" fn hipModuleLoadFatBinary(module: *mut Handle, image: *const c_void) -> c_int {
    jump_with_caller!(load_fat_binary)
}

pub unsafe extern "C-unwind" fn hipModuleUnload(module: Handle) -> c_int {
    intercepted!(hipModuleUnload(module), |shim, _| {
        unload::unload(shim.ops(), module)
            .inspect_err(|&code| last_error::note("hipModuleUnload", code, None))
    })
}

unsafe extern "C-unwind" fn load_file(
    module: *mut Handle,
    path: *const c_char,
    _: Unused,
    _: Unused,
    _: Unused,
    caller: usize,
) -> c_int {
    let returned = intercepted!(hipModuleLoad(module, path) from caller, |shim, real| {
        // SAFETY: these are the program's own arguments, or a C string in place of its path.
        let (file, forward) = unsafe { (pointers::path(path), |path| status(real(module, path))) };
        let source = file.map_or(Source::Memory(0), |file| Source::File(file.into()));
        let request = Request::new("hipModuleLoad", module, Origin { source, caller });
        match file.filter(|_| !module.is_null()).map(ImageRef::of_file) {
            None => request.reject(shim, forward(path)),
            Some(Err(error)) => {
                let path = path_that_fails_alike(&shim.hip, &error).map_or(path, CStr::as_ptr);
                request.reject_file(shim, forward(path), error)
            }
            // SAFETY: `module` is the program's place for the handle.
            Some(Ok(image)) => unsafe { request.load(shim, &shim.hip, &image) },
        }
    });
    // SAFETY: as above.
    unsafe { clear_on_failure(module, returned) }
}

/// For a file that the runtime must not open itself: someone may be writing it, and it would crash on a part.
fn path_that_fails_alike(hip: &Hip, error: &io::Error) -> Option<&'static CStr> {
    let has = |quirk| hip.current_device().is_ok_and(|device| hip.caps(device).has(quirk));
    match error.kind() {
        io::ErrorKind::NotFound => Some(c"/dev/null/missing"),
        io::ErrorKind::InvalidData => Some(c"/dev/null"),
        io::ErrorKind::IsADirectory if has(Quirk::CrashesOnDirectory) => Some(c"/dev/null"),
        _ => None,
    }
}

/// Defines the function behind a load export that takes an image.
macro_rules! image_load {
    ($function:ident, $name:ident($($argument:ident: $type:ty),*) $(skip $unused:ident)*, $entry:expr) => {
        unsafe extern "C-unwind" fn $function(
            module: *mut Handle, image: *const c_void, $($argument: $type,)* $(_: $unused,)* caller: usize,
        ) -> c_int {
            let returned = intercepted!($name(module, image $(, $argument)*) from caller, |shim, real| {
                let origin = Origin { source: Source::Memory(image.addr()), caller };
                let request = Request::new(stringify!($name), module, origin);
                // SAFETY: these are the program's own arguments, which stay valid during its call.
                unsafe {
                    match pointers::image(image, 0).filter(|_| !module.is_null()) {
                        Some(image) => request.load(shim, &shim.hip.loading_through($entry), &image),
                        None => request.reject(shim, status(real(module, image $(, $argument)*))),
                    }
                }
            });
            // SAFETY: `module` is the program's place for the handle.
            unsafe { clear_on_failure(module, returned) }
        }
    };
}

image_load!(load_data, hipModuleLoadData() skip Unused skip Unused skip Unused, Entry::Data);
image_load!(load_fat_binary, hipModuleLoadFatBinary() skip Unused skip Unused skip Unused, Entry::FatBinary);
image_load!(
    load_data_ex,
    hipModuleLoadDataEx(count: c_uint, options: Opaque, values: Opaque),
    Entry::DataEx { count, options, values }
);

/// Some programs unload the variable of a load that failed, and it may still hold a live handle.
///
/// # Safety
/// `module` is null or writable.
pub(super) unsafe fn clear_on_failure(module: *mut Handle, returned: c_int) -> c_int {
    if returned != 0 && !crate::process::is_inside() && !crate::config::settings().disable {
        // SAFETY: by this function's contract.
        unsafe { pointers::put(module, Handle::NULL) };
    }
    returned
}

/// A load call, whichever export it came through.
pub(super) struct Request {
    call: &'static str,
    module: *mut Handle,
    origin: Origin,
    started: Option<std::time::Instant>,
    pub private: bool,
}

impl Request {
    pub fn new(call: &'static str, module: *mut Handle, origin: Origin) -> Self {
        Self { call, module, origin, started: diag::clock(), private: false }
    }

    /// # Safety
    /// The place for the handle is writable.
    pub unsafe fn load(self, shim: &Shim, hip: &Hip, image: &ImageRef) -> Status {
        let private = self.private || hip.reads_options();
        let call = LoadCall { image, origin: &self.origin, private, started: self.started };
        let handle = load::load(Ops { runtime: hip, ..shim.ops() }, call)
            .inspect_err(|&code| self.note_failure(code))?;
        // SAFETY: by this function's contract.
        unsafe { pointers::put(self.module, handle) };
        Ok(())
    }

    /// Notes what the runtime made of a call with a bad argument.
    pub fn reject(self, shim: &Shim, outcome: Status) -> Status {
        outcome.inspect_err(|&code| {
            self.note_failure(code);
            load::count_failure(shim.modules, &self.origin, code, self.started);
            diag::fail(Message::CallFailed { call: self.call, code });
        })
    }

    fn reject_file(self, shim: &Shim, outcome: Status, error: io::Error) -> Status {
        outcome.inspect_err(|&code| {
            self.note_failure(code);
            load::note_unreadable_file(shim.modules, &self.origin, code, error);
        })
    }

    fn note_failure(&self, code: Error) {
        last_error::note(self.call, code, Some(self.origin.source.clone()));
    }
}
