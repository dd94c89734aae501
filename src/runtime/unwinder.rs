//! The `_Unwind_*` functions that Rust's code calls, forwarded to the process's own unwinder.
//!
//! Linking `libgcc_s` would load the system's into every process, and so keep out a newer one that an extension
//! brings. A static copy cannot read the state of the unwinder that a C++ exception is using, and aborts.

use std::ffi::{CStr, c_void};
use std::sync::atomic::{AtomicUsize, Ordering};

use super::loader;
use crate::os::jump_by;

macro_rules! forward {
    ($($name:ident)*) => {
        $(#[allow(non_snake_case, reason = "these are C's names")]
        mod $name {
            use super::*;

            pub static FUNCTION: Function = Function::named(concat!(stringify!($name), "\0"));

            extern "C-unwind" fn route() -> usize {
                FUNCTION.address()
            }

            #[unsafe(naked)]
            unsafe extern "C-unwind" fn stub() {
                jump_by!(route)
            }

            // Rust would export any function that it gave this name.
            #[cfg(target_arch = "x86_64")]
            std::arch::global_asm!(hidden_label!($name), "jmp {}", sym stub);
            #[cfg(target_arch = "aarch64")]
            std::arch::global_asm!(hidden_label!($name), "b {}", sym stub);
        })*
        static FUNCTIONS: &[&Function] = &[$(&$name::FUNCTION),*];
    };
}

macro_rules! hidden_label {
    ($name:ident) => {
        concat!(
            ".balign 4; .globl ",
            stringify!($name),
            "; .hidden ",
            stringify!($name),
            "; ",
            stringify!($name),
            ":"
        )
    };
}

forward! {
    _Unwind_Backtrace _Unwind_DeleteException _Unwind_FindEnclosingFunction _Unwind_GetCFA _Unwind_GetDataRelBase
    _Unwind_GetIP _Unwind_GetIPInfo _Unwind_GetLanguageSpecificData _Unwind_GetRegionStart _Unwind_GetTextRelBase
    _Unwind_RaiseException _Unwind_Resume _Unwind_SetGR _Unwind_SetIP
}

/// Finds the unwinder if the process has one, so that an exception need not take the dynamic loader's lock.
pub(super) fn find_if_loaded() {
    let library = open(libc::RTLD_NOLOAD);
    FUNCTIONS.iter().for_each(|function| function.find(library));
}

fn open(flags: libc::c_int) -> *mut c_void {
    // SAFETY: the name is a C string, and the handle is never closed.
    unsafe { libc::dlopen(c"libgcc_s.so.1".as_ptr(), libc::RTLD_LAZY | flags) }
}

struct Function {
    name: &'static str,
    address: AtomicUsize,
}

impl Function {
    const fn named(name: &'static str) -> Self {
        Self { name, address: AtomicUsize::new(0) }
    }

    fn address(&self) -> usize {
        if self.address.load(Ordering::Relaxed) == 0 {
            self.find(open(0));
        }
        match self.address.load(Ordering::Relaxed) {
            0 => std::process::abort(),
            address => address,
        }
    }

    /// As for any library that links `libgcc_s`, the global scope comes first. It may have LLVM's unwinder.
    fn find(&self, library: *mut c_void) {
        let Ok(name) = CStr::from_bytes_with_nul(self.name.as_bytes()) else { return };
        // SAFETY: the handle is live, and the name is a C string.
        let in_library =
            || (!library.is_null()).then(|| unsafe { loader::real_dlsym(library, name.as_ptr()) }.addr());
        self.address.store(loader::first_symbol(name).or_else(in_library).unwrap_or(0), Ordering::Relaxed);
    }
}
