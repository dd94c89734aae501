//! Whether a module's handle may reach the runtime without passing through hipshim.
//!
//! The runtime knows only the handles of whole modules, so `HIPSHIM_LAZY=auto` slices nothing where that may happen.

use std::ffi::CStr;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::binding::Binding;
use super::loader;

static HAS_ANY_FUNCTION: AtomicBool = AtomicBool::new(false);
static HAS_A_USE_OF_HANDLES: AtomicBool = AtomicBool::new(false);
static HAS_A_LOAD: AtomicBool = AtomicBool::new(false);

impl Binding {
    /// As far as can be told from how the process is linked. It takes no lock.
    pub(super) fn sees_module_calls(&self) -> bool {
        self.is_global && self.exports_only_known_functions()
    }
}

/// Code that has the runtime's own load function too uses its own handles, as a tool behind hipshim does.
pub fn may_modules_be_bypassed() -> bool {
    HAS_ANY_FUNCTION.load(Relaxed) || HAS_A_USE_OF_HANDLES.load(Relaxed) && !HAS_A_LOAD.load(Relaxed)
}

/// The program has a route to every function of the runtime.
pub fn note_any_call_may_bypass() {
    HAS_ANY_FUNCTION.store(true, Relaxed);
}

/// The program looks `name` up with `dlvsym`, or with `RTLD_NEXT` from the address `after`.
pub fn note_lookup_past_us(name: &CStr, after: Option<usize>) {
    let is_any_of =
        |starts: &[&str]| starts.iter().any(|start| name.to_bytes().starts_with(start.as_bytes()));
    let flag = if is_any_of(&["hipGetProcAddress", "hipGetDriverEntryPoint", "dlsym"]) {
        &HAS_ANY_FUNCTION
    } else if is_any_of(&["hipModuleGet", "hipModuleEnumerate", "hipModuleUnload"]) {
        &HAS_A_USE_OF_HANDLES
    } else if is_any_of(&["hipModuleLoad"]) {
        &HAS_A_LOAD
    } else {
        return;
    };
    // A tool that is preloaded ahead of hipshim gets hipshim's function.
    let position = |address| loader::object_at(address).map(|object| object.position);
    if after.is_none_or(|caller| position(caller) >= position(flag.as_ptr().addr())) {
        flag.store(true, Relaxed);
    }
}
