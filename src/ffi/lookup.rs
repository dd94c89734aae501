//! `hipModuleGet*` and `hipModuleEnumerateFunctions`.
//!
//! Call path: the stub in `exports`, the handler here, and `modules::lookup`.

use std::ffi::{CStr, c_char, c_int, c_uint};

use super::entry::{Shim, intercepted};
use super::pointers;
use crate::diag::Name;
use crate::hip::{Function, Handle, Status, status};
use crate::modules::lookup;
use crate::modules::lookup::{Asker, Query};
use crate::runtime::functions::Opaque;
use crate::runtime::last_error;

pub unsafe extern "C-unwind" fn hipModuleGetFunction(
    function: *mut Function,
    module: Handle,
    name: *const c_char,
) -> c_int {
    const CALL: &str = "hipModuleGetFunction";
    intercepted!(hipModuleGetFunction(function, module, name), |shim, real| {
        // SAFETY: the name is null or a C string.
        let kernel = unsafe { pointers::text(name) };
        last_error::check_pending(&shim.hip, || Name(kernel.map_or(&[][..], CStr::to_bytes).into()))?;
        let Some(kernel) = kernel.filter(|_| !function.is_null()) else {
            // SAFETY: the program's own arguments, with a handle that the runtime may see.
            return query(shim, (CALL, module), Query::Nothing, |module| unsafe {
                real(function, module, name)
            });
        };
        let found = lookup::kernel(shim.context(), module, kernel, Asker::Program)
            .inspect_err(|&code| last_error::note_lookup(CALL, code))?;
        // SAFETY: `function` is the program's place for the result.
        unsafe { pointers::put(function, found) };
        Ok(())
    })
}

pub unsafe extern "C-unwind" fn hipModuleGetGlobal(
    address: Opaque,
    size: Opaque,
    module: Handle,
    name: *const c_char,
) -> c_int {
    intercepted!(hipModuleGetGlobal(address, size, module, name), |shim, real| {
        // SAFETY: the name is null or a C string.
        let wanted = match unsafe { variable(name) } {
            Query::Variable(name) if address.is_null() || size.is_null() => Query::PartOfVariable(name),
            whole => whole,
        };
        // SAFETY: the program's own arguments, with a handle that the runtime may see.
        query(shim, ("hipModuleGetGlobal", module), wanted, |m| unsafe { real(address, size, m, name) })
    })
}

pub unsafe extern "C-unwind" fn hipModuleGetTexRef(
    texture: Opaque,
    module: Handle,
    name: *const c_char,
) -> c_int {
    intercepted!(hipModuleGetTexRef(texture, module, name), |shim, real| {
        // SAFETY: the program's own arguments, with a handle that the runtime may see.
        unsafe { query(shim, ("hipModuleGetTexRef", module), variable(name), |m| real(texture, m, name)) }
    })
}

pub unsafe extern "C-unwind" fn hipModuleGetFunctionCount(count: *mut c_uint, module: Handle) -> c_int {
    intercepted!(hipModuleGetFunctionCount(count, module), |shim, real| {
        // SAFETY: the program's own arguments, with a handle that the runtime may see.
        query(shim, ("hipModuleGetFunctionCount", module), Query::AllKernels, |m| unsafe { real(count, m) })
    })
}

pub unsafe extern "C-unwind" fn hipModuleEnumerateFunctions(
    functions: *mut Function,
    room: c_uint,
    module: Handle,
) -> c_int {
    const CALL: &str = "hipModuleEnumerateFunctions";
    intercepted!(hipModuleEnumerateFunctions(functions, room, module), |shim, real| {
        // The runtime does not say how many it wrote, and the rest of the array may be uninitialised.
        let mut count = 0;
        if let Some(count_of) =
            shim.hip.functions().hipModuleGetFunctionCount.filter(|_| !functions.is_null())
        {
            let count = &raw mut count;
            // SAFETY: `count` is writable, and the runtime may see the handle.
            query(shim, (CALL, module), Query::AllKernels, |module| unsafe { count_of(count, module) })?;
        }
        // SAFETY: the program's own arguments, with a handle that the runtime may see.
        query(shim, (CALL, module), Query::AllKernels, |module| unsafe { real(functions, room, module) })?;
        if count > 0 {
            // SAFETY: the runtime has just written this many.
            let written = unsafe { std::slice::from_raw_parts_mut(functions, count.min(room) as usize) };
            lookup::note_enumerated(shim.context(), (CALL, module), written)?;
        }
        Ok(())
    })
}

/// # Safety
/// `name` is null or a C string that lasts for `'a`.
unsafe fn variable<'a>(name: *const c_char) -> Query<'a> {
    // SAFETY: by this function's contract.
    unsafe { pointers::text(name) }.map_or(Query::Nothing, |name| Query::Variable(name.to_bytes()))
}

fn query(shim: &Shim, asked: (&'static str, Handle), query: Query, real: impl Fn(Handle) -> c_int) -> Status {
    let outcome = lookup::query(shim.context(), asked, query, |module| status(real(module)));
    outcome.inspect_err(|&code| last_error::note_lookup(asked.0, code))
}
