//! Lookups: translating the handle, and steering around the runtime's aborts.

use std::ffi::CStr;
use std::sync::Arc;

use super::module::ModuleId;
use super::outline::Presence;
use super::state::{State, Unheld};
use super::{Content, Table};
use crate::diag::{self, Event, Message, Name};
use crate::hip::{Device, Error, Function, Handle, Status};
use crate::module::{Origin, Wanted};
use crate::runtime::Runtime;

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

/// A module as one handle sees it, for use outside the lock.
pub(super) struct View {
    pub id: ModuleId,
    pub real: Option<Handle>,
    pub content: Arc<Content>,
    pub origin: Origin,
}

impl Table {
    /// `hipModuleGetFunction`, after the peek.
    #[inline]
    pub fn function(&self, runtime: &impl Runtime, handle: Handle, name: &CStr) -> Result<Function, Error> {
        self.find_function(runtime, handle, name, self.policy.fallback)
    }

    /// The same, from this module alone.
    pub fn own_function(
        &self,
        runtime: &impl Runtime,
        handle: Handle,
        name: &CStr,
    ) -> Result<Function, Error> {
        self.find_function(runtime, handle, name, false)
    }

    fn find_function(
        &self,
        runtime: &impl Runtime,
        handle: Handle,
        name: &CStr,
        may_borrow: bool,
    ) -> Result<Function, Error> {
        let bytes = name.to_bytes();
        let question = self.memo.question(handle, bytes);
        let mut view = Err(Unheld::Foreign);
        let known = match self.memo.recall(&question) {
            None => self
                .locked(|state| answer(state, handle, bytes, &mut view))?
                .inspect(|&known| self.memo.note(&question, known)),
            recalled => recalled,
        };
        if let Some((function, home)) = known {
            let current = runtime.current_device()?;
            if current != home
                && let Ok(Some(view)) = self.locked(|state| view_of(state, handle))
            {
                view.warn_of_device(bytes, current);
            }
            return Ok(function);
        }
        match view {
            Ok(view) => self.find_anew(runtime, (handle, view), name, may_borrow),
            Err(unheld) => {
                ask_unheld(runtime, "hipModuleGetFunction", handle, unheld, |m| runtime.function(m, name))
            }
        }
    }

    #[inline]
    fn find_anew(
        &self,
        runtime: &impl Runtime,
        (handle, view): (Handle, View),
        name: &CStr,
        may_borrow: bool,
    ) -> Result<Function, Error> {
        let bytes = name.to_bytes();
        let presence = view.content.presence(bytes);
        if presence == Presence::NotAKernel {
            diag::fail(Message::NotAKernel { name: Name(bytes.to_vec()), origin: view.origin });
            return runtime.function(runtime.invalid_handle(), name);
        }
        // Deciding by the index, since on ROCm 7 a real miss would outlast a successful fallback.
        let is_unlisted = view.content.has_kernel(bytes) == Some(false);
        if is_unlisted
            && may_borrow
            && let Some(supplier) = self.borrow(handle, bytes)?
        {
            return self.ask_for_function(runtime, &supplier, name);
        }
        // This way a miss needs neither the module on the device, nor its device current.
        let found = if presence == Presence::Absent || (is_unlisted && view.real.is_none()) {
            runtime.function(runtime.invalid_handle(), name)
        } else {
            self.ask_for_function(runtime, &view, name)
        };
        if found == Err(Error::NOT_FOUND) {
            diag::record(|| Event::Missed { module: view.content.subject(view.id), name: bytes });
            self.note_miss(Wanted::Kernel, bytes, view);
        }
        found
    }

    fn ask_for_function(&self, runtime: &impl Runtime, view: &View, name: &CStr) -> Result<Function, Error> {
        let current = runtime.current_device()?;
        let function = self.ask(runtime, view, current, |module| runtime.function(module, name))?;
        if current != view.content.device {
            view.warn_of_device(name.to_bytes(), current);
        }
        self.locked(|state| {
            if let Some(module) = state.module_mut(view.id) {
                module.functions.insert(name.to_bytes().into(), function);
                state.owners.insert(function, view.id);
            }
        })?;
        diag::record(|| Event::Found { module: view.content.subject(view.id), name: name.to_bytes() });
        Ok(function)
    }

    /// Runs the runtime's `call` on the module behind `handle`.
    pub fn query(
        &self,
        runtime: &impl Runtime,
        (call_name, handle): (&'static str, Handle),
        query: Query,
        call: impl Fn(Handle) -> Status,
    ) -> Status {
        let view = match self.locked(|state| view_of(state, handle).ok_or_else(|| state.unheld(handle)))? {
            Ok(view) => view,
            Err(unheld) => return ask_unheld(runtime, call_name, handle, unheld, call),
        };
        let variable = match query {
            Query::AllKernels => None,
            Query::Variable(name) => Some(name),
            Query::PartOfVariable(name)
                if !view.content.machine.has(crate::runtime::Quirk::IgnoresPartialGetGlobal) =>
            {
                Some(name)
            }
            // The runtime may return without touching the last error, so no call of ours may come first.
            Query::PartOfVariable(_) | Query::Nothing => {
                return call(runtime.invalid_handle())
                    .inspect_err(|&code| diag::fail(Message::CallFailed { call: call_name, code }));
            }
        };
        let current = runtime.current_device()?;
        if let Some(name) = variable.filter(|_| current != view.content.device) {
            view.warn_of_device(name, current);
        }
        let outcome = if variable.is_none_or(|name| view.may_have_variable(name)) {
            self.ask(runtime, &view, current, call)
        } else {
            call(runtime.invalid_handle())
        };
        match (outcome, variable) {
            (Ok(()), _) => diag::record(|| Event::Found {
                module: view.content.subject(view.id),
                name: variable.unwrap_or_default(),
            }),
            (Err(Error::NOT_FOUND), Some(name)) => self.note_miss(Wanted::Variable, name, view),
            (Err(_), _) => {}
        }
        outcome
    }

    /// Notes kernels that the program got without a lookup, so that their attributes can be followed.
    pub fn note_functions(&self, handle: Handle, functions: &[Function]) {
        let _ = self.locked(|state| {
            let id = state.holder(handle)?.module;
            for &function in functions {
                if state.owners.insert(function, id).is_none() {
                    state.module_mut(id)?.extras().enumerated.push(function);
                }
            }
            Some(())
        });
    }

    /// Runs `call` on the real module with its own device current, since older runtimes abort otherwise.
    #[inline]
    fn ask<T>(
        &self,
        runtime: &impl Runtime,
        view: &View,
        current: Device,
        call: impl Fn(Handle) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let at_home = || call(view.real.map_or_else(|| self.place_deferred(runtime, view), Ok)?);
        // A switch is of use only where a miss can be made again after it.
        if current == view.content.device || !view.content.machine.can_replay_a_miss() {
            return at_home();
        }
        runtime.set_device(view.content.device)?;
        let restore = scopeguard::guard((), |()| {
            let _ = runtime.set_device(current);
        });
        let outcome = at_home();
        drop(restore);
        // Switching back erased the error, so make it again.
        outcome.or_else(|_| call(runtime.invalid_handle()))
    }
}

impl View {
    fn may_have_variable(&self, name: &[u8]) -> bool {
        if name.ends_with(b".kd") && self.content.machine.has(crate::runtime::Quirk::AbortsOnDescriptor) {
            return false;
        }
        // The index has no descriptors, which newer runtimes may find.
        let is_absent =
            self.content.known_symbols().is_some_and(|symbols| !symbols.has(Wanted::Variable, name));
        self.real.is_some() || !is_absent || name.ends_with(b".kd")
    }

    #[cold]
    fn warn_of_device(&self, name: &[u8], current: Device) {
        let (name, origin) = (Name(name.to_vec()), self.origin.clone());
        diag::say(&Message::WrongDevice { name, origin, current, home: self.content.device });
    }
}

/// The kernel, if it was looked up before. Otherwise `view` says whom to ask: returning that too would
/// have every miss copy it several times.
#[inline]
fn answer(
    state: &State,
    handle: Handle,
    name: &[u8],
    view: &mut Result<View, Unheld>,
) -> Option<(Function, Device)> {
    let held = state.holder(handle).and_then(|holder| Some((holder, state.module(holder.module)?)));
    match held {
        Some((holder, module)) => match module.functions.get(name) {
            Some(&function) => return Some((function, module.content.device)),
            None => *view = Ok(module.view(&holder.origin)),
        },
        None => *view = Err(state.unheld(handle)),
    }
    None
}

fn view_of(state: &State, handle: Handle) -> Option<View> {
    let holder = state.holder(handle)?;
    Some(state.module(holder.module)?.view(&holder.origin))
}

#[cold]
fn ask_unheld<T>(
    runtime: &impl Runtime,
    call_name: &'static str,
    handle: Handle,
    unheld: Unheld,
    call: impl FnOnce(Handle) -> Result<T, Error>,
) -> Result<T, Error> {
    let is_retired = unheld == Unheld::Retired;
    call(if is_retired { runtime.invalid_handle() } else { handle }).inspect_err(|&code| {
        if is_retired || handle == Handle::NULL {
            diag::fail(Message::BadHandle { call: call_name, handle });
        } else {
            diag::fail(Message::CallFailed { call: call_name, code });
        }
    })
}
