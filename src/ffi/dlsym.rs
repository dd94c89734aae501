//! The `dlsym` hook, for programs that open HIP themselves and look its functions up.
//!
//! glibc answers `RTLD_NEXT` and `RTLD_DEFAULT` from the caller's return address. So the export asks `route`
//! where to go and then jumps there, leaving no frame of its own.

use std::arch::naked_asm;
use std::ffi::{CStr, c_char, c_void};
use std::sync::atomic::Ordering;

use super::entry::WAS_LOOKED_UP;
use super::exports;
use crate::runtime::{self, loader};
use crate::{config, process, temp_dir};

#[cfg(target_arch = "x86_64")]
#[unsafe(no_mangle)]
#[unsafe(naked)]
unsafe extern "C-unwind" fn dlsym(handle: *mut c_void, name: *const c_char) -> *mut c_void {
    naked_asm!(
        ".cfi_startproc",
        "endbr64",
        "sub rsp, 24",
        ".cfi_adjust_cfa_offset 24",
        "mov [rsp], rdi",
        "mov [rsp + 8], rsi",
        "call {route}",
        "mov rdi, [rsp]",
        "mov rsi, [rsp + 8]",
        "add rsp, 24",
        ".cfi_adjust_cfa_offset -24",
        "jmp rax",
        ".cfi_endproc",
        route = sym route,
    )
}

#[cfg(target_arch = "aarch64")]
#[unsafe(no_mangle)]
#[unsafe(naked)]
unsafe extern "C-unwind" fn dlsym(handle: *mut c_void, name: *const c_char) -> *mut c_void {
    naked_asm!(
        ".cfi_startproc",
        "stp x29, x30, [sp, #-32]!",
        ".cfi_def_cfa_offset 32",
        ".cfi_offset x29, -32",
        ".cfi_offset x30, -24",
        "mov x29, sp",
        "stp x0, x1, [sp, #16]",
        "bl {route}",
        // A branch target accepts an indirect jump through x16.
        "mov x16, x0",
        "ldp x0, x1, [sp, #16]",
        "ldp x29, x30, [sp], #32",
        ".cfi_def_cfa_offset 0",
        ".cfi_restore x29",
        ".cfi_restore x30",
        "br x16",
        ".cfi_endproc",
        route = sym route,
    )
}

/// HIP looks this up in its compiler library as it starts. With a bad temporary directory it crashes soon after.
const COMPILE: &[u8] = b"amd_comgr_do_action\0";

/// Sanitizers call `dlsym` before they are ready, so for them this allocates nothing and calls no string function.
unsafe extern "C" fn route(handle: *mut c_void, name: *const c_char) -> loader::Dlsym {
    if handle == libc::RTLD_DEFAULT || handle == libc::RTLD_NEXT || name.is_null() {
        return loader::next_dlsym();
    }
    // SAFETY: `name` is the program's C string.
    unsafe { route_by_name(name.cast()) }
}

/// Not inlined: in a build with AddressSanitizer, its stack frame needs the sanitizer to be ready.
#[inline(never)]
unsafe fn route_by_name(name: *const u8) -> loader::Dlsym {
    // SAFETY: `name` is a C string, and each byte is read only if those before it were not its end.
    let starts_with = |prefix: &[u8]| (0..).zip(prefix).all(|(at, &byte)| unsafe { *name.add(at) } == byte);
    if starts_with(b"hip") || starts_with(b"__hip") {
        return look_up_hip;
    }
    if starts_with(COMPILE) {
        let _ = crate::os::catch_panic(temp_dir::check);
    }
    loader::next_dlsym()
}

unsafe extern "C-unwind" fn look_up_hip(handle: *mut c_void, name: *const c_char) -> *mut c_void {
    // SAFETY: these are the program's own arguments.
    let (look_up, text) = unsafe { (|| loader::next_dlsym()(handle, name), CStr::from_ptr(name)) };
    let found = look_up();
    if found.is_null() || loader::is_looking_up() || !exports::is_intercepted(text.to_bytes()) {
        return found;
    }
    WAS_LOOKED_UP.store(true, Ordering::Relaxed);
    if process::is_inside() {
        return found;
    }
    let substitute = crate::os::catch_panic(|| {
        let _unwatched = crate::os::Unwatched::begin();
        process::modules();
        let settings = config::settings();
        let binding =
            (settings.dlsym && !settings.disable).then(|| runtime::bind_to_owner_of(found.addr()))??;
        binding.announce();
        Some(exports::substitute(binding, found.addr()) as *mut c_void)
    });
    // Some programs check `dlerror`, so the lookup that succeeded must be the last.
    let found = look_up();
    substitute.ok().flatten().unwrap_or(found)
}
