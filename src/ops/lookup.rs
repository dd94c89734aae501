//! Lookups: translating the handle, loading the part that is needed, and avoiding the runtime's aborts.

use std::ffi::CStr;

use super::modules::Ops;
use super::real::{self, Loaded, Need};
use crate::diag::{self, Event, Message, Name};
use crate::explain;
use crate::failure::LoadCause;
use crate::hip::{Device, Error, Function, Handle, Status};
use crate::module::Wanted;
use crate::os::Uncancellable;
use crate::runtime::{Quirk, Runtime};
use crate::table::{NotLive, View};

/// What a call other than a well-formed kernel lookup wants of a module.
#[derive(Clone, Copy)]
pub enum Query<'a> {
    Variable(&'a [u8]),
    /// The call has a place for the variable's address or for its size, but not for both.
    PartOfVariable(&'a [u8]),
    AllKernels,
    /// The call has a bad argument, which is the runtime's to reject.
    Nothing,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Asker {
    Program,
    /// It has fallbacks of its own.
    Rotation,
}

/// `hipModuleGetFunction`, after the check for a pending error.
#[inline]
pub fn kernel<R: Runtime>(ops: Ops<R>, handle: Handle, name: &CStr, asker: Asker) -> Result<Function, Error> {
    let (table, runtime) = (&ops.modules.table, ops.runtime);
    let known_or_view =
        table.with(|it| it.known_kernel(handle, name.to_bytes()).ok_or_else(|| it.view(handle)))?;
    match known_or_view {
        Ok((function, home)) => {
            let current = runtime.current_device()?;
            if current != home
                && let Ok(Ok(view)) = table.with(|table| table.view(handle))
            {
                warn_of_device(&view, name.to_bytes(), current);
            }
            Ok(function)
        }
        Err(Ok(view)) => new_kernel(ops, handle, view, name, asker),
        Err(Err(why)) => {
            not_live(runtime, "hipModuleGetFunction", handle, why, |it| runtime.function(it, name))
        }
    }
}

fn new_kernel<R: Runtime>(
    ops: Ops<R>,
    handle: Handle,
    view: View,
    name: &CStr,
    asker: Asker,
) -> Result<Function, Error> {
    let (Ops { modules, runtime }, bytes) = (ops, name.to_bytes());
    // This way a miss needs neither the module on the device, nor its device current.
    let miss = || runtime.function(runtime.invalid_handle(), name);
    let found = match view.code.kinds_of(bytes) {
        Some(kinds) if kinds.function && !kinds.kernel => {
            diag::fail(Message::NotAKernel { name: Name(bytes.to_vec()), origin: view.origin });
            return miss();
        }
        Some(kinds) if !kinds.kernel => {
            // The index decides, since on ROCm 7 a real miss would outlast a successful fallback.
            if modules.policy.fallback
                && asker == Asker::Program
                && let Some(supplier) = modules.table.with(|table| table.fallback(handle, bytes))?
            {
                diag::record(|| Event::Fallback);
                return ask_for_kernel(ops, &supplier, name);
            }
            if runtime.caps(view.device).can_replay_a_miss() {
                miss()
            } else {
                ask_for_kernel(ops, &view, name)
            }
        }
        _ => ask_for_kernel(ops, &view, name),
    };
    if found == Err(Error::NOT_FOUND) {
        diag::record(|| Event::Missed { module: view.info(), name: bytes });
        explain::note_miss(&modules.table, view, Wanted::Kernel, bytes, asker == Asker::Rotation);
    }
    found
}

fn ask_for_kernel<R: Runtime>(ops: Ops<R>, view: &View, name: &CStr) -> Result<Function, Error> {
    let (runtime, bytes) = (ops.runtime, name.to_bytes());
    let current = runtime.current_device()?;
    let function = ask(ops, view, current, Need::Kernel(bytes), |module| runtime.function(module, name))?;
    if current != view.device {
        warn_of_device(view, bytes, current);
    }
    diag::record(|| Event::Found { module: view.info(), name: bytes });
    ops.modules.table.with(|table| table.add_kernel(view.id, bytes, function))
}

/// Runs the runtime's `call` on the module behind `handle`.
pub fn query<R: Runtime>(
    ops: Ops<R>,
    (call_name, handle): (&'static str, Handle),
    query: Query,
    call: impl Fn(Handle) -> Status,
) -> Status {
    let Ops { modules, runtime } = ops;
    let view = match modules.table.with(|table| table.view(handle))? {
        Ok(view) => view,
        Err(why) => return not_live(runtime, call_name, handle, why, call),
    };
    let caps = runtime.caps(view.device);
    let variable = match query {
        Query::AllKernels => None,
        Query::Variable(name) => Some(name),
        Query::PartOfVariable(name) if !caps.has(Quirk::IgnoresPartialGetGlobal) => Some(name),
        // The runtime may return without touching the last error, so no call of ours may come first.
        Query::PartOfVariable(_) | Query::Nothing => {
            return call(runtime.invalid_handle())
                .inspect_err(|&code| diag::fail(Message::CallFailed { call: call_name, code }));
        }
    };
    let current = runtime.current_device()?;
    if let Some(name) = variable.filter(|_| current != view.device) {
        warn_of_device(&view, name, current);
    }
    let is_absent = |name: &[u8]| match name.ends_with(b".kd") {
        true => caps.has(Quirk::AbortsOnDescriptor),
        false => !view.is_whole_loaded && view.code.kinds_of(name).is_some_and(|kinds| !kinds.variable),
    };
    let name = variable.unwrap_or_default();
    let outcome = if variable.is_some_and(is_absent) {
        call(runtime.invalid_handle())
    } else {
        ask(ops, &view, current, Need::Other(name), call)
    };
    match outcome {
        Ok(()) => diag::record(|| Event::Found { module: view.info(), name }),
        Err(Error::NOT_FOUND) if variable.is_some() => {
            explain::note_miss(&modules.table, view, Wanted::Variable, name, false);
        }
        Err(_) => {}
    }
    outcome
}

/// Runs `call` on the real module with its own device current, since older runtimes abort otherwise.
fn ask<R: Runtime, T>(
    ops: Ops<R>,
    view: &View,
    current: Device,
    need: Need,
    call: impl Fn(Handle) -> Result<T, Error>,
) -> Result<T, Error> {
    let runtime = ops.runtime;
    // A switch is of use only where a miss can be made again after it.
    if current == view.device || !runtime.caps(view.device).can_replay_a_miss() {
        return call(real_handle(ops, view, need)?);
    }
    runtime.set_device(view.device)?;
    let switched = scopeguard::guard((), |()| _ = runtime.set_device(current));
    let outcome = call(real_handle(ops, view, need)?);
    drop(switched);
    // Before ROCm 7, switching back erased the last error. An invalid handle makes it again, unless it was
    // for a bad argument.
    outcome.or_else(
        |error| if error == Error::INVALID_VALUE { Err(error) } else { call(runtime.invalid_handle()) },
    )
}

fn real_handle<R: Runtime>(ops: Ops<R>, view: &View, need: Need) -> Result<Handle, Error> {
    // A load passes cancellation points, at which HIP 7.14 aborts. The bare lookup passes none.
    let _whole = Uncancellable::begin();
    let loaded = real::load_part(ops, view, need).inspect_err(|&code| {
        // It was deferred only because nothing else could go wrong.
        if let cause @ LoadCause::DeviceFull { .. } =
            explain::full_device(&ops.modules.table, view.device, code)
        {
            diag::say(&Message::LoadFailed { origin: view.origin.clone(), cause });
        }
        diag::fail(Message::LazyLoadFailed { origin: view.origin.clone(), code });
    })?;
    Ok(match loaded {
        Loaded::ByThisCall(real) | Loaded::Earlier(real) => real,
        Loaded::Gone => ops.runtime.invalid_handle(),
    })
}

#[cold]
fn warn_of_device(view: &View, name: &[u8], current: Device) {
    let (name, origin) = (Name(name.to_vec()), view.origin.clone());
    diag::say(&Message::WrongDevice { name, origin, current, home: view.device });
}

#[cold]
fn not_live<T>(
    runtime: &impl Runtime,
    call_name: &'static str,
    handle: Handle,
    why: NotLive,
    call: impl FnOnce(Handle) -> Result<T, Error>,
) -> Result<T, Error> {
    let is_unloaded = why == NotLive::Unloaded;
    call(if is_unloaded { runtime.invalid_handle() } else { handle }).inspect_err(|&code| {
        if is_unloaded || handle == Handle::NULL {
            diag::fail(Message::BadHandle { call: call_name, handle });
        } else {
            diag::fail(Message::CallFailed { call: call_name, code });
        }
    })
}
