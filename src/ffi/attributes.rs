//! `hipFuncSetAttribute` and its relatives.

use std::ffi::c_int;

use super::entry::intercepted;
use super::uses;
use crate::hip::{Device, Function, status};
use crate::last_error;
use crate::registry::{self, Need};
use crate::table::Attribute::{CacheConfig, Numbered, SharedMemoryConfig};

macro_rules! setters {
    ($($name:ident($($argument:ident: $type:ty),*) sets $attribute:expr, $function:ident, $value:ident $(, needs $need:ident)?;)*) => {$(
        pub unsafe extern "C-unwind" fn $name($($argument: $type),*) -> c_int {
            // SAFETY: these are the program's own arguments.
            let forward = |real: unsafe extern "C-unwind" fn($($type),*) -> c_int| unsafe { real($($argument),*) };
            $(if registry::needs_guard($function.0) {
                let mut uses = uses::needing(Need::$need, $function.0);
                return uses::first_use(stringify!($name), &mut uses, &|it| it.$name.map(forward));
            })?
            intercepted!($name($($argument),*), |shim, real| {
                let outcome = status(forward(real));
                outcome.inspect_err(|&code| last_error::note(stringify!($name), code, None))?;
                shim.modules.note_attribute($function, $attribute, $value);
                Ok(())
            })
        }
    )*};
}

setters! {
    hipFuncSetAttribute(function: Function, attribute: c_int, value: c_int)
        sets Numbered(attribute), function, value, needs Attribute;
    hipFuncSetCacheConfig(function: Function, config: c_int)
        sets CacheConfig, function, config, needs Registration;
    hipFuncSetSharedMemConfig(function: Function, config: c_int)
        sets SharedMemoryConfig, function, config, needs Registration;
    hipKernelSetAttribute(attribute: c_int, value: c_int, kernel: Function, device: Device)
        sets Numbered(attribute), kernel, value;
    hipKernelSetAttributeForDevice(kernel: Function, attribute: c_int, value: c_int, device: Device)
        sets Numbered(attribute), kernel, value;
    hipKernelSetCacheConfig(kernel: Function, config: c_int, device: Device)
        sets CacheConfig, kernel, config;
}
