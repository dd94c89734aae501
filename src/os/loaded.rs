//! Which loaded object an address lies in. Unlike `dladdr`, this does not wait for a `dlopen` in progress.

use std::ffi::{CStr, c_int, c_void};
use std::hash::BuildHasher;
use std::slice;

use rustc_hash::FxBuildHasher;

/// A program or library, by its address and name. Another that is later mapped in its place differs.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct LoadedObject(u64, u64);

pub fn object_at(address: usize) -> Option<LoadedObject> {
    type Search = (u64, Option<LoadedObject>);

    unsafe extern "C" fn visit(info: *mut libc::dl_phdr_info, _: usize, search: *mut c_void) -> c_int {
        // SAFETY: the loader passes a valid description, and `search` as it was given below.
        let (info, (address, found)) = unsafe { (&*info, &mut *search.cast::<Search>()) };
        // SAFETY: every loaded object has program headers and a name, which may be empty.
        let (headers, name) =
            unsafe { (slice::from_raw_parts(info.dlpi_phdr, info.dlpi_phnum.into()), info.dlpi_name) };
        let offset = address.wrapping_sub(info.dlpi_addr);
        if headers.iter().any(|at| at.p_type == libc::PT_LOAD && offset.wrapping_sub(at.p_vaddr) < at.p_memsz)
        {
            // SAFETY: as above.
            *found =
                Some(LoadedObject(info.dlpi_addr, FxBuildHasher.hash_one(unsafe { CStr::from_ptr(name) })));
        }
        found.is_some().into()
    }

    let mut search: Search = (address as u64, None);
    // SAFETY: `visit` matches `search`, which outlives the call.
    unsafe { libc::dl_iterate_phdr(Some(visit), (&raw mut search).cast()) };
    search.1
}
