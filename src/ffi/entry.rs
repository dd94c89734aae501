//! The way in for every export that does more than forward.

use std::ffi::c_int;
use std::sync::atomic::AtomicBool;

use crate::config;
use crate::hip::{self, Error, Status};
use crate::ops::{Modules, Ops};
use crate::os::Unwatched;
use crate::process::{self, INSIDE};
use crate::runtime::{self, Binding, Functions, Hip};

/// Set once anything has asked by name for a function that we substitute.
pub static WAS_LOOKED_UP: AtomicBool = AtomicBool::new(false);

/// Marks this thread as inside the shim until it is dropped.
pub struct Inside {
    was_inside: bool,
    _unwatched: Unwatched,
}

impl Inside {
    #[inline]
    pub fn begin() -> Self {
        Self { was_inside: INSIDE.replace(true), _unwatched: Unwatched::begin() }
    }

    /// Whether this call comes from within one of the shim's own calls into the runtime.
    pub fn is_nested(&self) -> bool {
        self.was_inside
    }

    /// A preload behind us may have got our function from `dlsym`, so going through it again would loop.
    #[inline]
    pub fn functions(&self, binding: &'static Binding) -> &'static Functions {
        if self.was_inside { &binding.own } else { &binding.next }
    }
}

impl Drop for Inside {
    #[inline]
    fn drop(&mut self) {
        INSIDE.set(self.was_inside);
    }
}

pub struct Shim {
    pub modules: &'static Modules,
    pub hip: Hip,
    inside: Inside,
}

impl Shim {
    #[inline]
    fn over(modules: &'static Modules, binding: &'static Binding) -> Shim {
        Shim { modules, hip: Hip::new(binding), inside: Inside::begin() }
    }

    /// For hipshim's own API.
    pub fn enter(caller: Option<usize>) -> Result<Shim, Error> {
        let modules = process::modules();
        let binding = runtime::bind(caller)?;
        binding.announce();
        Ok(Shim::over(modules, binding))
    }

    pub fn ops(&self) -> Ops<'_, Hip> {
        Ops { modules: self.modules, runtime: &self.hip }
    }
}

/// Runs `handle` with the real function, or calls that untouched where the shim must keep out.
#[inline]
pub fn intercept<F: Copy>(
    caller: Option<usize>,
    real_of: impl Fn(&Functions) -> Option<F>,
    forward: impl FnOnce(F) -> c_int,
    handle: impl FnOnce(&Shim, F) -> Status,
) -> c_int {
    let modules = process::modules();
    let binding = match runtime::bind(caller) {
        Ok(binding) => binding,
        Err(code) => return code.number(),
    };
    let shim = Shim::over(modules, binding);
    match real_of(shim.inside.functions(binding)) {
        None => Error::NOT_SUPPORTED.number(),
        Some(real) if shim.inside.is_nested() || config::settings().disable || binding.is_ahead_of_us => {
            forward(real)
        }
        Some(real) => hip::returned(handle(&shim, real)),
    }
}

/// [`intercept`] for the export `$name`. The closure gets the shim and the real function.
macro_rules! intercepted {
    ($name:ident($($argument:expr),*) $(from $caller:expr)?, $handle:expr) => {
        $crate::ffi::entry::intercept(
            None$(.or(Some($caller)))?,
            |functions| functions.$name,
            // SAFETY: these are the program's own arguments.
            |real| unsafe { real($($argument),*) },
            $handle,
        )
    };
}
pub(super) use intercepted;

/// The body of a naked export that jumps to `$target`, with its own return address as a sixth argument.
macro_rules! jump_with_caller {
    ($target:path) => {{
        #[cfg(target_arch = "x86_64")]
        std::arch::naked_asm!(".cfi_startproc", "mov r9, [rsp]", "jmp {}", ".cfi_endproc", sym $target);
        #[cfg(target_arch = "aarch64")]
        std::arch::naked_asm!(".cfi_startproc", "mov x5, x30", "b {}", ".cfi_endproc", sym $target);
    }};
}
pub(super) use jump_with_caller;

/// An argument register that the export does not use, on the way to the sixth.
pub type Unused = std::mem::MaybeUninit<usize>;
