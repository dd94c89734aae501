//! Reading a binary's code from its kpack archive, with the reader that HIP itself links.

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::{mem, ptr, slice};

use hipshim_image::Buffer;

use super::load::Wrapper;
use super::quirks::{DeviceCaps, Quirk};
use crate::os::{Memo, Uncancellable};

type Create = unsafe extern "C" fn(*mut usize) -> c_int;
type Load = unsafe extern "C" fn(
    usize,
    usize,
    *const c_char,
    u32,
    *const *const c_char,
    usize,
    *mut *mut c_void,
    *mut usize,
) -> c_int;
type Free = unsafe extern "C" fn(*mut c_void);

pub struct KpackReader {
    create: Create,
    load: Load,
    free: Free,
    /// The reader's own, which keeps each archive that it has opened.
    cache: Memo<Option<usize>>,
}

impl KpackReader {
    /// # Safety
    /// `find` gives the addresses of the runtime's own dependency, which stays loaded.
    pub(super) unsafe fn resolve(find: impl Fn(&CStr) -> Option<usize>) -> Option<Self> {
        let [create, load, free] =
            [c"kpack_cache_create", c"kpack_load_code_object", c"kpack_free_code_object"].map(find);
        // SAFETY: these are their types in the releases for which they are called.
        unsafe {
            let (create, load) =
                (mem::transmute::<usize, Create>(create?), mem::transmute::<usize, Load>(load?));
            Some(Self { create, load, free: mem::transmute::<usize, Free>(free?), cache: Memo::default() })
        }
    }

    /// The code object for exactly this device's processor. `None` leaves the binary to HIP.
    ///
    /// # Safety
    /// `wrapper` is that of a kpack binary in `library`, which stays loaded meanwhile.
    pub unsafe fn read(&self, wrapper: &Wrapper, library: &Path, caps: &DeviceCaps) -> Option<Buffer> {
        caps.has(Quirk::ReadsKpackByIndex).then_some(())?;
        let _uncancellable = Uncancellable::begin();
        let create = || {
            let mut cache = 0;
            // SAFETY: `cache` is writable.
            (unsafe { (self.create)(&mut cache) } == 0).then_some(cache)
        };
        let cache = (*self.cache.get_or_init(create))?;
        let path = CString::new(library.as_os_str().as_bytes()).ok()?;
        let target = CString::new(format!("amdgcn-amd-amdhsa--{}", caps.target.as_ref()?)).ok()?;
        let (index, mut code, mut size) = (wrapper.kpack_index as u32, ptr::null_mut(), 0);
        // SAFETY: by this function's contract. After a success, `code` has `size` bytes until it is freed.
        unsafe {
            if (self.load)(
                cache,
                wrapper.image,
                path.as_ptr(),
                index,
                &target.as_ptr(),
                1,
                &mut code,
                &mut size,
            ) != 0
            {
                return None;
            }
            scopeguard::defer! { (self.free)(code); }
            Buffer::copy_of(slice::from_raw_parts(code.cast(), size), 0)
        }
    }
}
