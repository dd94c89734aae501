//! `hipFuncSetAttribute` and its relatives.

use std::ffi::c_int;

use super::entry::intercepted;
use crate::hip::{Device, Function, status};
use crate::last_error;
use crate::table::Attribute::{CacheConfig, Numbered, SharedMemoryConfig};

macro_rules! setters {
    ($($name:ident($($argument:ident: $type:ty),*) sets $attribute:expr, $function:ident, $value:ident;)*) => {$(
        pub unsafe extern "C-unwind" fn $name($($argument: $type),*) -> c_int {
            intercepted!($name($($argument),*), |shim, real| {
                // SAFETY: these are the program's own arguments.
                let outcome = status(unsafe { real($($argument),*) });
                outcome.inspect_err(|&code| last_error::note(stringify!($name), code, None))?;
                shim.modules.note_attribute($function, $attribute, $value);
                Ok(())
            })
        }
    )*};
}

setters! {
    hipFuncSetAttribute(function: Function, attribute: c_int, value: c_int)
        sets Numbered(attribute), function, value;
    hipFuncSetCacheConfig(function: Function, config: c_int)
        sets CacheConfig, function, config;
    hipFuncSetSharedMemConfig(function: Function, config: c_int)
        sets SharedMemoryConfig, function, config;
    hipKernelSetAttribute(attribute: c_int, value: c_int, kernel: Function, device: Device)
        sets Numbered(attribute), kernel, value;
    hipKernelSetAttributeForDevice(kernel: Function, attribute: c_int, value: c_int, device: Device)
        sets Numbered(attribute), kernel, value;
    hipKernelSetCacheConfig(kernel: Function, config: c_int, device: Device)
        sets CacheConfig, kernel, config;
}
