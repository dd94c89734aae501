//! Lookups: translating the handle, loading the part that is needed, and avoiding the runtime's aborts.

use std::cell::Cell;
use std::ffi::{CStr, CString};

use hipshim_report::record::Record;

use super::context::Context;
use super::full_device::full_device;
use super::miss;
use super::real::{self, Loaded, Purpose};
use super::table::{NotLive, View};
use crate::code::Loading;
use crate::diag::{self, Message, Name, record_text};
use crate::hip::{Device, Error, Function, Handle, Status, SymbolKind};
use crate::os::{self, exit};
use crate::runtime::{Quirk, Runtime};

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
    /// A rotation has fallbacks of its own, so `HIPSHIM_FALLBACK` does not apply.
    Rotation,
}

/// `hipModuleGetFunction`, after the check for a pending error.
#[inline]
pub fn kernel<R: Runtime>(
    context: Context<R>,
    handle: Handle,
    name: &CStr,
    asker: Asker,
) -> Result<Function, Error> {
    let (table, runtime) = (&context.modules.table, context.runtime);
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
        Err(Ok(view)) => new_kernel(context, handle, view, name, asker),
        Err(Err(why)) => {
            not_live(runtime, "hipModuleGetFunction", handle, why, |it| runtime.function(it, name))
        }
    }
}

fn new_kernel<R: Runtime>(
    context: Context<R>,
    handle: Handle,
    view: View,
    name: &CStr,
    asker: Asker,
) -> Result<Function, Error> {
    let (Context { modules, runtime }, bytes) = (context, name.to_bytes());
    // An invalid handle fails as a missing name does, with no need for the module to be loaded or its device current.
    let replay_a_miss = || runtime.function(runtime.invalid_handle(), name);
    let found = match view.code.kinds_of(bytes) {
        Some(kinds) if kinds.function && !kinds.kernel => {
            diag::fail(Message::NotAKernel { name: Name(bytes.to_vec()), origin: view.origin });
            return replay_a_miss();
        }
        Some(kinds) if !kinds.kernel => {
            // The index decides, since on ROCm 7 a real miss would outlast a successful fallback.
            if modules.settings.fallback
                && asker == Asker::Program
                && let Some(supplier) = modules.table.with(|table| table.fallback(handle, bytes))?
            {
                diag::record(|| Record::Fallback);
                return ask_for_kernel(context, &supplier, name);
            }
            if !runtime.caps(view.device).has(Quirk::FollowsAnyHandle) {
                replay_a_miss()
            } else {
                ask_for_kernel(context, &view, name)
            }
        }
        _ => ask_for_kernel(context, &view, name),
    };
    if found == Err(Error::NOT_FOUND) {
        diag::record(|| Record::Missed { name: record_text(bytes) });
        miss::note_miss(&modules.table, view, SymbolKind::Kernel, bytes, asker == Asker::Rotation);
    }
    found
}

fn ask_for_kernel<R: Runtime>(context: Context<R>, view: &View, name: &CStr) -> Result<Function, Error> {
    let (runtime, bytes) = (context.runtime, name.to_bytes());
    let current = runtime.current_device()?;
    let caps = runtime.caps(view.device);
    let call = |module| runtime.function(module, name).inspect(|_| view.code.note_use(bytes, caps));
    let function = ask(context, view, current, Purpose::Kernel(bytes), call)?;
    if current != view.device {
        warn_of_device(view, bytes, current);
    }
    diag::record(|| Record::Found { module: view.info(), name: record_text(bytes) });
    context.modules.table.with(|table| table.add_kernel(view.id, bytes, function))
}

/// Runs the runtime's `call` on the module behind `handle`.
pub fn query<R: Runtime>(
    context: Context<R>,
    (call_name, handle): (&'static str, Handle),
    query: Query,
    call: impl Fn(Handle) -> Status,
) -> Status {
    let Context { modules, runtime } = context;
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
        ask(context, &view, current, Purpose::Other(name), call)
    };
    match outcome {
        Ok(()) => diag::record(|| Record::Found { module: view.info(), name: record_text(name) }),
        Err(Error::NOT_FOUND) if variable.is_some() => {
            miss::note_miss(&modules.table, view, SymbolKind::Variable, name, false);
        }
        Err(_) => {}
    }
    outcome
}

/// Notes the functions that the whole module has listed. A kernel that came from a slice earlier keeps that function.
pub fn note_enumerated<R: Runtime>(
    context: Context<R>,
    (call_name, handle): (&'static str, Handle),
    functions: &mut [Function],
) -> Status {
    let (table, listed) = (&context.modules.table, Cell::from_mut(&mut *functions).as_slice_of_cells());
    for (name, earlier) in table.with(|table| table.sliced_kernels(handle))? {
        let name = CString::new(name).unwrap_or_default();
        query(context, (call_name, handle), Query::AllKernels, |whole| {
            let of_whole = context.runtime.function(whole, &name)?;
            listed.iter().filter(|it| it.get() == of_whole).for_each(|it| it.set(earlier));
            Ok(())
        })?;
    }
    table.with(|table| table.add_enumerated(handle, functions))
}

/// Runs `call` on the real module that serves `purpose`.
fn ask<R: Runtime, T>(
    context: Context<R>,
    view: &View,
    current: Device,
    purpose: Purpose,
    call: impl Fn(Handle) -> Result<T, Error>,
) -> Result<T, Error> {
    let ask = || ask_on_its_device(context, view, current, purpose, call);
    // This also puts off `pthread_cancel`. A load passes cancellation points, at which HIP 7.14 aborts.
    if view.code.loading() == Loading::Eager { ask() } else { exit::late_load(|| os::with_ample_stack(ask)) }
}

/// Older runtimes abort if another device is current.
fn ask_on_its_device<R: Runtime, T>(
    context: Context<R>,
    view: &View,
    current: Device,
    purpose: Purpose,
    call: impl Fn(Handle) -> Result<T, Error>,
) -> Result<T, Error> {
    let runtime = context.runtime;
    // Switching back erases the last error, which we cannot restore on HRX.
    if current == view.device || runtime.caps(view.device).has(Quirk::FollowsAnyHandle) {
        return call(real_handle(context, view, purpose)?);
    }
    runtime.set_device(view.device)?;
    let switched = scopeguard::guard((), |()| _ = runtime.set_device(current));
    let outcome = call(real_handle(context, view, purpose)?);
    drop(switched);
    // Before ROCm 7, switching back erased the last error. An invalid handle makes it again, unless it was
    // for a bad argument.
    outcome.or_else(
        |error| if error == Error::INVALID_VALUE { Err(error) } else { call(runtime.invalid_handle()) },
    )
}

fn real_handle<R: Runtime>(context: Context<R>, view: &View, purpose: Purpose) -> Result<Handle, Error> {
    let loaded = real::load_part(context, view, purpose).inspect_err(|&code| {
        // A module is loaded lazily only if nothing but a full device can make that fail.
        if let Some(cause) = full_device(&context.modules.table, view.device, code) {
            diag::say(&Message::LoadFailed { origin: view.origin.clone(), cause });
        }
        diag::fail(Message::LazyLoadFailed { origin: view.origin.clone(), code });
    })?;
    Ok(match loaded {
        Loaded::ByThisCall(real) | Loaded::Earlier(real) => real,
        Loaded::Gone => context.runtime.invalid_handle(),
    })
}

#[cold]
fn warn_of_device(view: &View, name: &[u8], current: Device) {
    let (name, origin) = (Name(name.to_vec()), &view.origin);
    diag::log_line!(
        WrongDevice,
        "{name} looked up with device {current} current, but {origin} was loaded on device {}; load it once per device",
        view.device
    );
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
