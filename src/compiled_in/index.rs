//! Every registered binary by its handle, and every kernel and variable by its host address.

use std::ffi::CString;
use std::mem;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};

use hipshim_image::{Target, name_hash};
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::binary::{Binary, Registration};
use super::fat_binary::FatBinary;
use super::placeholders::{Part, Placeholders};
use super::symbols::{Route, Symbol, Symbols};
use crate::code::{Code, LibrarySets};
use crate::hip::{Device, SymbolKind};
use crate::os::{AddressCache, Memo, Mutex, exit};
use crate::runtime::Functions;

static INDEX: Mutex<Index> = Mutex::new(Index {
    binaries: FxHashMap::with_hasher(FxBuildHasher),
    forwarded: FxHashMap::with_hasher(FxBuildHasher),
    newest: 0,
    devices: 0,
    removals: 0,
    libraries: Vec::new(),
    left_at_exit: Vec::new(),
});

/// The addresses that need no more checks, as [`key`] gives them. It changes only under the lock.
static READY: AddressCache = AddressCache::new();

struct Index {
    binaries: FxHashMap<usize, Registered>,
    /// The handles that hipshim leaves alone, with the runtime that made each.
    forwarded: FxHashMap<usize, &'static Functions>,
    /// The handle of the binary that was registered last.
    newest: usize,
    /// How many devices may have a key of their own in [`READY`].
    devices: Device,
    /// How many binaries were unregistered so far.
    removals: u64,
    libraries: Vec<KnownLibrary>,
    /// Binaries that the program has unregistered and the runtime has not, since the process is ending.
    left_at_exit: Vec<Registered>,
}

/// What the binaries of one library share. It lasts until the last of them that has used it is unregistered.
#[derive(Default)]
pub(super) struct Library {
    pub sets: Memo<LibrarySets>,
    /// With the number of its kernels.
    pub working_set: Memo<Option<(Part, usize)>>,
}

struct KnownLibrary {
    path: PathBuf,
    library: Weak<Library>,
    /// By the hash of a name, the kernel that has taken it from the working set.
    claims: FxHashMap<u64, usize>,
}

pub(super) struct Registered {
    pub binary: Arc<Binary>,
    symbols: Symbols,
    pub placeholders: Placeholders,
    /// Whether a new kernel gets one of its own. That ends at the first sign of a route around hipshim.
    adds_placeholders: bool,
    pub slices: Vec<Part>,
    /// Those that filled a placeholder. The others lost a race, and never reach a device.
    slices_in_use: usize,
    pub library: Option<Arc<Library>>,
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

/// Whether `address` is registered and not yet ready, or may have been left at exit.
pub fn needs_guard(address: usize) -> bool {
    !is_ready(address) && (exit::has_begun() || find(address).is_some())
}

pub(super) fn is_ready_on(address: usize, device: Device) -> bool {
    READY.contains(key(address, Some(device)))
}

pub(super) fn add(binary: &Arc<Binary>) {
    let index = &mut *INDEX.lock();
    let previous = index.binaries.get_mut(&mem::replace(&mut index.newest, binary.handle()));
    let registered = Registered {
        binary: Arc::clone(binary),
        symbols: previous.map_or_else(Symbols::new, |it| it.symbols.successor()),
        placeholders: Placeholders::default(),
        adds_placeholders: matches!(binary.registration, Registration::HeldBack { by_kernel: true, .. }),
        slices: Vec::new(),
        slices_in_use: 0,
        library: None,
        removals: index.removals,
        code: Vec::new(),
    };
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

/// Returns who must be told of the symbol, and under which handle. A placeholder counts as the served runtime's own.
pub fn add_symbol(handle: usize, symbol: impl FnOnce(&FatBinary) -> Symbol) -> (Owner, usize) {
    let index = &mut *INDEX.lock();
    let Some(Registered { binary, symbols, placeholders, adds_placeholders, .. }) =
        index.binaries.get_mut(&handle)
    else {
        return (index.owner_of(handle), handle);
    };
    let mut symbol = symbol(&binary.fat);
    let own = (*adds_placeholders && symbol.kind == SymbolKind::Kernel).then(|| placeholders.add()).flatten();
    symbol.route = own.map_or(Route::Binary, |(slot, _)| Route::Empty(slot));
    clear_ready(symbol.address, index.devices);
    symbols.push(symbol);
    match own {
        Some((_, placeholder)) => (Owner::Served, placeholder),
        None if binary.registration == Registration::Refused => (Owner::Refused, handle),
        // The binary's own placeholder cannot be filled before HIP starts, and a real registration is still free.
        None if binary.is_early() => (Owner::HeldBack(Arc::clone(binary)), handle),
        None => (Owner::Served, handle),
    }
}

pub(super) fn remove(handle: usize) -> (Owner, Option<Registered>) {
    let index = &mut *INDEX.lock();
    let owner = index.owner_of(handle);
    index.forwarded.remove(&handle);
    index.removals += 1;
    let registered = index.binaries.remove(&handle);
    for address in registered.iter().flat_map(|it| it.symbols.used()) {
        clear_ready(address, index.devices);
    }
    (owner, registered)
}

pub(super) fn leave_at_exit(registered: Registered) {
    INDEX.lock().left_at_exit.push(registered);
}

pub(super) fn take_left_at_exit(address: Option<usize>) -> Vec<Registered> {
    let has_it = |left: &mut Registered| address.is_none_or(|address| left.symbols.get(address).is_some());
    INDEX.lock().left_at_exit.extract_if(.., has_it).collect()
}

/// `None` if the binary has been unregistered.
fn with_registered<T>(binary: &Binary, work: impl FnOnce(&mut Registered) -> T) -> Option<T> {
    INDEX.lock().binaries.get_mut(&binary.handle()).map(work)
}

/// Fills the placeholder of the kernel at `address`. False if it has none that is empty.
pub(super) fn fill(binary: &Binary, address: usize, parsed: usize, is_sliced: bool) -> bool {
    let fill = |it: &mut Registered| {
        it.symbols.get(address).map(|symbol| fill_one(&it.placeholders, symbol, parsed, is_sliced))
    };
    with_registered(binary, fill) == Some(Some(true))
}

/// Fills every empty placeholder from the whole binary, and gives out no more.
pub(super) fn fill_all(binary: &Binary, parsed: usize) {
    with_registered(binary, |it| {
        it.adds_placeholders = false;
        it.symbols.all().for_each(|symbol| _ = fill_one(&it.placeholders, symbol, parsed, false));
    });
}

fn fill_one(placeholders: &Placeholders, symbol: &mut Symbol, parsed: usize, is_sliced: bool) -> bool {
    let Route::Empty(slot) = symbol.route else { return false };
    symbol.route = if is_sliced { Route::Sliced } else { Route::Whole };
    placeholders.fill(slot, parsed)
}

/// Gives out no more placeholders, and returns those that there are with their kernels, which are to be registered anew.
pub(super) fn take_placeholders(binary: &Binary) -> (Placeholders, Vec<Symbol>) {
    let take = |it: &mut Registered| {
        it.adds_placeholders = false;
        let own = it.symbols.all().filter_map(|it| {
            (mem::replace(&mut it.route, Route::Binary) != Route::Binary).then(|| it.clone())
        });
        (mem::take(&mut it.placeholders), own.collect())
    };
    with_registered(binary, take).unwrap_or_default()
}

pub(super) fn placeholder_count(binary: &Binary) -> u64 {
    with_registered(binary, |it| it.placeholders.count().into()).unwrap_or(0)
}

pub(super) fn keep_slice(binary: &Binary, slice: Part, is_in_use: bool) {
    with_registered(binary, |it| {
        it.slices.push(slice);
        it.slices_in_use += usize::from(is_in_use);
    });
}

pub(super) fn slice_count(binary: &Binary) -> usize {
    with_registered(binary, |it| it.slices_in_use).unwrap_or(usize::MAX)
}

/// The library at `path`, which `binary` holds from now on.
pub(super) fn library_of(binary: &Binary, path: &Path) -> Option<Arc<Library>> {
    let Index { binaries, libraries, .. } = &mut *INDEX.lock();
    libraries.retain(|known| known.library.strong_count() > 0);
    let library = binaries.get_mut(&binary.handle())?.library.get_or_insert_with(|| {
        libraries
            .iter()
            .filter(|known| known.path == path)
            .find_map(|known| known.library.upgrade())
            .unwrap_or_else(|| {
                let library = Arc::default();
                libraries.push(KnownLibrary {
                    path: path.into(),
                    library: Arc::downgrade(&library),
                    claims: FxHashMap::default(),
                });
                library
            })
    });
    Some(Arc::clone(library))
}

/// Whether the kernel at `address` is the first to want `name` from the working set of the library at `path`.
pub(super) fn claim_name(path: &Path, name: &[u8], address: usize) -> bool {
    let libraries = &mut INDEX.lock().libraries;
    let known = libraries.iter_mut().rfind(|known| known.path == path);
    known.is_some_and(|known| *known.claims.entry(name_hash(name)).or_insert(address) == address)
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

/// The name of the compiled-in kernel at `address`.
pub fn name_at(address: usize) -> Option<CString> {
    let (binary, symbol) =
        INDEX.lock().symbol(address).map(|(binary, symbol)| (Arc::clone(binary), symbol.clone()))?;
    Some(binary.fat.read_name(&symbol.name))
}

/// The later binaries in which the runtime may look for `address`, instead of `first`. It forgets an address when
/// the binary that it came from is unregistered, and takes it again from the next one to register it.
pub(super) fn alternatives(first: &Binary, address: usize) -> Vec<(Arc<Binary>, Symbol)> {
    let mut index = INDEX.lock();
    let all = index.binaries.values_mut();
    let mut all: Vec<_> = all.filter_map(|it| it.symbols.get(address).is_some().then_some(it)).collect();
    all.sort_by_key(|it| it.binary.id);
    all.dedup_by_key(|it| it.removals);
    let later = all.into_iter().filter(|it| it.binary.id != first.id);
    later.filter_map(|it| Some((Arc::clone(&it.binary), it.symbols.get(address)?.clone()))).collect()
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
    let known = with_registered(binary, |it| it.code.iter().find(|code| code.target() == target).cloned());
    known.flatten().unwrap_or_else(|| {
        let code = Arc::new(Code::of_fat_binary(binary.fat.image_for_runtime(), target));
        with_registered(binary, |it| it.code.push(Arc::clone(&code)));
        code
    })
}

/// In the order of their registration.
pub(super) fn binaries() -> Vec<Arc<Binary>> {
    let mut all: Vec<_> = INDEX.lock().binaries.values().map(|it| Arc::clone(&it.binary)).collect();
    all.sort_by_key(|binary| binary.id);
    all
}

pub fn hold_for_fork() {
    INDEX.hold_for_fork();
}

pub fn resume_after_fork() {
    INDEX.resume_after_fork();
}
