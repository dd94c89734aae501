//! `hipModuleLoad*` and `hipModuleUnload`.
//!
//! Call path: the stub in `exports`, the handler here, `Request::load`, and `modules::load::load`.

use std::ffi::{CStr, c_char, c_int, c_uint, c_void};
use std::io;

use super::entry::{self, Shim, intercepted};
use super::{pointers, process};
use crate::code::ImageRef;
use crate::config;
use crate::diag::{self, Message, Origin, Source};
use crate::hip::{Error, Handle, Status, returned, status};
use crate::modules::load::LoadCall;
use crate::modules::{Context, load, unload};
use crate::runtime::functions::Opaque;
use crate::runtime::{Hip, LoadFunction, Quirk, Runtime, last_error};

pub unsafe extern "C-unwind" fn hipModuleLoadData(module: *mut Handle, image: *const c_void) -> c_int {
    // SAFETY: these are the program's own arguments.
    unsafe { Request::new("hipModuleLoadData", module).load_from_memory(LoadFunction::Data, image, 0) }
}

pub unsafe extern "C-unwind" fn hipModuleLoadDataEx(
    module: *mut Handle,
    image: *const c_void,
    count: c_uint,
    options: Opaque,
    values: Opaque,
) -> c_int {
    let function = LoadFunction::DataEx { count, options, values };
    // SAFETY: these are the program's own arguments.
    unsafe { Request::new("hipModuleLoadDataEx", module).load_from_memory(function, image, 0) }
}

pub unsafe extern "C-unwind" fn hipModuleLoadFatBinary(module: *mut Handle, image: *const c_void) -> c_int {
    // SAFETY: these are the program's own arguments.
    unsafe {
        Request::new("hipModuleLoadFatBinary", module).load_from_memory(LoadFunction::FatBinary, image, 0)
    }
}

pub unsafe extern "C-unwind" fn hipModuleLoad(module: *mut Handle, path: *const c_char) -> c_int {
    // SAFETY: these are the program's own arguments.
    unsafe { Request::new("hipModuleLoad", module).load_from_file(path) }
}

pub unsafe extern "C-unwind" fn hipModuleUnload(module: Handle) -> c_int {
    intercepted!(hipModuleUnload(module), |shim, _| {
        unload::unload(shim.context(), module)
            .inspect_err(|&code| last_error::note("hipModuleUnload", code, None))
    })
}

/// A load call, whichever export it came through.
pub(super) struct Request {
    call: &'static str,
    /// Where the program wants its handle.
    module: *mut Handle,
    origin: Origin,
    started: Option<std::time::Instant>,
    pub private: bool,
}

impl Request {
    pub fn new(call: &'static str, module: *mut Handle) -> Self {
        let origin = Origin { source: Source::Memory(0), caller: entry::caller() };
        Self { call, module, origin, started: diag::clock(), private: false }
    }

    /// A `size` of 0 means that it is not known.
    ///
    /// # Safety
    /// The place for the handle, `image` and the options in `function` are as that function requires.
    pub unsafe fn load_from_memory(
        mut self,
        function: LoadFunction,
        image: *const c_void,
        size: usize,
    ) -> c_int {
        self.origin.source = Source::Memory(image.addr());
        // SAFETY: by this function's contract.
        unsafe {
            self.serve(|shim| {
                let forward = || function.call(shim.real(), self.module, image);
                if shim.must_only_forward() || !function.is_in(shim.real()) {
                    return forward();
                }
                match pointers::image(image, size).filter(|_| !self.module.is_null()) {
                    Some(image) => self.load(shim, &shim.hip.loading_through(function), &image),
                    None => forward().inspect_err(|&code| self.note_bad_argument(shim, code)),
                }
            })
        }
    }

    /// # Safety
    /// The place for the handle and `path` are as `hipModuleLoad` requires.
    unsafe fn load_from_file(mut self, path: *const c_char) -> c_int {
        // SAFETY: by this function's contract. Any other path is a C string.
        unsafe {
            let file = pointers::path(path);
            self.origin.source = file.map_or(Source::Memory(0), |file| Source::File(file.into()));
            self.serve(|shim| {
                let real = shim.real().hipModuleLoad.ok_or(Error::NOT_SUPPORTED)?;
                let forward = |path| status(real(self.module, path));
                if shim.must_only_forward() {
                    return forward(path);
                }
                match file.filter(|_| !self.module.is_null()).map(ImageRef::of_file) {
                    Some(Ok(image)) => self.load(shim, &shim.hip, &image),
                    Some(Err(error)) => {
                        let outcome =
                            forward(path_that_fails_alike(&shim.hip, &error).map_or(path, CStr::as_ptr));
                        outcome.inspect_err(|&code| {
                            self.note_failure(code);
                            load::note_unreadable_file(shim.modules, &self.origin, code, error);
                        })
                    }
                    None => forward(path).inspect_err(|&code| self.note_bad_argument(shim, code)),
                }
            })
        }
    }

    /// # Safety
    /// The place for the handle is null or writable.
    unsafe fn serve(&self, load: impl FnOnce(&Shim) -> Status) -> c_int {
        let outcome = Shim::enter(Some(self.origin.caller)).and_then(|shim| load(&shim));
        // Some programs unload the variable of a load that failed, and it may still hold a live handle.
        if outcome.is_err() && !process::is_inside() && !config::settings().disable {
            // SAFETY: by this function's contract.
            unsafe { pointers::put(self.module, Handle::NULL) };
        }
        returned(outcome)
    }

    /// # Safety
    /// The place for the handle is writable.
    unsafe fn load(&self, shim: &Shim, hip: &Hip, image: &ImageRef) -> Status {
        let private = self.private || hip.reads_options();
        let call = LoadCall { image, origin: &self.origin, private, started: self.started };
        let handle = load::load(Context { runtime: hip, ..shim.context() }, call)
            .inspect_err(|&code| self.note_failure(code))?;
        // SAFETY: by this function's contract.
        unsafe { pointers::put(self.module, handle) };
        Ok(())
    }

    fn note_bad_argument(&self, shim: &Shim, code: Error) {
        self.note_failure(code);
        load::count_failure(shim.modules, &self.origin, code, self.started);
        diag::fail(Message::CallFailed { call: self.call, code });
    }

    fn note_failure(&self, code: Error) {
        last_error::note(self.call, code, Some(self.origin.source.clone()));
    }
}

/// A path to give the runtime in place of one that we could not read. Someone may be writing that file, and the
/// runtime would crash on a part of it.
fn path_that_fails_alike(hip: &Hip, error: &io::Error) -> Option<&'static CStr> {
    let has = |quirk| hip.current_device().is_ok_and(|device| hip.caps(device).has(quirk));
    match error.kind() {
        io::ErrorKind::NotFound => Some(c"/dev/null/missing"),
        io::ErrorKind::InvalidData => Some(c"/dev/null"),
        io::ErrorKind::IsADirectory if has(Quirk::CrashesOnDirectory) => Some(c"/dev/null"),
        _ => None,
    }
}
