//! The symbols with HIP's names, generated from the list in `runtime::functions`.
//!
//! Call path: the program, the stub here, and then the handler of the same name in this folder. The stub jumps, with the
//! arguments and the return address untouched. A caller that links a second runtime is sent straight there instead.

use std::ffi::c_int;
use std::sync::atomic::Ordering;

use super::entry::{self, WAS_LOOKED_UP};
use super::process;
use crate::hip::Error;
use crate::os::{TsanIgnoreGuard, jump_by};
use crate::runtime::functions::with_function_list;
use crate::runtime::{Binding, Functions, callers};

mod handlers {
    pub use crate::ffi::attributes::*;
    pub use crate::ffi::capture::*;
    pub use crate::ffi::forward::*;
    pub use crate::ffi::graph::*;
    pub use crate::ffi::load::*;
    pub use crate::ffi::lookup::*;
    pub use crate::ffi::resolve::*;
    pub use crate::ffi::uses::*;
}

#[cold]
#[inline(never)]
fn route_new_caller(caller: usize, handler: usize, address_in: fn(&Functions) -> Option<usize>) -> usize {
    extern "C" fn not_supported() -> c_int {
        Error::NOT_SUPPORTED.number()
    }
    let _tsan = TsanIgnoreGuard::begin();
    process::modules();
    match callers::other_runtime(caller) {
        Some(other) => address_in(&other.next).unwrap_or(not_supported as *const () as usize),
        None => handler,
    }
}

/// The first argument says whether the handlers need to know their caller. The launch of a null kernel always does.
macro_rules! export {
    ($notes_caller:literal, $($name:ident)*) => {$(
        #[unsafe(no_mangle)]
        #[unsafe(naked)]
        unsafe extern "C-unwind" fn $name() {
            extern "C-unwind" fn route(caller: usize, first_argument: usize) -> usize {
                if $notes_caller || first_argument == 0 {
                    entry::set_caller(caller);
                }
                let handler = handlers::$name as *const () as usize;
                if callers::is_served(caller) {
                    return handler;
                }
                route_new_caller(caller, handler, |functions| functions.$name.map(|real| real as usize))
            }
            jump_by!(route)
        }
    )*};
}

macro_rules! substitute {
    ($($name:ident)*) => {
        /// Whether a program that looks `name` up gets our export.
        pub(super) fn is_exported(name: &[u8]) -> bool {
            [$(stringify!($name)),*].iter().any(|ours| ours.as_bytes() == name)
        }

        /// Our export for the runtime's function at `address`. Another runtime's functions are left alone.
        pub(super) fn substitute(binding: &Binding, address: usize) -> usize {
            $(if binding.own.$name.is_some_and(|own| own as usize == address) {
                WAS_LOOKED_UP.store(true, Ordering::Relaxed);
                return $name as *const () as usize;
            })*
            address
        }
    };
}

macro_rules! define_exports {
    (
        intercepted { $($intercepted:ident $intercepted_arguments:tt;)* }
        forwarded { $($forwarded:ident $forwarded_arguments:tt $(=> $launch:expr)?;)* }
        uses { $($uses:ident $uses_arguments:tt $(-> $uses_returned:ty)? => $needs:expr;)* }
        registration { $($registration:ident $registration_arguments:tt -> $registration_returned:ty;)* }
        loads { $($load:ident $load_arguments:tt;)* }
        used $used:tt
    ) => {
        use super::register::{$($registration),*};
        export!(true, $($load)*);
        export!(false, $($intercepted)* $($forwarded)* $($uses)*);
        substitute!($($load)* $($intercepted)* $($forwarded)* $($uses)* $($registration)*);
    };
}
with_function_list!(define_exports);
