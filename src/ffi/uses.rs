//! The functions that take a compiled-in kernel's address or a variable's symbol.
//!
//! Call path: the stub in `exports`, the handler that `define_uses` makes, and the runtime. A symbol that is not yet known
//! to work goes through `first_use` and `compiled_in::guard` on the way.

use std::ffi::{c_char, c_int, c_uint, c_void};
use std::{iter, ptr};

use super::entry::Inside;
use super::failed_launch::{Kernel, Launch};
use super::forward::{note_failure, pass_on};
use super::process;
use crate::compiled_in::{self, SymbolNeed, Use};
use crate::hip::{self, Error, Function, Shape, Status, Stream};
use crate::runtime::functions::{Dim3, Opaque, with_function_list};
use crate::runtime::{self, Functions, Hip, last_error, layouts};
use crate::{config, os};

/// Most functions name one symbol.
type One = iter::Once<Use>;

fn launch(address: usize, stream: Stream, shape: Option<Shape>) -> One {
    iter::once(Use { address, stream, need: SymbolNeed::Launch, shape })
}

fn checked_launch(address: usize, stream: Stream, shape: Option<Shape>) -> One {
    iter::once(Use { address, stream, need: SymbolNeed::CheckedLaunch, shape })
}

fn shape(Dim3(grid): Dim3, Dim3(block): Dim3, shared_bytes: usize) -> Option<Shape> {
    Some(Shape { grid, block, shared_bytes: shared_bytes as u64 })
}

fn as_launch(Use { address, stream, shape, .. }: Use) -> Option<Launch> {
    Some(Launch { kernel: Kernel::CompiledIn(address), shape: shape?, stream })
}

fn code(address: usize) -> One {
    needing(SymbolNeed::Code, address)
}

pub(super) fn needing(need: SymbolNeed, address: usize) -> One {
    iter::once(Use { address, stream: Stream::NULL, need, shape: None })
}

/// # Safety
/// `pointer` is null, or has a `T` at `offset`.
unsafe fn field<T>(pointer: *const c_void, offset: usize) -> Option<T> {
    // SAFETY: by this function's contract.
    (!pointer.is_null()).then(|| unsafe { pointer.byte_add(offset).cast::<T>().read_unaligned() })
}

/// # Safety
/// `config` is null or a `hipLaunchConfig_t`.
unsafe fn configured_launch(address: usize, config: Opaque) -> One {
    // SAFETY: by this function's contract.
    unsafe {
        let read_shape = || {
            let (grid, block) = (field(config, 0)?, field(config, layouts::LAUNCH_CONFIG_BLOCK_AT)?);
            shape(grid, block, field(config, layouts::LAUNCH_CONFIG_SHARED_BYTES_AT)?)
        };
        launch(address, field(config, layouts::LAUNCH_CONFIG_STREAM_AT).unwrap_or(Stream::NULL), read_shape())
    }
}

/// # Safety
/// `params` is null or a `hipKernelNodeParams`.
unsafe fn kernel_node(params: Opaque) -> impl Iterator<Item = Use> + Clone {
    // SAFETY: by this function's contract.
    unsafe { field(params, layouts::KERNEL_NODE_FUNCTION_AT) }.into_iter().flat_map(code)
}

/// # Safety
/// `params` is null or a `hipGraphNodeParams`.
unsafe fn any_node(params: Opaque) -> impl Iterator<Item = Use> + Clone {
    // SAFETY: by this function's contract.
    unsafe {
        let is_kernel = field(params, 0) == Some(layouts::KERNEL_NODE);
        kernel_node(if is_kernel { params.byte_add(layouts::NODE_PARAMS_UNION_AT) } else { ptr::null_mut() })
    }
}

/// An array of `hipLaunchParams`. The runtime checks `count` before it reads any, so that may be too large.
fn launch_list(launches: Opaque, count: c_int) -> impl Iterator<Item = Use> + Clone {
    let len = u8::try_from(count).map_or(0, usize::from) * layouts::LAUNCH_PARAMS_BYTES;
    let bytes = os::snapshot(launches.addr(), len).unwrap_or_default();
    let word = move |at: usize| Some(usize::from_ne_bytes(*bytes.get(at..)?.first_chunk()?));
    let launch =
        move |at| Some(checked_launch(word(at)?, Stream(word(at + layouts::LAUNCH_PARAMS_STREAM_AT)?), None));
    (0..len).step_by(layouts::LAUNCH_PARAMS_BYTES).filter_map(launch).flatten()
}

/// What one of these functions returns.
pub(super) trait Returned: Copy {
    fn status(self) -> Status;
    fn of(code: Error) -> Self;
}

impl Returned for c_int {
    fn status(self) -> Status {
        hip::status(self)
    }

    fn of(code: Error) -> Self {
        code.number()
    }
}

impl Returned for *const c_char {
    fn status(self) -> Status {
        Ok(())
    }

    fn of(_: Error) -> Self {
        ptr::null()
    }
}

/// Makes a call whose symbol may need registering or checking first. `forward` gives `None` if HIP lacks the function.
#[cold]
#[inline(never)]
pub(super) fn first_use<R: Returned>(
    call: &'static str,
    uses: &mut dyn Iterator<Item = Use>,
    forward: &dyn Fn(&Functions) -> Option<R>,
) -> R {
    let slices = &process::modules().slices;
    let binding = match runtime::bind(None) {
        Ok(binding) => binding,
        Err(code) => return R::of(code),
    };
    let inside = Inside::begin();
    let (mut returned, mut uses) = (None, uses.peekable());
    let launch = uses.peek().copied().and_then(as_launch);
    let outcome = compiled_in::guard(&Hip::new(binding), slices, uses, || {
        returned.insert(forward(inside.functions(binding)).unwrap_or(R::of(Error::NOT_SUPPORTED))).status()
    });
    if let Err(code) = outcome
        && !inside.is_nested()
        && !config::settings().disable
    {
        last_error::note(call, code, None);
        launch.inspect(|launch| _ = launch.explain(code));
    }
    outcome.and_then(|()| returned.ok_or(Error::UNKNOWN)).unwrap_or_else(R::of)
}

macro_rules! return_type {
    () => {
        c_int
    };
    ($type:ty) => {
        $type
    };
}

macro_rules! define_uses {
    (
        intercepted $intercepted:tt forwarded $forwarded:tt
        uses { $($name:ident($($argument:ident: $type:ty),*) $(-> $returned:ty)? => $uses:expr;)* } $($rest:tt)*
    ) => {$(
        pub unsafe extern "C-unwind" fn $name($($argument: $type),*) -> return_type!($($returned)?) {
            #[allow(unused_unsafe, reason = "only some rows read through a pointer")]
            // SAFETY: each row gives its function the arguments that HIP's header promises.
            let mut uses = unsafe { $uses };
            if let Some(binding) = runtime::bound()
                && let (Some(own), Some(next)) = (binding.own.$name, binding.next.$name)
                && uses.clone().all(|used| compiled_in::is_ready(used.address))
            {
                // SAFETY: these are the program's own arguments.
                let returned = unsafe { pass_on!(own, next, ($($argument),*)) };
                if let Err(code) = returned.status() {
                    note_failure(stringify!($name), code, uses.next().and_then(as_launch));
                }
                return returned;
            }
            // SAFETY: as above.
            first_use(stringify!($name), &mut uses, &move |it| it.$name.map(|real| unsafe { real($($argument),*) }))
        }
    )*};
}
with_function_list!(define_uses);
