//! Handles, refcounts and the LRU: a state machine that never calls HIP, waits or writes a message.
//!
//! `Table::check` spells out its invariants. An id of a module that is gone is harmless everywhere.

mod graphs;
mod handles;
mod kernels;
mod module;
mod parts;
mod room;
mod store;

use std::sync::Arc;

use handles::Aliases;
pub use handles::HandleEntry;
use hipshim_image::ContentKey;
use hipshim_report::record::{ModuleCopy, Outcome};
use hipshim_settings::MOST_KEPT_MODULES;
pub use kernels::Attribute;
use kernels::Kernels;
use lru::LruCache;
use module::Refs;
pub use module::{Module, ModuleId, ModuleKey, View};
use parts::Parts;
pub use parts::{Claim, PartName, RealModule};
pub use room::MOST_RESERVED_BYTES;
use room::Room;
use rustc_hash::{FxBuildHasher, FxHashMap};
use store::Store;

use crate::code::{Code, Loading, Unshared};
use crate::diag::Origin;
use crate::hip::{Device, Function, Graph, Handle};
use crate::modules::stats::Stats;

const REMEMBERED_KEYS: usize = 1024;
/// A call site is taken for a JIT compiler once it has so many modules in [`Table::much_used`].
const JIT_AFTER_MODULES: u64 = 8;

pub struct Table {
    keep_bytes: u64,
    store: Store,
    handles: FxHashMap<Handle, HandleEntry>,
    aliases: Aliases,
    /// The modules with `Refs::is_postponed`.
    postponed: Vec<ModuleId>,
    /// The modules that each graph holds. Each entry is one reference.
    graphs: FxHashMap<Graph, Vec<ModuleId>>,
    /// Modules that were evicted, and whose real unload has not returned yet.
    evicting: u64,
    /// The images that were most recently loaded or unloaded.
    recent_keys: LruCache<u64, (), FxBuildHasher>,
    rooms: FxHashMap<Device, Room>,
    /// By the call site that loaded them, the sliced modules of which over a third of the kernels were looked up.
    much_used: FxHashMap<usize, u64>,
    modules_made: u64,
}

/// What a load finds under its key.
pub enum Slot {
    Shareable(ModuleId, Arc<Code>),
    /// The reason is given if the existing module can no longer be shared.
    Vacant(Option<Unshared>),
}

/// Why a handle stands for no module.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NotLive {
    /// It was unloaded, and the runtime must not see it: it is an alias, or its real module lives on.
    Unloaded,
    /// It is for the runtime to accept or reject.
    Foreign,
}

/// What became of a module that lost a reference.
pub enum Release {
    Stays,
    Kept(ModuleCopy),
    /// It has left the table, and its parts are still to be unloaded.
    Removed(Box<Module>),
}

/// An attribute that changed while several handles share its kernel.
pub struct Conflict {
    pub kernel: Option<Vec<u8>>,
    pub old: i32,
    pub handles: u64,
}

/// Loads.
impl Table {
    pub fn new(keep_bytes: u64, has_fallbacks: bool) -> Self {
        Self {
            keep_bytes,
            store: Store::new(has_fallbacks),
            handles: FxHashMap::default(),
            aliases: Aliases::default(),
            postponed: Vec::new(),
            graphs: FxHashMap::default(),
            evicting: 0,
            recent_keys: LruCache::unbounded_with_hasher(FxBuildHasher),
            rooms: FxHashMap::default(),
            much_used: FxHashMap::default(),
            modules_made: 0,
        }
    }

    pub fn slot(&self, key: ModuleKey) -> Slot {
        match self.store.with_key(key) {
            Some(module) if module.unshared.is_none() => Slot::Shareable(module.id, Arc::clone(&module.code)),
            other => Slot::Vacant(other.and_then(|module| module.unshared)),
        }
    }

    /// Begins a load of a new module. `None` if it is shareable and another thread has added its key first.
    pub fn begin_new_load(
        &mut self,
        (code, device): (&Arc<Code>, Device),
        origin: &Origin,
        unshared: Option<Unshared>,
    ) -> Option<View> {
        let key = code.key().map(|key| ModuleKey::new(device, key)).filter(|_| unshared.is_none());
        if key.is_some_and(|key| matches!(self.slot(key), Slot::Shareable(..))) {
            return None;
        }
        self.modules_made += 1;
        let module = Box::new(Module {
            id: ModuleId(self.modules_made),
            code: Arc::clone(code),
            device,
            origin: origin.clone(),
            unshared,
            refs: Refs { loads: 1, ..Refs::default() },
            parts: Parts::default(),
            kernels: Kernels::default(),
        });
        let view = module.view(origin);
        self.remember_key(view.info().key);
        self.store.insert(module);
        Some(view)
    }

    /// Begins a load that shares a module. `None` if that has gone, or can no longer be shared.
    pub fn begin_shared_load(&mut self, id: ModuleId, origin: &Origin) -> Option<(View, Outcome)> {
        let view = self.store.get(id).filter(|module| module.unshared.is_none())?.view(origin);
        let outcome = if self.store.unkeep(id) { Outcome::Reused } else { Outcome::Shared };
        self.store.update(id, |module| module.refs.loads += 1);
        Some((view, outcome))
    }

    /// Ends a load with a handle: `real` if this call made the real load, and otherwise an alias.
    pub fn finish_load(&mut self, view: &View, real: Option<Handle>, outcome: Outcome) -> Option<Handle> {
        let origin = self.store.update(view.id, |module| {
            module.refs.loads = module.refs.loads.saturating_sub(1);
            module.refs.handles += 1;
            // Handles of one file share one copy of its path.
            if module.origin == view.origin { &module.origin } else { &view.origin }.clone()
        })?;
        let handle = real.unwrap_or_else(|| self.aliases.next());
        self.handles.insert(handle, HandleEntry { module: view.id, origin, fallbacks: None });
        self.store.stats.loads += 1;
        if matches!(outcome, Outcome::Shared | Outcome::Reused) {
            self.store.stats.shared_loads += 1;
            self.store.stats.bytes_saved += view.code.size();
        }
        Some(handle)
    }

    /// Ends a load that failed or threw. It needs no real call, which would erase the load's error.
    pub fn abandon_load(&mut self, id: ModuleId) {
        self.store.update(id, |module| module.refs.loads = module.refs.loads.saturating_sub(1));
        self.release_later(id);
    }

    pub fn count_failed_load(&mut self) {
        self.store.stats.failed_loads += 1;
    }

    pub fn stop_sharing(&mut self, id: ModuleId, why: Unshared) {
        self.store.update(id, |module| _ = module.unshared.get_or_insert(why));
    }

    /// The part that supplies `kernel`, or anything else if that is `None`, and who is to load it. Unless the caller
    /// `may_try_whole`, slices are not limited in number.
    pub fn claim<'a>(
        &mut self,
        view: &View,
        kernel: Option<&'a [u8]>,
        may_try_whole: bool,
    ) -> Option<(PartName<'a>, Claim)> {
        let name = match (kernel, view.code.loading()) {
            (Some(kernel), Loading::Sliced(budget)) => {
                let most_slices = if may_try_whole && !self.room(view.device).is_full {
                    budget.most_slices
                } else {
                    usize::MAX
                };
                self.store.get(view.id)?.parts.name_for(
                    kernel,
                    view.code.is_in_working_set(kernel),
                    most_slices,
                )
            }
            _ => PartName::Whole,
        };
        self.store.update(view.id, |module| (name, module.parts.claim(name)))
    }

    pub fn give_up_working_set(&mut self, id: ModuleId) {
        self.store.update(id, |module| module.parts.lacks_working_set = true);
    }

    pub fn release_claim(&mut self, id: ModuleId, part: PartName) {
        self.store.update(id, |module| module.parts.release_claim(part));
    }

    /// Records a real load. False if it is not needed after all, and the caller is to unload it.
    pub fn set_loaded(&mut self, id: ModuleId, part: PartName, real: RealModule) -> bool {
        // The runtime reuses a handle only after an unload, so that one went past the shim.
        if let Some(vanished) = self.store.owner_of_real_handle(real.handle) {
            self.store.remove(vanished);
            let entries: Vec<_> = self.handles.extract_if(|_, entry| entry.module == vanished).collect();
            for supplier in entries.iter().flat_map(|(_, entry)| entry.suppliers()) {
                self.store.update(supplier, |module| module.refs.fallbacks -= 1);
                self.release_later(supplier);
            }
        }
        self.store.stats.real_loads += 1;
        self.store.set_loaded(id, part, real)
    }

    fn remember_key(&mut self, hash: Option<u128>) {
        hash.into_iter().for_each(|hash| _ = self.recent_keys.put(hash as u64, ()));
        if self.recent_keys.len() > REMEMBERED_KEYS {
            self.recent_keys.pop_lru();
        }
    }
}

/// Lookups.
impl Table {
    #[inline]
    fn entry(&self, handle: Handle) -> Result<(&HandleEntry, &Module), NotLive> {
        let live = self.handles.get(&handle).and_then(|entry| Some((entry, self.store.get(entry.module)?)));
        live.ok_or_else(|| {
            let is_ours = self.aliases.contains(handle) || self.store.owner_of_real_handle(handle).is_some();
            if is_ours { NotLive::Unloaded } else { NotLive::Foreign }
        })
    }

    pub fn module(&self, handle: Handle) -> Result<&Module, NotLive> {
        self.entry(handle).map(|(_, module)| module)
    }

    #[inline]
    pub fn view(&self, handle: Handle) -> Result<View, NotLive> {
        self.entry(handle).map(|(entry, module)| module.view(&entry.origin))
    }

    /// A kernel that was looked up before, and its device.
    #[inline]
    pub fn known_kernel(&self, handle: Handle, name: &[u8]) -> Option<(Function, Device)> {
        let (_, module) = self.entry(handle).ok()?;
        Some((module.kernels.get(name)?, module.device))
    }

    /// Returns the function that `name` stands for from now on.
    pub fn add_kernel(&mut self, id: ModuleId, name: &[u8], function: Function) -> Function {
        let function = self.store.add_function(id, Some(name), function);
        if let Some(module) = self.store.get(id).filter(|module| module.code.reserve_bytes() > 0)
            && module
                .code
                .symbols()
                .is_some_and(|it| it.kernel_count() / 3 + 1 == module.kernels.named().len())
        {
            *self.much_used.entry(module.origin.caller).or_default() += 1;
        }
        function
    }

    /// Whether the code at `caller` has made a habit of using more kernels than a working set may hold, as a JIT compiler does.
    pub fn uses_whole_modules(&self, caller: usize) -> bool {
        self.much_used.get(&caller).is_some_and(|&modules| modules >= JIT_AFTER_MODULES)
    }

    /// The kernels that were looked up in a sliced module.
    pub fn sliced_kernels(&self, handle: Handle) -> Vec<(Box<[u8]>, Function)> {
        let sliced =
            self.module(handle).ok().filter(|module| matches!(module.code.loading(), Loading::Sliced(_)));
        sliced
            .into_iter()
            .flat_map(|module| module.kernels.named())
            .map(|(name, it)| (name.into(), it))
            .collect()
    }

    pub fn add_enumerated(&mut self, handle: Handle, functions: &[Function]) {
        if let Ok(id) = self.module(handle).map(|module| module.id) {
            functions.iter().for_each(|&function| _ = self.store.add_function(id, None, function));
        }
    }

    /// The module that supplies a kernel that `handle` lacks: the same as before, or else the oldest with a
    /// handle that has it, provided that no different code may have it too.
    pub fn fallback(&mut self, handle: Handle, name: &[u8]) -> Option<View> {
        let (entry, asked) = self.entry(handle).ok()?;
        let id = match entry.fallbacks.as_ref().and_then(|fallbacks| fallbacks.0.get(name)) {
            Some(&earlier) => earlier,
            None => {
                let id = self.only_supplier(asked.device, name)?;
                self.handles.get_mut(&handle)?.fallbacks.get_or_insert_default().0.insert(name.into(), id);
                self.store.update(id, |module| module.refs.fallbacks += 1);
                id
            }
        };
        self.store.stats.fallbacks += 1;
        self.store.get(id).map(|supplier| supplier.view(&supplier.origin))
    }

    fn only_supplier(&self, device: Device, name: &[u8]) -> Option<ModuleId> {
        let mut candidates = self.store.with_kernel(device, name).filter(|module| {
            module.refs.handles > 0 && module.code.kinds_of(name).is_some_and(|kinds| kinds.kernel)
        });
        let oldest = candidates.next().filter(|module| module.code.has_kernel(name) == Some(true))?;
        candidates.all(|module| module.code.key() == oldest.code.key()).then_some(oldest.id)
    }

    /// The name by which `function` was looked up and its device, if its module is live.
    pub fn name_of(&self, function: Function) -> Option<(Vec<u8>, Device)> {
        let module = self.store.get(self.store.owner_of_function(function)?)?;
        Some((module.kernels.name_of(function)?.into(), module.device))
    }

    /// The device of `function`, if the program has it through more than one handle.
    pub fn device_if_shared(&self, function: Function) -> Option<Device> {
        let module = self.store.get(self.store.owner_of_function(function)?)?;
        (module.refs.handles > 1).then_some(module.device)
    }

    /// All handles of a module have the same functions, so one whose attributes were set takes no more.
    pub fn set_attribute(
        &mut self,
        function: Function,
        attribute: Attribute,
        value: i32,
    ) -> Option<Conflict> {
        let id = self.store.owner_of_function(function)?;
        self.stop_sharing(id, Unshared::AttributesChanged);
        self.store.update(id, |module| {
            let old = module.kernels.set_attribute(function, attribute, value)?;
            (old != value && module.refs.handles > 1).then(|| {
                let kernel = module.kernels.name_of(function).map(Vec::from);
                Conflict { kernel, old, handles: module.refs.handles }
            })
        })?
    }
}

/// Room on the devices.
impl Table {
    pub fn room(&mut self, device: Device) -> &mut Room {
        self.rooms.entry(device).or_default()
    }

    /// What the bare runtime would have on `device` and hipshim has not loaded, up to the reserve's limit.
    pub fn spared_bytes(&self, device: Device) -> u64 {
        let sliced =
            self.store.iter().filter(|module| module.device == device && !module.parts.is_whole_loaded());
        sliced.map(|module| module.code.reserve_bytes()).sum::<u64>().min(MOST_RESERVED_BYTES)
    }

    /// The reserve, for the caller to unload, if no module on the device can need it any more.
    pub fn take_idle_reserve(&mut self, device: Device) -> Option<RealModule> {
        let is_idle = self.spared_bytes(device) == 0;
        self.rooms.get_mut(&device)?.reserve.take_if(|_| is_idle)
    }
}

/// Unloads.
impl Table {
    /// Takes a handle out. Its fallback references last until [`Self::finish_unload`].
    pub fn begin_unload(
        &mut self,
        handle: Handle,
        in_capture: bool,
    ) -> Result<(HandleEntry, ModuleCopy, Release), NotLive> {
        let info = self.module(handle)?.info();
        let entry = self.handles.remove(&handle).ok_or(NotLive::Foreign)?;
        self.store.update(entry.module, |module| module.refs.handles -= 1);
        let release = self.release(entry.module, in_capture);
        Ok((entry, info, release))
    }

    pub fn finish_unload(&mut self, entry: &HandleEntry, in_capture: bool) -> Vec<Release> {
        self.store.stats.unloads += 1;
        self.rooms.values_mut().for_each(|room| room.is_full = false);
        let mut suppliers: Vec<_> = entry.suppliers().collect();
        suppliers.sort_unstable();
        let release = |id| {
            self.store.update(id, |module| module.refs.fallbacks = module.refs.fallbacks.saturating_sub(1));
            self.release(id, in_capture)
        };
        suppliers.into_iter().map(release).collect()
    }

    /// The runtime refused the real unload, so the program still holds the module, as it would without the shim.
    pub fn cancel_unload(&mut self, handle: Handle, entry: HandleEntry, mut module: Box<Module>) {
        module.refs.handles += 1;
        self.store.insert(module);
        self.handles.insert(handle, entry);
    }

    /// Puts back, for good, a module with no handle that the runtime refused to unload.
    pub fn insert_pinned(&mut self, mut module: Box<Module>) {
        module.refs.is_stuck = true;
        self.store.insert(module);
    }

    pub fn count_real_unload(&mut self) {
        self.store.stats.real_unloads += 1;
    }

    fn release(&mut self, id: ModuleId, in_capture: bool) -> Release {
        if in_capture {
            self.postpone(id);
        }
        let Some(module) = self.store.get(id).filter(|module| !module.is_referenced()) else {
            return Release::Stays;
        };
        let info = module.info();
        let is_reusable = self.store.is_shareable(module) && module.code.known_sharing() == Some(Ok(()));
        if module.is_on_device() && is_reusable && info.bytes <= self.keep_bytes {
            self.store.keep(id, info.bytes);
            return Release::Kept(info);
        }
        self.remember_key(info.key);
        self.store.remove(id).map_or(Release::Stays, Release::Removed)
    }

    /// Holds a module that is on the device until [`Self::release_postponed`].
    fn postpone(&mut self, id: ModuleId) {
        let postpone = |module: &mut Module| {
            module.is_on_device() && !std::mem::replace(&mut module.refs.is_postponed, true)
        };
        if self.store.update(id, postpone) == Some(true) {
            self.postponed.push(id);
        }
    }

    /// Postpones the release of a module with no references, for a caller that cannot make a real unload now.
    fn release_later(&mut self, id: ModuleId) {
        if self.store.get(id).is_some_and(|module| !module.is_referenced()) {
            self.release(id, true);
        }
    }

    pub fn has_postponed(&self) -> bool {
        !self.postponed.is_empty()
    }

    /// Call this only when no capture is open.
    pub fn release_postponed(&mut self) -> Vec<Release> {
        let postponed = std::mem::take(&mut self.postponed);
        let release = |id| {
            self.store.update(id, |module| module.refs.is_postponed = false);
            self.release(id, false)
        };
        postponed.into_iter().map(release).collect()
    }

    /// How many evictions have begun, and how many have ended.
    pub fn evictions(&self) -> (u64, u64) {
        (self.store.stats.evictions, self.store.stats.evictions.saturating_sub(self.evicting))
    }

    pub fn finish_eviction(&mut self) {
        self.evicting = self.evicting.saturating_sub(1);
    }

    /// Takes out the least recently used kept module on `device`, or of all if they are over their limits.
    pub fn evict(&mut self, device: Option<Device>) -> Option<Box<Module>> {
        let Stats { kept_bytes, kept_modules, .. } = self.store.stats;
        let is_over = kept_bytes > self.keep_bytes || kept_modules > MOST_KEPT_MODULES as u64;
        let oldest = match device {
            Some(device) => self.store.kept().find(|module| module.device == device),
            None => self.store.kept().next().filter(|_| is_over),
        };
        let module = self.store.remove(oldest?.id)?;
        self.store.stats.evictions += 1;
        self.evicting += 1;
        self.remember_key(module.info().key);
        Some(module)
    }
}

/// The table as a whole.
impl Table {
    pub fn modules(&self) -> impl Iterator<Item = &Module> {
        self.store.iter()
    }

    /// Whether this image is loaded on `device`, or lately was on any.
    pub fn has_seen(&self, device: Device, key: ContentKey) -> bool {
        self.recent_keys.contains(&(key.hash as u64))
            || self.store.with_key(ModuleKey::new(device, key)).is_some()
    }

    /// Whether any module's image has this length.
    pub fn has_length(&self, len: u64) -> bool {
        self.store.iter().any(|module| module.code.key().is_some_and(|key| key.len == len))
    }

    pub fn stats(&self) -> Stats {
        Stats { live_handles: self.handles.len() as u64, ..self.store.stats }
    }

    /// In a forked child only the parent's handles are of use. Its other threads and its captures are gone,
    /// and a module that only those or the LRU held is forgotten: a child cannot unload it.
    pub fn reset_after_fork(&mut self) {
        let mut fallbacks = FxHashMap::<ModuleId, u64>::default();
        self.handles
            .values()
            .flat_map(HandleEntry::suppliers)
            .for_each(|id| *fallbacks.entry(id).or_default() += 1);
        for id in self.store.iter().map(|module| module.id).collect::<Vec<_>>() {
            let is_referenced = self.store.update(id, |module| {
                module.parts.release_claims_after_fork();
                let fallbacks = fallbacks.get(&id).copied().unwrap_or(0);
                module.refs = Refs { fallbacks, loads: 0, is_postponed: false, ..module.refs };
                module.is_referenced()
            });
            if is_referenced == Some(false) {
                // Freeing it would only copy its pages.
                std::mem::forget(self.store.remove(id));
            }
        }
        self.store.reset_after_fork();
        // The latch of a reserve that was taken may be locked.
        std::mem::forget(std::mem::take(&mut self.rooms));
        self.postponed.clear();
        self.evicting = 0;
    }

    /// The invariants. They hold whenever no call is in progress.
    #[cfg(test)]
    pub fn check(&self) {
        self.store.check();
        for module in self.store.iter() {
            let entries = || self.handles.values();
            let expected = Refs {
                handles: entries().filter(|entry| entry.module == module.id).count() as u64,
                fallbacks: entries().flat_map(HandleEntry::suppliers).filter(|&id| id == module.id).count()
                    as u64,
                graphs: self.graphs.values().flatten().filter(|&&id| id == module.id).count() as u64,
                loads: 0,
                is_postponed: self.postponed.contains(&module.id),
                is_stuck: module.refs.is_stuck,
            };
            assert_eq!(module.refs, expected);
        }
        assert!(self.handles.values().all(|entry| self.store.get(entry.module).is_some()));
    }
}
