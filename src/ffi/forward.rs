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

macro_rules! define_forwarded {
    (intercepted $intercepted:tt forwarded { $($name:ident($($argument:ident: $type:ty),*) $(=> $launch:expr)?;)* } $($rest:tt)*) => {$(
        pub unsafe extern "C-unwind" fn $name($($argument: $type),*) -> c_int {
            let real = match runtime::bind(None) {
                Ok(binding) => binding.next.$name,
                Err(code) => return code.number(),
            };
            // SAFETY: these are the program's own arguments.
            let returned = real.map_or(Error::NOT_SUPPORTED.number(), |real| unsafe { real($($argument),*) });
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
