//! The way in for every export that does more than forward.

use std::cell::Cell;
use std::ffi::c_int;
use std::sync::atomic::AtomicBool;

use super::process::{self, INSIDE};
use crate::config;
use crate::hip::{Error, Status, returned, status};
use crate::modules::{Context, Modules};
use crate::os::TsanIgnoreGuard;
use crate::runtime::{self, Binding, Functions, Hip};

/// Set once anything has asked by name for a function that we substitute.
pub static WAS_LOOKED_UP: AtomicBool = AtomicBool::new(false);

thread_local!(static CALLER: Cell<usize> = const { Cell::new(0) });

/// Marks this thread as inside the shim until it is dropped.
pub struct Inside {
    was_inside: bool,
    _tsan: TsanIgnoreGuard,
}

impl Inside {
    #[inline]
    pub fn begin() -> Self {
        Self { was_inside: INSIDE.replace(true), _tsan: TsanIgnoreGuard::begin() }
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

/// One call's way to the modules and the runtime.
pub struct Shim {
    pub modules: &'static Modules,
    pub hip: Hip,
    binding: &'static Binding,
    inside: Inside,
}

impl Shim {
    #[inline]
    pub fn enter(caller: Option<usize>) -> Result<Shim, Error> {
        let (modules, binding) = (process::modules(), runtime::bind(caller)?);
        Ok(Shim { modules, hip: Hip::new(binding), binding, inside: Inside::begin() })
    }

    /// The functions that the program's call is passed on to.
    #[inline]
    pub fn real(&self) -> &'static Functions {
        self.inside.functions(self.binding)
    }

    /// Whether the call must reach the runtime untouched.
    #[inline]
    pub fn must_only_forward(&self) -> bool {
        self.inside.is_nested() || config::settings().disable || self.binding.is_ahead_of_us
    }

    pub fn context(&self) -> Context<'_, Hip> {
        Context { modules: self.modules, runtime: &self.hip }
    }
}

/// Runs `handle` with the real function, unless the call must only be forwarded.
#[inline]
pub fn intercept<F: Copy>(
    real_of: impl Fn(&Functions) -> Option<F>,
    forward: impl FnOnce(F) -> c_int,
    handle: impl FnOnce(&Shim, F) -> Status,
) -> c_int {
    returned(Shim::enter(None).and_then(|shim| {
        let real = real_of(shim.real()).ok_or(Error::NOT_SUPPORTED)?;
        if shim.must_only_forward() { status(forward(real)) } else { handle(&shim, real) }
    }))
}

/// [`intercept`] for the export `$name`. The closure gets the shim and the real function.
macro_rules! intercepted {
    ($name:ident($($argument:expr),*), $handle:expr) => {
        $crate::ffi::entry::intercept(
            |functions| functions.$name,
            // SAFETY: these are the program's own arguments.
            |real| unsafe { real($($argument),*) },
            $handle,
        )
    };
}
pub(super) use intercepted;

/// The return address of the load, registration or null launch that this thread has just entered. Read it before any other call.
pub fn caller() -> usize {
    CALLER.get()
}

/// Notes the caller for [`caller`]. Only a naked function can find its own return address.
pub fn set_caller(caller: usize) {
    CALLER.set(caller);
}

/// The body of a naked export that notes its caller, and jumps to `$handler`.
macro_rules! jump_with_caller {
    ($handler:path) => {{
        extern "C-unwind" fn route(caller: usize) -> usize {
            $crate::ffi::entry::set_caller(caller);
            $handler as *const () as usize
        }
        $crate::os::jump_by!(route)
    }};
}
pub(super) use jump_with_caller;
