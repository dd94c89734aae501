//! The symbols with HIP's names, generated from the function list.
//!
//! Each is a stub that asks where its caller's call belongs and jumps there, with the arguments and the return
//! address untouched: to the handler of the same name, or straight into a second runtime.

use std::ffi::c_int;
use std::sync::atomic::Ordering;

use super::entry::WAS_LOOKED_UP;
use crate::hip::Error;
use crate::os::Unwatched;
use crate::process;
use crate::runtime::functions::with_function_list;
use crate::runtime::{Binding, Functions, callers};

mod handlers {
    pub use crate::ffi::attributes::*;
    pub use crate::ffi::capture::*;
    pub use crate::ffi::forward::*;
    pub use crate::ffi::load::*;
    pub use crate::ffi::lookup::*;
    pub use crate::ffi::resolve::*;
    pub use crate::ffi::uses::*;
}

/// Calls `$route` with the return address, and jumps to the result. No export has a floating-point argument.
#[cfg(target_arch = "x86_64")]
macro_rules! jump_by {
    ($route:path) => {
        std::arch::naked_asm!(
            ".cfi_startproc",
            "endbr64",
            "sub rsp, 56",
            ".cfi_adjust_cfa_offset 56",
            "mov [rsp], rdi; mov [rsp + 8], rsi; mov [rsp + 16], rdx",
            "mov [rsp + 24], rcx; mov [rsp + 32], r8; mov [rsp + 40], r9",
            "mov rdi, [rsp + 56]",
            "call {route}",
            "mov rdi, [rsp]; mov rsi, [rsp + 8]; mov rdx, [rsp + 16]",
            "mov rcx, [rsp + 24]; mov r8, [rsp + 32]; mov r9, [rsp + 40]",
            "add rsp, 56",
            ".cfi_adjust_cfa_offset -56",
            "jmp rax",
            ".cfi_endproc",
            route = sym $route,
        )
    };
}

#[cfg(target_arch = "aarch64")]
macro_rules! jump_by {
    ($route:path) => {
        std::arch::naked_asm!(
            ".cfi_startproc",
            "stp x29, x30, [sp, #-80]!",
            ".cfi_def_cfa_offset 80",
            ".cfi_offset x29, -80",
            ".cfi_offset x30, -72",
            "mov x29, sp",
            "stp x0, x1, [sp, #16]; stp x2, x3, [sp, #32]; stp x4, x5, [sp, #48]; stp x6, x7, [sp, #64]",
            "mov x0, x30",
            "bl {route}",
            // A branch target accepts an indirect jump through x16.
            "mov x16, x0",
            "ldp x0, x1, [sp, #16]; ldp x2, x3, [sp, #32]; ldp x4, x5, [sp, #48]; ldp x6, x7, [sp, #64]",
            "ldp x29, x30, [sp], #80",
            ".cfi_def_cfa_offset 0",
            ".cfi_restore x29",
            ".cfi_restore x30",
            "br x16",
            ".cfi_endproc",
            route = sym $route,
        )
    };
}

#[cold]
#[inline(never)]
fn route_new_caller(caller: usize, handler: usize, address_in: fn(&Functions) -> Option<usize>) -> usize {
    extern "C" fn not_supported() -> c_int {
        Error::NOT_SUPPORTED.number()
    }
    let _unwatched = Unwatched::begin();
    process::modules();
    match callers::other_runtime(caller) {
        Some(other) => address_in(&other.next).unwrap_or(not_supported as *const () as usize),
        None => handler,
    }
}

macro_rules! export {
    ($($name:ident)*) => {$(
        #[unsafe(no_mangle)]
        #[unsafe(naked)]
        unsafe extern "C-unwind" fn $name() {
            extern "C-unwind" fn route(caller: usize) -> usize {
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
        /// Whether a program that looks `name` up must get our export.
        pub(super) fn is_intercepted(name: &[u8]) -> bool {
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
        forwarded { $($forwarded:ident $forwarded_arguments:tt;)* }
        uses { $($uses:ident $uses_arguments:tt $(-> $uses_returned:ty)? => $needs:expr;)* }
        registration { $($registration:ident $registration_arguments:tt -> $registration_returned:ty;)* }
        used $used:tt
    ) => {
        use super::register::{$($registration),*};
        export!($($intercepted)* $($forwarded)* $($uses)*);
        substitute!($($intercepted)* $($uses)* $($registration)*);
    };
}
with_function_list!(define_exports);
