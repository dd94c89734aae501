//! The modules, and every index and total that follows from them.

use std::collections::BTreeSet;

use hipshim_image::name_hash;
use lru::LruCache;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::module::{Module, ModuleId, ModuleKey};
use super::parts::{PartName, RealModule};
use crate::hip::{Device, Function, Handle};
use crate::modules::stats::Stats;

pub(super) struct Store {
    modules: FxHashMap<ModuleId, Box<Module>>,
    /// The module that a load of equal bytes tries to share.
    by_key: FxHashMap<ModuleKey, ModuleId>,
    /// Every real module, whether or not the program has its handle.
    by_real_handle: FxHashMap<Handle, ModuleId>,
    by_function: FxHashMap<Function, ModuleId>,
    /// By the hash of each kernel's name. `None` unless there are fallbacks.
    by_kernel: Option<BTreeSet<(Device, u64, ModuleId)>>,
    /// The modules that only `HIPSHIM_KEEP` holds, with their sizes.
    kept: LruCache<ModuleId, u64, FxBuildHasher>,
    /// It keeps the totals of its modules current, and the table counts events.
    pub stats: Stats,
}

impl Store {
    pub fn new(indexes_kernels: bool) -> Self {
        Self {
            modules: FxHashMap::default(),
            by_key: FxHashMap::default(),
            by_real_handle: FxHashMap::default(),
            by_function: FxHashMap::default(),
            by_kernel: indexes_kernels.then(BTreeSet::new),
            kept: LruCache::unbounded_with_hasher(FxBuildHasher),
            stats: Stats::default(),
        }
    }

    #[inline]
    pub fn get(&self, id: ModuleId) -> Option<&Module> {
        self.modules.get(&id).map(Box::as_ref)
    }

    pub fn iter(&self) -> impl Iterator<Item = &Module> {
        self.modules.values().map(Box::as_ref)
    }

    pub fn with_key(&self, key: ModuleKey) -> Option<&Module> {
        self.get(*self.by_key.get(&key)?)
    }

    /// Whether a load of equal bytes would try to share `module`.
    pub fn is_shareable(&self, module: &Module) -> bool {
        module.unshared.is_none() && module.key().is_some_and(|key| self.by_key.get(&key) == Some(&module.id))
    }

    pub fn owner_of_real_handle(&self, handle: Handle) -> Option<ModuleId> {
        self.by_real_handle.get(&handle).copied()
    }

    pub fn owner_of_function(&self, function: Function) -> Option<ModuleId> {
        self.by_function.get(&function).copied()
    }

    /// The modules on `device` that may have a kernel of this name, oldest first.
    pub fn with_kernel(&self, device: Device, name: &[u8]) -> impl Iterator<Item = &Module> {
        let hash = name_hash(name);
        let range = move |index| {
            BTreeSet::range(index, (device, hash, ModuleId(0))..(device, hash, ModuleId(u64::MAX)))
        };
        self.by_kernel.iter().flat_map(range).filter_map(|&(.., id)| self.get(id))
    }

    /// Adds a module, which is new or comes back after the runtime refused to unload it.
    pub fn insert(&mut self, module: Box<Module>) {
        let id = module.id;
        if let Some(key) = module.key().filter(|_| module.unshared.is_none())
            && self.with_key(key).is_none_or(|other| other.unshared.is_some())
        {
            self.by_key.insert(key, id);
        }
        self.by_real_handle.extend(module.parts.loaded().map(|handle| (handle, id)));
        self.by_function.extend(module.kernels.all().map(|function| (function, id)));
        self.by_kernel.iter_mut().for_each(|index| index.extend(kernel_entries(&module)));
        count(&mut self.stats, &module, u64::wrapping_add);
        self.modules.insert(id, module);
    }

    /// This comes before the real unload, after which the module's addresses may recur at once.
    pub fn remove(&mut self, id: ModuleId) -> Option<Box<Module>> {
        self.unkeep(id);
        let module = self.modules.remove(&id)?;
        if let Some(key) = module.key().filter(|key| self.by_key.get(key) == Some(&id)) {
            self.by_key.remove(&key);
        }
        module.parts.loaded().for_each(|handle| _ = self.by_real_handle.remove(&handle));
        module.kernels.all().for_each(|function| _ = self.by_function.remove(&function));
        if let Some(index) = &mut self.by_kernel {
            kernel_entries(&module).for_each(|entry| _ = index.remove(&entry));
        }
        count(&mut self.stats, &module, u64::wrapping_sub);
        Some(module)
    }

    /// Changes a module in ways that no index follows.
    pub fn update<T>(&mut self, id: ModuleId, change: impl FnOnce(&mut Module) -> T) -> Option<T> {
        let module = self.modules.get_mut(&id)?;
        count(&mut self.stats, module, u64::wrapping_sub);
        let result = change(module);
        count(&mut self.stats, module, u64::wrapping_add);
        Some(result)
    }

    /// False if the module is gone, or has that part already.
    pub fn set_loaded(&mut self, id: ModuleId, part: PartName, real: RealModule) -> bool {
        let handle = real.handle;
        let is_taken = self.update(id, |module| module.parts.set_loaded(part, real)) == Some(true);
        if is_taken {
            self.by_real_handle.insert(handle, id);
        }
        is_taken
    }

    /// Returns the function that `name` stands for, which another thread may have found first.
    pub fn add_function(&mut self, id: ModuleId, name: Option<&[u8]>, function: Function) -> Function {
        let Some(module) = self.modules.get_mut(&id) else { return function };
        let function = name.map_or(function, |name| module.kernels.insert(name, function));
        if self.by_function.insert(function, id).is_none() && name.is_none() {
            module.kernels.insert_enumerated(function);
        }
        function
    }

    pub fn keep(&mut self, id: ModuleId, bytes: u64) {
        self.kept.put(id, bytes);
        self.stats.kept_modules += 1;
        self.stats.kept_bytes += bytes;
    }

    /// False if the module was not kept.
    pub fn unkeep(&mut self, id: ModuleId) -> bool {
        let Some(bytes) = self.kept.pop(&id) else { return false };
        self.stats.kept_modules -= 1;
        self.stats.kept_bytes -= bytes;
        true
    }

    /// Least recently used first.
    pub fn kept(&self) -> impl Iterator<Item = &Module> {
        self.kept.iter().rev().filter_map(|(&id, _)| self.get(id))
    }

    /// A forked child counts its own events, and the parent's modules are of no use to its loads.
    pub fn reset_after_fork(&mut self) {
        self.by_key.clear();
        self.stats = Stats::default();
        self.modules.values().for_each(|module| count(&mut self.stats, module, u64::wrapping_add));
    }

    #[cfg(test)]
    pub fn check(&self) {
        let mut rest = self.stats;
        rest.kept_modules -= self.kept.len() as u64;
        for module in self.iter() {
            let is_kept = self.kept.contains(&module.id);
            assert_ne!(module.is_referenced(), is_kept, "a module is either referenced or kept");
            if module.refs.handles > 1 || is_kept {
                assert_eq!(module.code.known_sharing(), Some(Ok(())), "only stateless code is shared");
            }
            assert!(module.parts.loaded().all(|real| self.owner_of_real_handle(real) == Some(module.id)));
            assert!(module.kernels.all().all(|function| self.owner_of_function(function) == Some(module.id)));
            rest.kept_bytes -= if is_kept { module.code.size() } else { 0 };
            count(&mut rest, module, u64::wrapping_sub);
        }
        assert_eq!([rest.live_modules, rest.live_bytes, rest.deferred_modules, rest.pinned_modules], [0; 4]);
        assert_eq!([rest.kept_modules, rest.kept_bytes], [0; 2]);
        let indexed =
            self.by_key.values().chain(self.by_real_handle.values()).chain(self.by_function.values());
        let by_kernel = self.by_kernel.iter().flatten().map(|(.., id)| id);
        assert!(indexed.chain(by_kernel).all(|id| self.modules.contains_key(id)));
    }
}

fn kernel_entries(module: &Module) -> impl Iterator<Item = (Device, u64, ModuleId)> {
    let symbols = module.code.symbols().into_iter().flat_map(|symbols| symbols.iter());
    symbols.filter(|(_, kinds)| kinds.kernel).map(|(name, _)| (module.device, name_hash(name), module.id))
}

/// Adds a module to the totals, or subtracts it.
fn count(totals: &mut Stats, module: &Module, apply: impl Fn(u64, u64) -> u64) {
    let is_waiting = !module.is_on_device() && module.refs.handles > 0;
    totals.live_modules = apply(totals.live_modules, module.is_on_device().into());
    totals.live_bytes = apply(totals.live_bytes, module.parts.bytes());
    totals.deferred_modules = apply(totals.deferred_modules, is_waiting.into());
    totals.pinned_modules = apply(totals.pinned_modules, module.is_pinned().into());
}
