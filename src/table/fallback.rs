//! `HIPSHIM_FALLBACK`: a kernel that one module lacks comes from the one other content that has it.

use super::Table;
use super::lookup::View;
use super::module::{Module, ModuleId};
use super::state::State;
use crate::hip::{Error, Handle};

/// The kernels that one handle borrowed from one module, which stays for as long as the handle does.
pub struct Loan {
    pub supplier: ModuleId,
    names: Vec<Box<[u8]>>,
}

impl Table {
    /// The module that supplies `name` to `handle`.
    pub(super) fn borrow(&self, handle: Handle, name: &[u8]) -> Result<Option<View>, Error> {
        self.locked(|state| {
            let id = earlier_supplier(state, handle, name).or_else(|| take_loan(state, handle, name))?;
            state.counts.fallbacks += 1;
            state.module(id).map(|supplier| supplier.view(&supplier.origin))
        })
    }
}

/// A handle keeps getting the same answer, whatever was loaded or unloaded since.
fn earlier_supplier(state: &State, handle: Handle, name: &[u8]) -> Option<ModuleId> {
    let loan = state.loans.get(&handle)?.iter().find(|loan| loan.names.iter().any(|lent| **lent == *name))?;
    Some(loan.supplier)
}

fn take_loan(state: &mut State, handle: Handle, name: &[u8]) -> Option<ModuleId> {
    let device = state.module(state.holder(handle)?.module)?.content.device;
    let live = || state.modules().filter(|module| module.holders > 0 && module.content.device == device);
    let supplies = |module: &&Module| module.content.has_kernel(name) == Some(true);
    let may_supply = |module: &&Module| supplies(module) || module.content.disputes(name);
    let oldest = live().filter(supplies).min_by_key(|module| module.id)?;
    if live().filter(may_supply).any(|module| module.content.key != oldest.content.key) {
        return None;
    }
    let supplier = oldest.id;
    let loans = state.loans.entry(handle).or_default();
    if let Some(loan) = loans.iter_mut().find(|loan| loan.supplier == supplier) {
        loan.names.push(name.into());
    } else {
        loans.push(Loan { supplier, names: vec![name.into()] });
        state.module_mut(supplier)?.borrowers += 1;
    }
    Some(supplier)
}
