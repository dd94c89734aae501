//! Every registered binary by its handle, and every kernel and variable by its host address.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use hipshim_image::Target;
use log::Level;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::binary::{Binary, Registration};
use super::fat_binary::FatBinary;
use super::symbols::{Symbol, Symbols};
use crate::code::Code;
use crate::diag::Id;
use crate::hip::Device;
use crate::os::{AddressCache, Mutex};
use crate::runtime::Functions;

static INDEX: Mutex<Index> = Mutex::new(Index {
    binaries: FxHashMap::with_hasher(FxBuildHasher),
    forwarded: FxHashMap::with_hasher(FxBuildHasher),
    devices: 0,
    removals: 0,
    said: Vec::new(),
});

/// The addresses that need no more checks, as [`key`] gives them. It changes only under the lock.
static READY: AddressCache = AddressCache::new();

struct Index {
    binaries: FxHashMap<usize, Registered>,
    /// The handles that hipshim leaves alone, with the runtime that made each.
    forwarded: FxHashMap<usize, &'static Functions>,
    /// How many devices may have a key of their own in [`READY`].
    devices: Device,
    /// How many binaries were unregistered so far.
    removals: u64,
    /// The messages that each library has had.
    said: Vec<(Option<PathBuf>, Id, Level)>,
}

struct Registered {
    binary: Arc<Binary>,
    symbols: Symbols,
    /// [`Index::removals`] at its registration.
    removals: u64,
    /// One for each target that has needed it.
    code: Vec<Arc<Code>>,
}

/// Which runtime, if any, knows a fat binary's handle.
pub enum Owner {
    /// The served runtime has it.
    Served,
    /// The served runtime has it as a placeholder, and may have a real handle too.
    HeldBack(Arc<Binary>),
    /// No runtime has it.
    Refused,
    Other(&'static Functions),
}

impl Index {
    fn owner_of(&self, handle: usize) -> Owner {
        match self.binaries.get(&handle).map(|registered| &registered.binary) {
            Some(binary) if binary.is_held_back() => Owner::HeldBack(Arc::clone(binary)),
            Some(binary) if binary.registration == Registration::Refused => Owner::Refused,
            Some(_) => Owner::Served,
            None => self.forwarded.get(&handle).map_or(Owner::Served, |functions| Owner::Other(functions)),
        }
    }

    /// Several binaries may register one address, as with a template's kernel. As in the runtime, the first counts.
    fn symbol(&mut self, address: usize) -> Option<(&Arc<Binary>, &mut Symbol)> {
        let all = self.binaries.values_mut().filter_map(|it| Some((&it.binary, it.symbols.get(address)?)));
        all.min_by_key(|(binary, _)| binary.id)
    }
}

/// With no device, the key stands for all of them. No address has its top byte set.
fn key(address: usize, device: Option<Device>) -> usize {
    address ^ (device.map_or(0, |device| device as usize + 1) << 56)
}

fn clear_ready(address: usize, devices: Device) {
    READY.remove(address);
    (0..devices).for_each(|device| READY.remove(key(address, Some(device))));
}

/// Whether a call can go straight to the runtime, on any device. It takes no lock.
#[inline]
pub fn is_ready(address: usize) -> bool {
    READY.contains(address)
}

/// Whether `address` is registered, and not yet ready.
pub fn needs_guard(address: usize) -> bool {
    !is_ready(address) && find(address).is_some()
}

pub(super) fn is_ready_on(address: usize, device: Device) -> bool {
    READY.contains(key(address, Some(device)))
}

pub(super) fn add(binary: &Arc<Binary>) {
    let index = &mut *INDEX.lock();
    let (symbols, removals) = (Symbols::new(), index.removals);
    let registered = Registered { binary: Arc::clone(binary), symbols, removals, code: Vec::new() };
    // The runtime gives one handle for one image, however often that is registered.
    index.binaries.entry(binary.handle()).or_insert(registered);
}

/// Notes a handle that another runtime made, and returns it.
pub fn add_forwarded(handle: usize, functions: &'static Functions) -> usize {
    INDEX.lock().forwarded.insert(handle, functions);
    handle
}

pub fn owner_of(handle: usize) -> Owner {
    INDEX.lock().owner_of(handle)
}

/// Returns who must be told of the symbol. A placeholder counts as the served runtime's own handle.
pub fn add_symbol(handle: usize, symbol: impl FnOnce(&FatBinary) -> Symbol) -> Owner {
    let index = &mut *INDEX.lock();
    let Some(Registered { binary, symbols, .. }) = index.binaries.get_mut(&handle) else {
        return index.owner_of(handle);
    };
    let symbol = symbol(&binary.fat);
    clear_ready(symbol.address, index.devices);
    symbols.push(symbol);
    if binary.registration == Registration::Refused { Owner::Refused } else { Owner::Served }
}

pub fn remove(handle: usize) -> (Owner, Option<Arc<Binary>>) {
    let index = &mut *INDEX.lock();
    let owner = index.owner_of(handle);
    index.forwarded.remove(&handle);
    index.removals += 1;
    let registered = index.binaries.remove(&handle);
    for address in registered.iter().flat_map(|it| it.symbols.used()) {
        clear_ready(address, index.devices);
    }
    (owner, registered.map(|it| it.binary))
}

/// An address that no binary has registered, such as a `hipKernel_t`, is ready from now on.
pub(super) fn find(address: usize) -> Option<(Arc<Binary>, Symbol)> {
    let mut index = INDEX.lock();
    let found = index.symbol(address).map(|(binary, symbol)| (Arc::clone(binary), symbol.clone()));
    if found.is_none() {
        READY.insert(address);
    }
    found
}

/// The later binaries in which the runtime may look for `address`, instead of `first`. It forgets an address when
/// the binary that it came from is unregistered, and takes it again from the next one to register it.
pub(super) fn alternatives(first: &Binary, address: usize) -> Vec<Arc<Binary>> {
    let mut index = INDEX.lock();
    let all = index.binaries.values_mut();
    let mut all: Vec<_> = all.filter_map(|it| it.symbols.get(address).is_some().then_some(it)).collect();
    all.sort_by_key(|it| it.binary.id);
    all.dedup_by_key(|it| it.removals);
    all.iter().filter(|it| it.binary.id != first.id).map(|it| Arc::clone(&it.binary)).collect()
}

/// Notes that the runtime has the symbol's code for `device`, or for all devices.
pub(super) fn set_ready(address: usize, device: Option<Device>) {
    let mut index = INDEX.lock();
    if let Some((_, symbol)) = index.symbol(address) {
        symbol.is_used = true;
        index.devices = index.devices.max(device.map_or(0, |device| device + 1));
        READY.insert(key(address, device));
    }
}

/// What `binary` has for `target`. It is kept, so that its symbols are read only once.
pub(super) fn code_of(binary: &Binary, target: Option<&'static Target>) -> Arc<Code> {
    let handle = binary.handle();
    let known = INDEX
        .lock()
        .binaries
        .get(&handle)
        .and_then(|registered| registered.code.iter().find(|code| code.target() == target).cloned());
    known.unwrap_or_else(|| {
        let code = Arc::new(Code::of_fat_binary(binary.fat.image_for_runtime(), target));
        if let Some(registered) = INDEX.lock().binaries.get_mut(&handle) {
            registered.code.push(Arc::clone(&code));
        }
        code
    })
}

/// In the order of their registration.
pub(super) fn binaries() -> Vec<Arc<Binary>> {
    let mut all: Vec<_> = INDEX.lock().binaries.values().map(|it| Arc::clone(&it.binary)).collect();
    all.sort_by_key(|binary| binary.id);
    all
}

/// Whether this is the first such message about `library`.
pub(super) fn is_first_message(library: Option<&Path>, id: Id, level: Level) -> bool {
    let message = (library.map(Path::to_owned), id, level);
    let said = &mut INDEX.lock().said;
    let is_first = !said.contains(&message);
    said.extend(is_first.then_some(message));
    is_first
}

pub fn hold_for_fork() {
    INDEX.hold_for_fork();
}

pub fn resume_after_fork() {
    INDEX.resume_after_fork();
}
