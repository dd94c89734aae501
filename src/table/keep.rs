//! `HIPSHIM_KEEP`: unloaded stateless modules stay on the device for the next load of the same bytes.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::module::{Module, ModuleId};
use super::state::State;
use super::sync::Gate;
use super::{Content, Map, Table};
use crate::config::MOST_KEPT_MODULES;
use crate::runtime::Runtime;

/// The kept modules, from the least to the most recently used.
#[derive(Default)]
pub struct Kept {
    by_age: BTreeMap<u64, ModuleId>,
    entries: Map<ModuleId, Entry>,
    clock: u64,
    bytes: u64,
}

struct Entry {
    since: u64,
    bytes: u64,
}

impl Kept {
    pub fn add(&mut self, id: ModuleId, bytes: u64) {
        self.clock += 1;
        self.by_age.insert(self.clock, id);
        self.entries.insert(id, Entry { since: self.clock, bytes });
        self.bytes += bytes;
    }

    /// False if the module was not kept.
    pub fn forget(&mut self, id: ModuleId) -> bool {
        let Some(entry) = self.entries.remove(&id) else { return false };
        self.by_age.remove(&entry.since);
        self.bytes -= entry.bytes;
        true
    }

    #[cfg(test)]
    pub fn contains(&self, id: ModuleId) -> bool {
        self.entries.contains_key(&id)
    }

    pub fn len(&self) -> usize {
        self.entries.len()
    }

    pub fn bytes(&self) -> u64 {
        self.bytes
    }

    fn oldest_first(&self) -> impl Iterator<Item = ModuleId> {
        self.by_age.values().copied()
    }
}

impl Table {
    /// Evicts until the kept modules are within their bounds.
    pub(super) fn trim_kept(&self, runtime: &impl Runtime) {
        let over_bounds = |state: &State| {
            let is_over = state.kept.bytes > self.policy.keep_bytes || state.kept.len() > MOST_KEPT_MODULES;
            state.kept.oldest_first().next().filter(|_| is_over)
        };
        while self.evict(runtime, over_bounds).is_some() {}
    }

    /// Evicts about as much as `content` needs from its device. False if there was nothing to evict.
    pub(super) fn make_room(&self, runtime: &impl Runtime, content: &Content) -> bool {
        let on_device = |state: &State| {
            let is_there = |module: &Module| module.content.device == content.device;
            state.kept.oldest_first().find(|&id| state.module(id).is_some_and(is_there))
        };
        let mut freed = 0;
        while freed < content.size
            && let Some(bytes) = self.evict(runtime, on_device)
        {
            freed += bytes;
        }
        freed > 0
    }

    /// Unloads the chosen module and gives its size. Nothing is evicted during a capture, which on ROCm 7
    /// an unload would ruin.
    fn evict(&self, runtime: &impl Runtime, choose: impl Fn(&State) -> Option<ModuleId>) -> Option<u64> {
        if self.policy.keep_bytes == 0 {
            return None;
        }
        let chosen = self.locked(|state| {
            let id = choose(state).filter(|_| !state.captures.any())?;
            let (module, gate) = (state.remove(id)?, Arc::new(Gate::default()));
            state.in_flight.evictions.push(Arc::clone(&gate));
            Some((module, gate))
        });
        let (module, gate) = chosen.ok()??;
        let _done = scopeguard::guard((), |()| {
            let _ = self.locked(|state| state.in_flight.evictions.retain(|other| !Arc::ptr_eq(other, &gate)));
            gate.open();
        });
        let bytes = module.content.size;
        self.discard(runtime, module, true);
        Some(bytes)
    }
}
