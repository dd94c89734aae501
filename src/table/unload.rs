//! The one unload path. A module leaves the device with its last holder, unless it is pinned or kept.

use std::time::Instant;

use super::fallback::Loan;
use super::module::{Holder, Module, ModuleId};
use super::state::{State, Unheld};
use super::{Policy, Table};
use crate::diag::{self, Event, Message};
use crate::hip::{Error, Handle, Status};
use crate::module::ModuleInfo;
use crate::runtime::Runtime;

/// What an unload has done to the table, and has still to do to the device.
struct Release {
    holder: Holder,
    subject: ModuleInfo,
    /// The handle's module, if nothing wants it any more.
    abandoned: Option<Box<Module>>,
    /// Modules that only this handle's fallbacks kept alive.
    repaid: Vec<Module>,
    in_capture: bool,
}

impl Table {
    pub fn unload(&self, runtime: &impl Runtime, handle: Handle) -> Status {
        let started = diag::clock();
        // It fails whenever a real unload would fail at its start. Otherwise it leaves the last error as a
        // successful unload would.
        runtime.current_device()?;
        match self.locked(|state| release(state, &self.policy, handle).ok_or_else(|| state.unheld(handle)))? {
            Ok(release) => self.finish(runtime, handle, release, started),
            Err(unheld) => {
                let is_retired = unheld == Unheld::Retired;
                runtime.unload(if is_retired { runtime.invalid_handle() } else { handle }).inspect_err(
                    |&code| {
                        if is_retired || (code == Error::NOT_FOUND && handle != Handle::NULL) {
                            diag::fail(Message::DoubleUnload { handle });
                        } else {
                            diag::fail(Message::CallFailed { call: "hipModuleUnload", code });
                        }
                    },
                )
            }
        }
    }

    fn finish(
        &self,
        runtime: &impl Runtime,
        handle: Handle,
        release: Release,
        started: Option<Instant>,
    ) -> Status {
        let Release { holder, subject, abandoned, repaid, in_capture } = release;
        for supplier in repaid {
            self.discard(runtime, Box::new(supplier), false);
        }
        if let Some(module) = abandoned
            && let Err((code, module)) = self.unload_for_real(runtime, module, false)
        {
            // The program still holds the module, as it would without the shim.
            self.locked(|state| {
                let takes_holders = module.unshared.is_none();
                state.insert(module, takes_holders);
                state.hold(handle, holder.module, &holder.origin);
                state.counts.unloads -= 1;
            })?;
            diag::fail(Message::CallFailed { call: "hipModuleUnload", code });
            return Err(code);
        }
        if in_capture {
            diag::say(&Message::UnloadInCapture { origin: holder.origin });
        }
        diag::record(|| Event::Unloaded { module: subject, started });
        self.trim_kept(runtime);
        Ok(())
    }

    /// Unloads a module that has no handle to give it back to. One that the runtime holds on to is pinned.
    pub(super) fn discard(&self, runtime: &impl Runtime, module: Box<Module>, evicted: bool) {
        if let Err((_, module)) = self.unload_for_real(runtime, module, evicted) {
            let _ = self.locked(|state| {
                let id = module.id;
                state.insert(module, false);
                pin(state, id);
            });
        }
    }

    /// The only real unload. The module has been taken out of the table.
    fn unload_for_real(
        &self,
        runtime: &impl Runtime,
        mut module: Box<Module>,
        evicted: bool,
    ) -> Result<(), (Error, Box<Module>)> {
        let unload = |real, evicted: bool| {
            runtime.unload(real)?;
            self.locked(|state| {
                state.counts.real_unloads += 1;
                state.counts.evictions += u64::from(evicted);
            })
        };
        while let Some(spare) = module.take_spare() {
            if let Err(code) = unload(spare, false) {
                module.extras().spares.push(spare);
                return Err((code, module));
            }
        }
        if let Some(Err(code)) = module.real.map(|real| unload(real, evicted)) {
            return Err((code, module));
        }
        diag::record(|| Event::Removed {
            module: module.subject(),
            was_on_device: module.real.is_some(),
            evicted,
        });
        Ok(())
    }
}

fn release(state: &mut State, policy: &Policy, handle: Handle) -> Option<Release> {
    let holder = state.let_go(handle)?;
    state.counts.unloads += 1;
    let module = state.module(holder.module)?;
    let (subject, in_capture) = (module.subject(), state.captures.any() && module.real.is_some());

    let mut repaid = Vec::new();
    for Loan { supplier, .. } in state.loans.remove(&handle).unwrap_or_default() {
        if let Some(module) = state.module_mut(supplier) {
            module.borrowers -= 1;
        }
        repaid.extend(settle(state, policy, supplier).map(|module| *module));
    }
    let abandoned = settle(state, policy, holder.module);
    Some(Release { holder, subject, abandoned, repaid, in_capture })
}

/// Decides the fate of a module that has just lost a holder or a borrower. Returns it if it must go.
fn settle(state: &mut State, policy: &Policy, id: ModuleId) -> Option<Box<Module>> {
    let is_on_device = state.module(id)?.real.is_some();
    if is_on_device && state.captures.any() {
        pin(state, id);
    }
    let module = state.module(id)?;
    if module.is_wanted() {
        return None;
    }
    let takes_holders = state.is_shareable(module) && module.content.known_verdict() == Some(Ok(()));
    let size = module.content.size;
    if is_on_device && takes_holders && size <= policy.keep_bytes {
        state.kept.add(id, size);
        return None;
    }
    state.remove(id)
}

fn pin(state: &mut State, id: ModuleId) {
    if let Some(module) = state.module_mut(id).filter(|module| !module.is_pinned) {
        module.is_pinned = true;
        state.counts.pinned_modules += 1;
    }
}
