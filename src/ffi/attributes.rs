//! `hipFuncSetAttribute` and its relatives.
//!
//! Call path: the stub in `exports` and the handler here. A compiled-in kernel's first use goes on to `uses::first_use`,
//! and any other function to the runtime and then the table.

use std::ffi::c_int;

use super::entry::{Shim, intercepted};
use super::uses;
use crate::compiled_in::{self, SymbolNeed};
use crate::hip::{Device, Function, status};
use crate::modules::Attribute;
use crate::modules::Attribute::{CacheConfig, Numbered, SharedMemoryConfig};
use crate::runtime::{Quirk, Runtime, last_error, layouts};

/// The value to set. Handles that share a kernel share its limit on dynamic shared memory, so lowering that
/// through one of them could make the runtime refuse another's launch.
fn keep_shared_limit(shim: &Shim, function: Function, attribute: Attribute, value: c_int) -> c_int {
    let current_limit = || {
        let device = shim.modules.table.with(|table| table.device_if_shared(function)).ok()??;
        let is_enforced = shim.hip.caps(device).has(Quirk::EnforcesSharedMemoryLimit);
        // SAFETY: the table has the function, so it is live.
        let ask = || unsafe { shim.hip.function_attribute(function, layouts::SHARED_MEMORY_LIMIT) }.ok();
        (is_enforced && shim.hip.current_device() == Ok(device)).then(ask)?
    };
    if attribute == Numbered(layouts::SHARED_MEMORY_LIMIT) && value >= 0 {
        value.max(current_limit().unwrap_or(value))
    } else {
        value
    }
}

macro_rules! setters {
    ($($name:ident($($argument:ident: $type:ty),*) sets $attribute:expr, $function:ident, $value:ident $(, needs $need:ident)?;)*) => {$(
        pub unsafe extern "C-unwind" fn $name($($argument: $type),*) -> c_int {
            #[allow(unused_variables, reason = "only some rows take a kernel's address")]
            // SAFETY: these are the program's own arguments.
            let forward = |real: unsafe extern "C-unwind" fn($($type),*) -> c_int| unsafe { real($($argument),*) };
            $(if compiled_in::needs_guard($function.0) {
                let mut uses = uses::needing(SymbolNeed::$need, $function.0);
                return uses::first_use(stringify!($name), &mut uses, &|it| it.$name.map(forward));
            })?
            intercepted!($name($($argument),*), |shim, real| {
                let $value = keep_shared_limit(shim, $function, $attribute, $value);
                // SAFETY: these are the program's own arguments, or a higher limit.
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
        sets Numbered(attribute), function, value, needs Attribute;
    hipFuncSetCacheConfig(function: Function, config: c_int)
        sets CacheConfig, function, config, needs CacheConfig;
    hipFuncSetSharedMemConfig(function: Function, config: c_int)
        sets SharedMemoryConfig, function, config, needs Registration;
    hipKernelSetAttribute(attribute: c_int, value: c_int, kernel: Function, device: Device)
        sets Numbered(attribute), kernel, value;
    hipKernelSetAttributeForDevice(kernel: Function, attribute: c_int, value: c_int, device: Device)
        sets Numbered(attribute), kernel, value;
    hipKernelSetCacheConfig(kernel: Function, config: c_int, device: Device)
        sets CacheConfig, kernel, config;
}
