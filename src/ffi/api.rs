//! hipshim's own calls on modules.
//!
//! Call path: the export here, and `ffi::load` or the table of `modules`.

use std::ffi::{c_char, c_int, c_uint, c_void};
use std::sync::Arc;

use hipshim_image::ContentKey;

use super::entry::jump_with_caller;
use super::load::Request;
use super::{hipError_t, hipModule_t, pointers, process};
use crate::code::Unshared;
use crate::diag::recent;
use crate::hip::{Error, returned};
use crate::modules::{self, Stats};
use crate::os::{TsanIgnoreGuard, catch_panic};
use crate::runtime::LoadFunction;

/// Load a copy of the code that is shared with no other handle.
pub const HIPSHIM_LOAD_PRIVATE: c_uint = 1;

/// The identity of an image: its exact length, and the XXH3-128 of those bytes.
#[repr(C)]
pub struct hipshim_key {
    /// Set this to `sizeof` the struct before the call.
    pub struct_size: usize,
    pub length: u64,
    pub hash_low: u64,
    pub hash_high: u64,
}

/// Whether further loads of the same bytes share a module, and if not, why. More reasons may be added.
#[repr(C)]
pub enum hipshim_sharing {
    HIPSHIM_SHARING_YES = 0,
    /// A large image is examined when it is loaded a second time.
    HIPSHIM_SHARING_NOT_EXAMINED = 1,
    /// By `HIPSHIM_SHARE`, or by default in this program.
    HIPSHIM_SHARING_OFF = 2,
    HIPSHIM_SHARING_PRIVATE = 3,
    /// It has variables, constructors or undefined symbols.
    HIPSHIM_SHARING_HAS_STATE = 4,
    HIPSHIM_SHARING_ATTRIBUTES_CHANGED = 5,
    HIPSHIM_SHARING_UNKNOWN_FORMAT = 6,
    HIPSHIM_SHARING_PAST_LIMIT = 7,
    /// Its bytes changed during the load.
    HIPSHIM_SHARING_RACED = 8,
}

/// The module behind a handle.
#[repr(C)]
pub struct hipshim_info {
    /// Set this to `sizeof` the struct before the call.
    pub struct_size: usize,
    /// With the hash, the image's key. All three are 0 if the image could not be sized.
    pub length: u64,
    pub hash_low: u64,
    pub hash_high: u64,
    /// The live handles to it, this one included.
    pub holders: u64,
    pub device: c_int,
    pub sharing: hipshim_sharing,
    /// False while `HIPSHIM_LAZY` has not loaded it yet.
    pub on_device: bool,
    /// A handle was unloaded while a graph captured its kernels, so the module stays as long as the graph.
    pub pinned: bool,
}

/// The version of the library. Any of the pointers may be NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hipshim_version(
    major: *mut c_uint,
    minor: *mut c_uint,
    patch: *mut c_uint,
) -> hipError_t {
    for (out, part) in [major, minor, patch].into_iter().zip(env!("CARGO_PKG_VERSION").split(['.', '-'])) {
        // SAFETY: each is null or writable.
        unsafe { pointers::put(out, part.parse().unwrap_or(0)) };
    }
    0
}

/// `hipModuleLoadData` for an image in a buffer of `size` bytes. With a size of 0, the image's headers alone
/// say where it ends. `flags` is 0 or `HIPSHIM_LOAD_PRIVATE`. Release the handle with `hipModuleUnload`.
#[unsafe(no_mangle)]
#[unsafe(naked)]
pub unsafe extern "C-unwind" fn hipshim_module_load(
    module: *mut hipModule_t,
    image: *const c_void,
    size: usize,
    flags: c_uint,
) -> hipError_t {
    jump_with_caller!(module_load)
}

unsafe extern "C-unwind" fn module_load(
    module: *mut hipModule_t,
    image: *const c_void,
    size: usize,
    flags: c_uint,
) -> hipError_t {
    let mut request = Request::new("hipshim_module_load", module);
    request.private = flags == HIPSHIM_LOAD_PRIVATE;
    // The runtime rejects a null image with the code, and the last error, that unknown flags deserve.
    let image = if flags & !HIPSHIM_LOAD_PRIVATE == 0 { image } else { std::ptr::null() };
    // SAFETY: these are the program's own arguments.
    unsafe { request.load_from_memory(LoadFunction::Data, image, size) }
}

/// The key under which an image would be loaded, for programs that keep a cache of their own. `size` is as
/// for `hipshim_module_load`. It needs no runtime. An image that is truncated, or whose end cannot be found,
/// gives `hipErrorInvalidImage`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hipshim_content_key(
    image: *const c_void,
    size: usize,
    key: *mut hipshim_key,
) -> hipError_t {
    // SAFETY: these are the program's own arguments, which stay valid during its call.
    returned(unsafe {
        pointers::fill(key, || {
            let image = pointers::image(image, size).ok_or(Error::INVALID_VALUE)?;
            Ok(hipshim_key::from(image.key().ok_or(Error::INVALID_IMAGE)?))
        })
    })
}

/// Describes a live handle. One that hipshim did not load gives `hipErrorNotFound`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hipshim_module_info(module: hipModule_t, info: *mut hipshim_info) -> hipError_t {
    let describe = || {
        let (mut info, code, unshared) = process::modules().table.with(|table| {
            let module = table.module(module).map_err(|_| Error::NOT_FOUND)?;
            let key = hipshim_key::from(module.code().key().unwrap_or(ContentKey { hash: 0, len: 0 }));
            let info = hipshim_info {
                struct_size: size_of::<hipshim_info>(),
                length: key.length,
                hash_low: key.hash_low,
                hash_high: key.hash_high,
                holders: module.handle_count(),
                device: module.info().device,
                sharing: hipshim_sharing::HIPSHIM_SHARING_NOT_EXAMINED,
                on_device: module.is_on_device(),
                pinned: module.is_pinned(),
            };
            Ok::<_, Error>((info, Arc::clone(module.code()), module.unshared()))
        })??;
        // Outside the lock, since it may examine the image.
        let sharing = || code.known_sharing().or_else(|| code.is_small().then(|| code.sharing()));
        info.sharing = unshared.map(Err).or_else(sharing).into();
        Ok(info)
    };
    // SAFETY: `info` is null or has the size that it states.
    returned(unsafe { pointers::fill(info, describe) })
}

/// The counts so far. It needs no runtime.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hipshim_get_stats(stats: *mut Stats) -> hipError_t {
    // SAFETY: `stats` is null or has the size that it states.
    returned(unsafe {
        pointers::fill(stats, || Ok(Stats { struct_size: size_of::<Stats>(), ..process::stats() }))
    })
}

/// Explains this thread's last module failure as "id: text", or gives "" if there was none. It is never
/// NULL, and works at any log level. The text lasts until this thread calls this again, or ends.
#[unsafe(no_mangle)]
pub extern "C" fn hipshim_last_message() -> *const c_char {
    let _tsan = TsanIgnoreGuard::begin();
    let text = catch_panic(|| recent::last_message(|| modules::explain_last_miss(&process::modules().table)));
    text.ok().flatten().unwrap_or(c"".as_ptr())
}

impl From<ContentKey> for hipshim_key {
    fn from(ContentKey { hash, len }: ContentKey) -> Self {
        Self {
            struct_size: size_of::<Self>(),
            length: len,
            hash_low: hash as u64,
            hash_high: (hash >> 64) as u64,
        }
    }
}

impl From<Option<Result<(), Unshared>>> for hipshim_sharing {
    fn from(sharing: Option<Result<(), Unshared>>) -> Self {
        match sharing {
            None => Self::HIPSHIM_SHARING_NOT_EXAMINED,
            Some(Ok(())) => Self::HIPSHIM_SHARING_YES,
            Some(Err(Unshared::Off)) => Self::HIPSHIM_SHARING_OFF,
            Some(Err(Unshared::Private)) => Self::HIPSHIM_SHARING_PRIVATE,
            Some(Err(Unshared::HasState(_))) => Self::HIPSHIM_SHARING_HAS_STATE,
            Some(Err(Unshared::AttributesChanged)) => Self::HIPSHIM_SHARING_ATTRIBUTES_CHANGED,
            Some(Err(Unshared::UnknownFormat)) => Self::HIPSHIM_SHARING_UNKNOWN_FORMAT,
            Some(Err(Unshared::PastLimit)) => Self::HIPSHIM_SHARING_PAST_LIMIT,
            Some(Err(Unshared::Raced)) => Self::HIPSHIM_SHARING_RACED,
        }
    }
}
