//! Which library is the runtime. One that the process has always wins over one that could be opened.

use std::error::Error as _;
use std::ffi::CStr;
use std::path::{Path, PathBuf};

use libloading::os::unix::{Library, RTLD_LAZY, RTLD_LOCAL};

use super::loader;
use crate::config;
use crate::os::link_map::LinkMap;

/// Every runtime defines this, and tools that wrap a runtime leave it alone.
const ANCHOR: &CStr = c"__hipPopCallConfiguration";

pub struct Found {
    pub library: Library,
    pub link_map: LinkMap,
    pub path: PathBuf,
    /// Equal for two objects that lead to the same runtime.
    pub identity: usize,
}

impl Found {
    fn check(library: Library, path: &Path) -> Option<Found> {
        loader::symbol(&library, c"hipModuleLoadData")?;
        let get_device = loader::symbol(&library, c"hipGetDevice")?;
        let identity = loader::symbol(&library, ANCHOR).unwrap_or(get_device);
        let path = loader::owner_of(get_device).unwrap_or_else(|| path.into());
        let handle = library.into_raw();
        // SAFETY: the handle is the library's, which stays open beside its `link_map`.
        let (library, link_map) = unsafe { (Library::from_raw(handle), LinkMap::from_handle(handle)) };
        Some(Found { library, link_map, path, identity })
    }

    fn reopen(path: &Path) -> Option<Found> {
        Found::check(loader::reopen(path)?, path)
    }

    /// Whether the program's own references bind to it and not to hipshim, which was linked or opened after it.
    pub fn is_ahead_of_us(&self) -> bool {
        let load = c"hipModuleLoadData";
        loader::first_symbol(load) == loader::symbol(&self.library, load)
            || (loader::first_symbol(ANCHOR) == Some(self.identity) && !self.is_global())
    }

    /// Whether the program's own references to HIP can bind to it.
    pub fn is_global(&self) -> bool {
        loader::next_symbol(ANCHOR) == Some(self.identity)
    }
}

/// The runtime that the object at `address` is, or links.
pub fn through(address: usize) -> Option<Found> {
    let owner = loader::owner_of(address)?;
    let found = Found::reopen(&owner)?;
    // Holding on to a plugin that links it would keep the program from ever unloading that plugin.
    if has_usual_name(&owner) { Some(found) } else { Found::reopen(&found.path) }
}

pub fn has_usual_name(path: &Path) -> bool {
    path.file_name().is_some_and(|name| name.to_string_lossy().contains("amdhip64"))
}

/// The loaded objects that go by a runtime's usual name. This does not wait for a `dlopen` in progress.
pub fn candidates() -> Vec<PathBuf> {
    loader::loaded_objects().into_iter().filter(|path| has_usual_name(path)).collect()
}

/// Reopening any other object could run its constructors early.
pub fn all_mapped() -> impl Iterator<Item = Found> {
    candidates().into_iter().filter_map(|path| Found::reopen(&path))
}

/// The runtime that the program's own references bind to.
pub fn global() -> Option<Found> {
    let anchor = loader::first_symbol(ANCHOR)?;
    all_mapped().find(|found| found.identity == anchor).or_else(|| through(anchor))
}

/// The runtime that the loader binds the object at `caller` to, if that object links one.
pub fn linked_by(caller: usize) -> Option<Found> {
    let own = through(caller)?;
    let Some(global) = global() else { return Some(own) };
    // The global scope is searched first, as it was when the object was loaded.
    let position = |address| loader::object_at(address).map(|object| object.position);
    let came_first = |address| position(address) < position(global.identity);
    Some(if came_first(caller) && came_first(own.identity) { own } else { global })
}

/// Whether a search of the global scope, and then of the libraries that were opened together with `caller`, would
/// find `name` without us.
pub fn is_defined_without_us(name: &CStr, caller: Option<usize>) -> bool {
    let in_object_at = |address, name| loader::symbol(&loader::reopen(&loader::owner_of(address)?)?, name);
    // The caller may link hipshim too, so this goes by a function that only the runtime has.
    let in_linked_runtime = |caller| in_object_at(in_object_at(caller, c"hipGetDevice")?, name);
    let in_group_of = |caller| {
        // Most programs that ask have no HIP, and then no library's links need to be read.
        let runtimes = Some(candidates()).filter(|runtimes| !runtimes.is_empty())?;
        let group = loader::libraries_that_link(&loader::owner_of(caller)?);
        let is_in_group =
            |runtime: &PathBuf| loader::libraries_that_link(runtime).iter().any(|it| group.contains(it));
        loader::symbol(&loader::reopen(&runtimes.into_iter().find(is_in_group)?)?, name)
    };
    loader::first_symbol(name).is_some_and(|first| !loader::is_ours(first))
        || loader::next_symbol(name)
            .or_else(|| in_linked_runtime(caller?))
            .or_else(|| in_group_of(caller?))
            .is_some()
}

/// The runtime that a call from `caller` would have reached without us.
pub fn mapped(caller: Option<usize>) -> Option<Found> {
    let among_several = caller.filter(|_| candidates().len() > 1).and_then(linked_by);
    among_several.or_else(global).or_else(|| through(caller?)).or_else(|| all_mapped().next())
}

/// Opens a runtime, or says why not.
pub fn open() -> Result<Found, String> {
    let settings = config::settings();
    let mut why_not = String::new();
    for path in settings.runtime_candidates() {
        match open_at(&path) {
            Ok(found) => return Ok(found),
            Err(why) => why_not = why,
        }
    }
    Err(match settings.runtime {
        Some(_) => format!("HIPSHIM_RUNTIME cannot be used: {why_not}"),
        None => "libamdhip64 is not on the library path or in ROCM_PATH (by default /opt/rocm)".into(),
    })
}

fn open_at(path: &Path) -> Result<Found, String> {
    // SAFETY: the program made a HIP call, so it expects HIP's constructors to have run.
    let library = unsafe { Library::open(Some(path), RTLD_LAZY | RTLD_LOCAL) }
        .map_err(|error| error.source().map_or_else(|| error.to_string(), ToString::to_string))?;
    Found::check(library, path).ok_or_else(|| format!("{} is not a HIP runtime", path.display()))
}
