//! `HIPSHIM_FALLBACK`: a kernel that one module lacks comes from the one other content that has it.

use super::Table;
use super::lookup::View;
use super::module::{Module, ModuleId};
use super::state::State;
use crate::hip::{Code, Handle};

impl Table {
    /// The module that supplies `name` to `handle`. It stays on the device for as long as the handle lives.
    pub(super) fn borrow(&self, handle: Handle, name: &[u8]) -> Result<Option<View>, Code> {
        self.locked(|state| {
            let id = earlier_supplier(state, handle, name).or_else(|| take_loan(state, handle, name))?;
            state.counts.fallbacks += 1;
            state.module(id).map(|supplier| supplier.view(&supplier.origin))
        })
    }
}

fn supplies(module: &Module, name: &[u8]) -> bool {
    module.content.has_kernel(name) == Some(true)
}

/// A handle keeps getting the same answer, whatever was loaded or unloaded since.
fn earlier_supplier(state: &State, handle: Handle, name: &[u8]) -> Option<ModuleId> {
    let has_supplied = |module: &Module| module.functions.contains_key(name);
    state.loans.get(&handle)?.iter().copied().find(|&id| state.module(id).is_some_and(has_supplied))
}

fn take_loan(state: &mut State, handle: Handle, name: &[u8]) -> Option<ModuleId> {
    let device = state.module(state.holder(handle)?.module)?.content.device;
    let loans = state.loans.get(&handle).map_or(&[][..], Vec::as_slice);
    let candidates = || {
        let is_live = |module: &Module| module.holders > 0 || loans.contains(&module.id);
        state.modules().filter(move |module| {
            is_live(module) && module.content.device == device && supplies(module, name)
        })
    };
    let oldest = candidates().min_by_key(|module| module.id)?;
    if candidates().any(|module| module.content.key != oldest.content.key) {
        return None;
    }
    let id = oldest.id;
    if !loans.contains(&id) {
        state.module_mut(id)?.borrowers += 1;
        state.loans.entry(handle).or_default().push(id);
    }
    Some(id)
}
