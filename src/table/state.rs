//! The table's bookkeeping. Nothing here calls the runtime or waits.

use std::collections::VecDeque;
use std::sync::Arc;

use hipshim_image::ContentKey;

use super::capture::Captures;
use super::fallback::Loan;
use super::keep::Kept;
use super::memo::Era;
use super::module::{Address, Holder, Module, ModuleId};
use super::sync::Gate;
use super::{Content, Inherit, Map};
use crate::hip::{Device, Function, Handle};
use crate::module::Origin;
use crate::stats::Stats;

/// Aliases count up from here. No process has memory at these addresses, so none is ever a real handle.
const FIRST_ALIAS: usize = 0x68f5_0000_0000_0000;
/// They are aligned like the pointers that they stand in for.
const ALIAS_STEP: usize = 16;
const GUESSES: usize = 31;
const REMEMBERED_UNLOADS: usize = 1024;

#[derive(Default)]
pub struct State {
    modules: Map<ModuleId, Box<Module>>,
    holders: Map<Handle, Holder>,
    /// The runtime's handle of each module on a device, whether or not a holder still has it.
    reals: Map<Handle, ModuleId>,
    /// The module that a load of equal bytes tries to join.
    pub shareable: Map<Address, ModuleId>,
    /// The module last loaded with each length, or with another that has the same slot here.
    guesses: [Option<ModuleId>; GUESSES],
    pub owners: Map<Function, ModuleId>,
    /// The modules that each handle borrowed kernels from.
    pub loans: Map<Handle, Vec<Loan>>,
    pub era: Arc<Era>,
    pub kept: Kept,
    pub captures: Captures,
    pub in_flight: InFlight,
    /// The keys of the latest modules to leave.
    departed: VecDeque<u64>,
    /// Those that are not derived in [`State::stats`].
    pub counts: Stats,
    modules_made: u64,
    aliases_made: usize,
}

/// Calls into the runtime that other threads may wait for.
#[derive(Default)]
pub struct InFlight {
    pub loads: Map<Address, Arc<Gate>>,
    pub deferred_loads: Map<ModuleId, Arc<Gate>>,
    pub evictions: Vec<Arc<Gate>>,
}

/// Why a handle has no holder.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unheld {
    /// It was unloaded, and the runtime must not see it: it is an alias, or its module lives on.
    Retired,
    /// It is for the runtime to judge.
    Foreign,
}

impl State {
    #[inline]
    pub fn holder(&self, handle: Handle) -> Option<&Holder> {
        self.holders.get(&handle)
    }

    pub fn holders(&self) -> impl Iterator<Item = &Holder> {
        self.holders.values()
    }

    pub fn unheld(&self, handle: Handle) -> Unheld {
        let aliases = FIRST_ALIAS..FIRST_ALIAS + self.aliases_made * ALIAS_STEP;
        let is_ours = aliases.contains(&handle.0) || self.reals.contains_key(&handle);
        if is_ours { Unheld::Retired } else { Unheld::Foreign }
    }

    #[inline]
    pub fn module(&self, id: ModuleId) -> Option<&Module> {
        self.modules.get(&id).map(Box::as_ref)
    }

    pub fn module_mut(&mut self, id: ModuleId) -> Option<&mut Module> {
        self.modules.get_mut(&id).map(Box::as_mut)
    }

    pub fn modules(&self) -> impl Iterator<Item = &Module> {
        self.modules.values().map(Box::as_ref)
    }

    pub fn new_module_id(&mut self) -> ModuleId {
        self.modules_made += 1;
        ModuleId(self.modules_made)
    }

    pub fn new_alias(&mut self) -> Handle {
        self.aliases_made += 1;
        Handle(FIRST_ALIAS + (self.aliases_made - 1) * ALIAS_STEP)
    }

    /// Adds a module, which is new or comes back after the runtime refused to unload it.
    pub fn insert(&mut self, module: Box<Module>, offer_for_sharing: bool) {
        match module.real {
            Some(real) => self.note_on_device(module.id, real, module.content.size),
            None => self.counts.deferred_modules += 1,
        }
        if let Some(address) = module.address().filter(|_| offer_for_sharing) {
            self.shareable.insert(address, module.id);
            self.note_use(module.id, &module.content);
        }
        self.owners.extend(module.known_functions().map(|function| (function, module.id)));
        self.modules.insert(module.id, module);
    }

    /// A shareable module that an image of `len` bytes may well be equal to.
    pub fn guess(&self, device: Device, len: usize) -> Option<(ModuleId, Arc<Content>)> {
        let module = self.module((*self.guesses.get(guess_slot(device, len))?)?)?;
        let is_alike = module.content.device == device && module.content.image()?.len() == len;
        (is_alike && self.is_shareable(module)).then(|| (module.id, Arc::clone(&module.content)))
    }

    pub fn note_use(&mut self, id: ModuleId, content: &Content) {
        if let Some(guess) =
            content.image().and_then(|image| self.guesses.get_mut(guess_slot(content.device, image.len())))
        {
            *guess = Some(id);
        }
    }

    /// Whether a load of equal bytes would try to join `module`.
    pub fn is_shareable(&self, module: &Module) -> bool {
        module.unshared.is_none()
            && module.address().is_some_and(|address| self.shareable.get(&address) == Some(&module.id))
    }

    /// Records that a deferred module has reached the device.
    pub fn place(&mut self, id: ModuleId, real: Handle) -> Option<Handle> {
        let module = self.module_mut(id)?;
        if module.real.is_some() {
            module.extras().spares.push(real);
        } else {
            module.real = Some(real);
            let size = module.content.size;
            self.counts.deferred_modules -= 1;
            self.note_on_device(id, real, size);
        }
        self.module(id)?.real
    }

    fn note_on_device(&mut self, id: ModuleId, real: Handle, size: u64) {
        // The runtime reuses a handle only after an unload, so that one went past the shim.
        if let Some(&vanished) = self.reals.get(&real) {
            self.holders.retain(|_, holder| holder.module != vanished);
            self.era.advance();
            self.remove(vanished);
        }
        self.reals.insert(real, id);
        self.counts.live_bytes += size;
    }

    /// Takes a module out. This comes before its real unload, after which its addresses may recur at once.
    pub fn remove(&mut self, id: ModuleId) -> Option<Box<Module>> {
        let module = self.modules.remove(&id)?;
        if let Some(real) = module.real {
            self.reals.remove(&real);
            self.counts.live_bytes -= module.content.size;
        } else {
            self.counts.deferred_modules -= 1;
        }
        self.counts.pinned_modules -= u64::from(module.is_pinned);
        self.kept.forget(id);
        for function in module.known_functions() {
            self.owners.remove(&function);
        }
        if let Some((address, key)) = module.address().zip(module.content.key) {
            if self.shareable.get(&address) == Some(&id) {
                self.shareable.remove(&address);
            }
            self.departed.truncate(REMEMBERED_UNLOADS - 1);
            self.departed.push_front(key.hash as u64);
        }
        Some(module)
    }

    pub fn hold(&mut self, handle: Handle, id: ModuleId, origin: &Origin) {
        let Some(module) = self.module_mut(id) else { return };
        module.holders += 1;
        // Holders of one file share one copy of its path.
        let source =
            if module.origin.source == origin.source { &module.origin.source } else { &origin.source };
        let origin = Origin { source: source.clone(), caller: origin.caller };
        self.holders.insert(handle, Holder { module: id, origin });
    }

    pub fn let_go(&mut self, handle: Handle) -> Option<Holder> {
        let holder = self.holders.remove(&handle)?;
        self.era.advance();
        self.module_mut(holder.module)?.holders -= 1;
        Some(holder)
    }

    /// Whether code with this key is loaded, or lately was.
    pub fn has_seen(&self, key: ContentKey) -> bool {
        self.departed.contains(&(key.hash as u64))
            || self.modules().any(|module| module.content.key == Some(key))
    }

    pub fn stats(&self) -> Stats {
        Stats {
            live_handles: self.holders.len() as u64,
            live_modules: self.reals.len() as u64,
            kept_modules: self.kept.len() as u64,
            kept_bytes: self.kept.bytes(),
            ..self.counts
        }
    }

    /// The invariants. They hold whenever the lock is free.
    #[cfg(test)]
    pub fn check(&self) {
        for module in self.modules() {
            let id = module.id;
            assert_eq!(module.holders, self.holders().filter(|holder| holder.module == id).count() as u64);
            assert_eq!(
                module.borrowers,
                self.loans.values().flatten().filter(|loan| loan.supplier == id).count() as u64
            );
            assert_ne!(module.is_wanted(), self.kept.contains(id), "a module is either wanted or kept");
            assert!(module.real.is_none_or(|real| self.reals.get(&real) == Some(&id)));
            if module.holders > 1 || self.kept.contains(id) {
                assert_eq!(module.content.known_verdict(), Some(Ok(())), "only stateless code is reused");
            }
        }
        let listed = self.shareable.values().chain(self.reals.values()).chain(self.owners.values());
        assert!(
            listed.chain(self.holders().map(|holder| &holder.module)).all(|id| self.modules.contains_key(id))
        );
        assert!(self.loans.keys().all(|handle| self.holders.contains_key(handle)));

        let total = |of: fn(&Module) -> u64| self.modules().map(of).sum::<u64>();
        assert_eq!(self.counts.live_bytes, total(|module| module.real.map_or(0, |_| module.content.size)));
        assert_eq!(self.counts.deferred_modules, total(|module| module.real.is_none().into()));
        assert_eq!(self.counts.pinned_modules, total(|module| module.is_pinned.into()));
    }
}

fn guess_slot(device: Device, len: usize) -> usize {
    len.wrapping_add(device as usize) % GUESSES
}

impl Inherit for State {
    /// The threads that were loading are gone, and the parent's modules are of no use to new loads. Its
    /// handles still translate.
    fn inherit(&mut self) {
        std::mem::forget(std::mem::take(&mut self.in_flight));
        self.shareable.clear();
        self.captures = Captures::default();
        self.kept = Kept::default();
        let Stats { live_bytes, pinned_modules, deferred_modules, .. } = self.counts;
        self.counts = Stats { live_bytes, pinned_modules, deferred_modules, ..Stats::default() };
    }
}
