//! `hipGetProcAddress` and its siblings, which would otherwise hand out the runtime's own functions.
//!
//! Call path: the stub in `exports`, the handler here, the runtime, and `exports::substitute`.

use std::ffi::{c_char, c_int};

use super::entry::intercepted;
use super::exports::substitute;
use crate::hip::status;
use crate::runtime;
use crate::runtime::functions::Opaque;

macro_rules! resolvers {
    ($($resolver:ident($($argument:ident: $type:ty),*);)*) => {$(
        pub unsafe extern "C-unwind" fn $resolver(name: *const c_char, found: *mut usize, $($argument: $type),*) -> c_int {
            intercepted!($resolver(name, found, $($argument),*), |_, real| {
                // A null name crashes HIP 6.2 to 6.4, and an empty one gets the error that it deserves.
                let name = if name.is_null() { c"".as_ptr() } else { name };
                // SAFETY: these are the program's own arguments, and on success the runtime has filled `found`.
                unsafe {
                    status(real(name, found, $($argument),*))?;
                    if let (Some(binding), Some(found)) = (runtime::bound(), found.as_mut()) {
                        *found = substitute(binding, *found);
                    }
                }
                Ok(())
            })
        }
    )*};
}

resolvers! {
    hipGetProcAddress(version: c_int, flags: u64, outcome: Opaque);
    hipGetProcAddress_spt(version: c_int, flags: u64, outcome: Opaque);
    hipGetDriverEntryPoint(flags: u64, outcome: Opaque);
    hipGetDriverEntryPoint_spt(flags: u64, outcome: Opaque);
}
