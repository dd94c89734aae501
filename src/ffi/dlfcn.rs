//! The hooks on `dlsym`, `dlvsym` and `dlopen`, for programs that find HIP's functions by themselves.
//!
//! Call path: the export, its `route_` function, and a jump to the next hook, to glibc or to `look_up_hip`. The jump leaves
//! no frame, since glibc goes by the return address for `RTLD_NEXT`, `RTLD_DEFAULT`, `$ORIGIN` and run paths.
//!
//! Sanitizers make these calls before they are ready. Until a route knows that the call is about HIP, it allocates
//! nothing and calls no string function. What follows is in functions that are not inlined, since in a build with
//! AddressSanitizer their stack frames need the sanitizer too.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::sync::atomic::Ordering;

use super::entry::{Inside, WAS_LOOKED_UP};
use super::{exports, process};
use crate::diag::recorder;
use crate::os::link_map::{LinkMap, starts_with};
use crate::os::{TsanIgnoreGuard, catch_panic, jump_by};
use crate::runtime::{self, bypass, loader, own_pointers, temp_dir};
use crate::{compiled_in, config};

#[unsafe(no_mangle)]
#[unsafe(naked)]
unsafe extern "C-unwind" fn dlsym(handle: *mut c_void, name: *const c_char) -> *mut c_void {
    jump_by!(route_dlsym)
}

#[unsafe(no_mangle)]
#[unsafe(naked)]
unsafe extern "C-unwind" fn dlvsym(
    handle: *mut c_void,
    name: *const c_char,
    version: *const c_char,
) -> *mut c_void {
    jump_by!(route_dlvsym)
}

#[unsafe(no_mangle)]
#[unsafe(naked)]
unsafe extern "C-unwind" fn dlopen(path: *const c_char, flags: c_int) -> *mut c_void {
    jump_by!(route_dlopen)
}

/// HIP looks this up in its compiler library as it starts. With a bad temporary directory it crashes soon after.
const COMPILE: &[u8] = b"amd_comgr_do_action\0";

unsafe extern "C-unwind" fn route_dlsym(caller: usize, handle: *mut c_void, name: *const c_char) -> usize {
    // SAFETY: `name` is null or the program's C string, and the call from `caller` is in progress.
    unsafe {
        if name.is_null() {
        } else if starts_with(name, b"hip") || starts_with(name, b"__hip") {
            return route_hip_name(handle, name, caller);
        } else if starts_with(name, COMPILE) {
            check_temp_dir();
        } else if starts_with(name, b"dlsym\0") && handle != libc::RTLD_DEFAULT {
            note_bypass();
        }
    }
    loader::next_dlsym()
}

/// Our exports have no symbol version, so this finds the runtime's own functions.
unsafe extern "C-unwind" fn route_dlvsym(_caller: usize, _: *mut c_void, name: *const c_char) -> usize {
    // SAFETY: `name` is null or the program's C string.
    unsafe {
        if !name.is_null() && (starts_with(name, b"hip") || starts_with(name, b"dlsym\0")) {
            note_lookup_past_us(name, None);
        }
    }
    loader::next_dlvsym()
}

/// A library that is opened with `RTLD_DEEPBIND` binds to the runtime that it links, and to glibc's `dlsym`.
unsafe extern "C-unwind" fn route_dlopen(_caller: usize, _: *const c_char, flags: c_int) -> usize {
    if flags & libc::RTLD_DEEPBIND != 0 {
        note_bypass();
    }
    loader::next_dlopen()
}

#[inline(never)]
unsafe fn route_hip_name(handle: *mut c_void, name: *const c_char, caller: usize) -> usize {
    let _tsan = TsanIgnoreGuard::begin();
    // SAFETY: `name` is the program's C string.
    let text = unsafe { CStr::from_ptr(name) };
    if loader::is_looking_up() {
        return loader::next_dlsym();
    }
    if !exports::is_exported(text.to_bytes()) {
        if handle != libc::RTLD_DEFAULT {
            let _ = catch_panic(recorder::note_hip_lookup);
        }
        return loader::next_dlsym();
    }
    if handle == libc::RTLD_NEXT {
        // SAFETY: as above.
        unsafe { note_lookup_past_us(name, Some(caller)) };
        return loader::next_dlsym();
    }
    let is_default = handle == libc::RTLD_DEFAULT;
    if is_default || handle == LinkMap::program().handle() {
        // Programs ask in this way whether HIP is loaded, and whether it has a function.
        let is_defined = catch_panic(|| runtime::is_defined_without_us(text, is_default.then_some(caller)));
        if is_defined == Ok(false) {
            return find_nothing as *const () as usize;
        }
    } else {
        // SAFETY: the call from `caller` is in progress.
        let _ = catch_panic(|| unsafe { own_pointers::rebind(caller) });
    }
    if is_default { loader::next_dlsym() } else { look_up_hip as *const () as usize }
}

/// Fails as the bare lookup would, with a `dlerror` that names the symbol.
unsafe extern "C-unwind" fn find_nothing(_: *mut c_void, name: *const c_char) -> *mut c_void {
    // SAFETY: `name` is the program's C string.
    unsafe { loader::real_dlsym(libc::RTLD_NEXT, name) }
}

unsafe extern "C-unwind" fn look_up_hip(handle: *mut c_void, name: *const c_char) -> *mut c_void {
    // SAFETY: these are the program's own arguments.
    let (look_up, text) = unsafe { (|| loader::real_dlsym(handle, name), CStr::from_ptr(name)) };
    let found = look_up().addr();
    let is_intercepted = found != 0 && exports::is_exported(text.to_bytes());
    WAS_LOOKED_UP.fetch_or(is_intercepted, Ordering::Relaxed);
    let substitute =
        (is_intercepted && !process::is_inside()).then(|| catch_panic(|| substitute(found)).ok()?);
    // Some programs check `dlerror`, so their own lookup must be the last.
    let found = look_up();
    substitute.flatten().map_or(found, |ours| ours as *mut c_void)
}

/// Our export, if the program is to get that for the function at `address`.
fn substitute(address: usize) -> Option<usize> {
    let _tsan = TsanIgnoreGuard::begin();
    process::modules();
    let settings = config::settings();
    let binding = runtime::bind_to_owner_of(address)?;
    let ours = exports::substitute(binding, address);
    if !settings.dlsym || settings.disable {
        return None;
    }
    if ours == address && !loader::is_ours(address) {
        binding.look_for_second_runtime();
    }
    binding.announce();
    (!binding.is_ahead_of_us).then_some(ours)
}

#[inline(never)]
unsafe fn note_lookup_past_us(name: *const c_char, after: Option<usize>) {
    // SAFETY: `name` is the program's C string.
    let (name, _inside) = (unsafe { CStr::from_ptr(name) }, Inside::begin());
    bypass::note_lookup_past_us(name, after);
    if runtime::leads_to_a_use(name) {
        compiled_in::stop_holding_back();
    }
}

#[inline(never)]
fn note_bypass() {
    let _inside = Inside::begin();
    bypass::note_any_call_may_bypass();
    compiled_in::stop_holding_back();
}

#[inline(never)]
fn check_temp_dir() {
    let _ = catch_panic(temp_dir::check);
}
