//! Exports that only pass their arguments on: no lock, no table.
//!
//! Call path: the stub in `exports`, the handler here, and the runtime.

use std::ffi::{c_int, c_uint};

use super::failed_launch::{Kernel, Launch};
use super::process;
use crate::config;
use crate::diag::{self, Message};
use crate::hip::{self, Error, Function, Handle, Shape, Stream};
use crate::os::TsanIgnoreGuard;
use crate::runtime::functions::{Opaque, with_function_list};
use crate::runtime::{self, last_error};

fn launch(
    function: Function,
    grid: [u32; 3],
    block: [u32; 3],
    shared_bytes: u64,
    stream: Stream,
) -> Option<Launch> {
    Some(Launch { kernel: Kernel::Function(function), shape: Shape { grid, block, shared_bytes }, stream })
}

/// Calls the next preload's function, or the runtime's own if this call has come back from that preload.
macro_rules! pass_on {
    ($own:ident, $next:ident, $arguments:tt) => {
        // Only a preload behind us that looked our function up can call us back.
        if $own as usize != $next as usize && $crate::ffi::entry::WAS_LOOKED_UP.load(std::sync::atomic::Ordering::Relaxed) {
            let inside = $crate::ffi::entry::Inside::begin();
            (if inside.is_nested() { $own } else { $next }) $arguments
        } else {
            $next $arguments
        }
    };
}
pub(super) use pass_on;

macro_rules! define_forwarded {
    (intercepted $intercepted:tt forwarded { $($name:ident($($argument:ident: $type:ty),*) $(=> $launch:expr)?;)* } $($rest:tt)*) => {$(
        pub unsafe extern "C-unwind" fn $name($($argument: $type),*) -> c_int {
            let binding = match runtime::bind(None) {
                Ok(binding) => binding,
                Err(code) => return code.number(),
            };
            let (Some(own), Some(next)) = (binding.own.$name, binding.next.$name) else { return Error::NOT_SUPPORTED.number() };
            // SAFETY: these are the program's own arguments.
            let returned = unsafe { pass_on!(own, next, ($($argument),*)) };
            if let Err(code) = hip::status(returned) {
                note_failure(stringify!($name), code, None$(.or($launch))?);
            }
            returned
        }
    )*};
}
with_function_list!(define_forwarded);

#[cold]
#[inline(never)]
pub(super) fn note_failure(call: &'static str, code: Error, launch: Option<Launch>) {
    let _tsan = TsanIgnoreGuard::begin();
    if !process::is_inside() && !config::settings().disable {
        last_error::note(call, code, None);
        if !launch.is_some_and(|launch| launch.explain(code)) {
            diag::fail(Message::CallFailed { call, code });
        }
    }
}
