//! `__hipRegisterFatBinary` and its relatives, which constructors call.
//!
//! Call path: the export here, `compiled_in::register` or its index of symbols, and the runtime.
//! They neither start HIP nor fix hipshim's settings. All but the first go to the runtime that made their handle.

use std::ffi::{CStr, c_char, c_int, c_uint, c_void};

use super::entry::{self, Inside, jump_with_caller};
use super::process;
use crate::compiled_in::{self, FatBinary, Owner, Symbol};
use crate::config;
use crate::hip::SymbolKind;
use crate::runtime::functions::Opaque;
use crate::runtime::{self, Functions, callers};

#[unsafe(no_mangle)]
#[unsafe(naked)]
pub unsafe extern "C-unwind" fn __hipRegisterFatBinary(wrapper: *const c_void) -> usize {
    jump_with_caller!(register_fat_binary)
}

unsafe extern "C-unwind" fn register_fat_binary(wrapper: *const c_void) -> usize {
    let caller = entry::caller();
    let inside = Inside::begin();
    process::install_fork_handlers();
    let other = callers::other_runtime_of_new_library(caller);
    let Ok(binding) = other.map_or_else(|| runtime::bind(Some(caller)), Ok) else { return 0 };
    let functions = inside.functions(binding);
    // SAFETY: this is the program's own argument.
    let forward = || functions.__hipRegisterFatBinary.map_or(0, |real| unsafe { real(wrapper) });
    if other.is_some() {
        compiled_in::add_forwarded(forward(), functions)
    } else if inside.is_nested() || wrapper.is_null() || config::provisional_settings().disable {
        forward()
    } else {
        // SAFETY: `compiled_in` keeps it until the binary is unregistered.
        let fat = unsafe { FatBinary::new(wrapper) };
        let address = if fat.is_embedded() { wrapper.addr() } else { caller };
        // SAFETY: the program's call is in progress.
        compiled_in::register(binding, fat, address, |fat| unsafe { fat.register(functions) })
    }
}

/// The runtime that knows the handle.
fn functions_of(inside: &Inside, owner: &Owner) -> Option<&'static Functions> {
    match owner {
        Owner::Served | Owner::HeldBack(_) => Some(inside.functions(runtime::bind(None).ok()?)),
        Owner::Other(functions) => Some(functions),
        Owner::Refused => None,
    }
}

/// Where a symbol's registration goes. A binary that is held back is registered for it.
///
/// # Safety
/// `name` is a C string.
unsafe fn destination(
    inside: &Inside,
    owner: &Owner,
    handle: usize,
    name: *const c_char,
) -> Option<(&'static Functions, usize)> {
    let functions = functions_of(inside, owner)?;
    let Owner::HeldBack(binary) = owner else { return Some((functions, handle)) };
    // SAFETY: by this function's contract.
    Some((
        functions,
        compiled_in::register_now(functions, binary, unsafe { CStr::from_ptr(name) }.to_bytes())?,
    ))
}

macro_rules! register_symbol {
    ($($function:ident($handle:ident, $($argument:ident: $type:ty),*) as $kind:ident($address:ident, $name:ident);)*) => {$(
        #[unsafe(no_mangle)]
        pub unsafe extern "C-unwind" fn $function($handle: usize, $($argument: $type),*) {
            let inside = Inside::begin();
            let (owner, handle) = compiled_in::add_symbol($handle, |fat| {
                // SAFETY: the name is a C string, and the symbol stays with its binary.
                Symbol::new($address, unsafe { fat.keep_name($name) }, SymbolKind::$kind)
            });
            // SAFETY: the name is a C string.
            if let Some((functions, handle)) = unsafe { destination(&inside, &owner, handle, $name) }
                && let Some(real) = functions.$function
            {
                // SAFETY: these are the program's own arguments, with a handle that the runtime may keep.
                unsafe { real(handle, $($argument),*) }
            }
        }
    )*};
}

register_symbol! {
    __hipRegisterFunction(
        handle, address: usize, host_name: *const c_char, name: *const c_char, thread_limit: c_uint,
        thread: Opaque, block: Opaque, block_size: Opaque, grid_size: Opaque, warp_size: Opaque
    ) as Kernel(address, name);
    __hipRegisterVar(
        handle, address: usize, name: *const c_char, device_name: *const c_char, is_extern: c_int, size: usize,
        is_constant: c_int, is_global: c_int
    ) as Variable(address, name);
}

macro_rules! register_at_once {
    ($($function:ident($handle:ident, $($argument:ident: $type:ty),*) named $name:ident;)*) => {$(
        #[unsafe(no_mangle)]
        pub unsafe extern "C-unwind" fn $function($handle: usize, $($argument: $type),*) {
            let inside = Inside::begin();
            // SAFETY: the name is a C string.
            if let Some((functions, handle)) = unsafe { destination(&inside, &compiled_in::owner_of($handle), $handle, $name) }
                && let Some(real) = functions.$function
            {
                // SAFETY: these are the program's own arguments, with the runtime's handle for that binary.
                unsafe { real(handle, $($argument),*) }
            }
        }
    )*};
}

register_at_once! {
    __hipRegisterManagedVar(handle, pointer: Opaque, value: Opaque, name: *const c_char, size: usize, align: c_uint)
        named name;
    __hipRegisterSurface(
        handle, address: usize, name: *const c_char, device_name: *const c_char, kind: c_int, is_extern: c_int
    ) named name;
    __hipRegisterTexture(
        handle, address: usize, name: *const c_char, device_name: *const c_char, kind: c_int, is_normalised: c_int,
        is_extern: c_int
    ) named name;
}

#[unsafe(no_mangle)]
pub unsafe extern "C-unwind" fn __hipUnregisterFatBinary(handle: usize) {
    let inside = Inside::begin();
    process::start_if_reporting();
    compiled_in::unregister(handle, |owner| functions_of(&inside, owner));
}
