//! The dynamic loader, reached around our own `dlsym` hook.

use std::cell::Cell;
use std::ffi::{CStr, OsStr, c_char, c_int, c_void};
use std::mem::{self, MaybeUninit};
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};

use libloading::os::unix::{Library, RTLD_LAZY};
use once_cell::race::OnceBox;

use crate::os::link_map::LinkMap;

pub type Dlsym = unsafe extern "C-unwind" fn(*mut c_void, *const c_char) -> *mut c_void;

thread_local!(static LOOKING_UP: Cell<bool> = const { Cell::new(false) });

/// Defines a function that gives the address of what the program would call without our hook.
/// Sanitizers get here before they are ready, so it calls nothing that they intercept.
macro_rules! next_function {
    ($function:ident, $name:literal) => {
        pub fn $function() -> usize {
            static NEXT: AtomicUsize = AtomicUsize::new(0);
            if NEXT.load(Ordering::Relaxed) == 0 {
                NEXT.store(find_next($name), Ordering::Relaxed);
            }
            NEXT.load(Ordering::Relaxed)
        }
    };
}

next_function!(next_dlsym, b"dlsym\0");
next_function!(next_dlvsym, b"dlvsym\0");
next_function!(next_dlopen, b"dlopen\0");

/// Another preload's hook, or glibc's function. `name` ends with a NUL.
#[inline(never)]
fn find_next(name: &'static [u8]) -> usize {
    let Some(dlsym) = LinkMap::glibc_function(b"dlsym\0") else { std::process::abort() };
    // SAFETY: this is glibc's `dlsym`, and the name is a C string.
    let next = unsafe { mem::transmute::<usize, Dlsym>(dlsym)(libc::RTLD_NEXT, name.as_ptr().cast()) };
    // There is none if the C library comes before us in the search order.
    if next.is_null() { LinkMap::glibc_function(name).unwrap_or(0) } else { next.expose_provenance() }
}

/// `dlsym`, as if our hook were not there. `RTLD_NEXT` is relative to hipshim.
///
/// # Safety
/// `handle` and `name` are as `dlsym` requires.
#[inline(never)]
pub unsafe fn real_dlsym(handle: *mut c_void, name: *const c_char) -> *mut c_void {
    // SAFETY: whatever is named `dlsym` has its signature.
    let found = unsafe { mem::transmute::<usize, Dlsym>(next_dlsym())(handle, name) };
    // As a tail call, it would be relative to our caller, which may be the program.
    std::hint::black_box(found)
}

/// Whether the current `dlsym` call is one of this module's, which must see the runtime as it is.
pub fn is_looking_up() -> bool {
    LOOKING_UP.get()
}

/// The address of `name` as seen through `library`, unless it is one of our own exports.
pub(super) fn symbol(library: &Library, name: &CStr) -> Option<usize> {
    let outer = LOOKING_UP.replace(true);
    // SAFETY: the symbol is only taken as an address.
    let found = unsafe { library.get::<*mut c_void>(name.to_bytes_with_nul()) };
    LOOKING_UP.set(outer);
    foreign(found.ok()?.into_raw())
}

/// The next definition of `name` in the global scope.
pub(super) fn next_symbol(name: &CStr) -> Option<usize> {
    foreign(look_up_quietly(libc::RTLD_NEXT, name))
}

/// The definition of `name` that a reference from any object binds to, which may be ours.
pub(super) fn first_symbol(name: &CStr) -> Option<usize> {
    Some(look_up_quietly(LinkMap::program().handle(), name).addr()).filter(|&address| address != 0)
}

fn look_up_quietly(scope: *mut c_void, name: &CStr) -> *mut c_void {
    // SAFETY: callers give `RTLD_NEXT` or the program. Reading `dlerror` keeps our miss from the program.
    unsafe {
        let found = real_dlsym(scope, name.as_ptr());
        libc::dlerror();
        found
    }
}

fn foreign(address: *mut c_void) -> Option<usize> {
    Some(address as usize).filter(|&address| address != 0 && !is_ours(address))
}

/// `dladdr` could tell too, but it reads a whole symbol table each time.
pub fn is_ours(address: usize) -> bool {
    static SEGMENTS: OnceBox<Vec<Range<usize>>> = OnceBox::new();
    let find = || object_at(is_ours as *const () as usize).map(|object| object.read_only).unwrap_or_default();
    SEGMENTS.get_or_init(|| Box::new(find())).iter().any(|segment| segment.contains(&address))
}

/// The name under which the loader knows the object that holds `address`, and its `link_map`.
pub(super) fn describe(address: usize) -> Option<(Option<PathBuf>, *mut c_void)> {
    const RTLD_DL_LINKMAP: c_int = 2;
    let (mut info, mut map) = (MaybeUninit::uninit(), std::ptr::null_mut());
    // SAFETY: `dladdr1` takes any address, and fills both results when it succeeds.
    unsafe {
        let found = libc::dladdr1(address as *const c_void, info.as_mut_ptr(), &mut map, RTLD_DL_LINKMAP);
        (found != 0).then(|| (path_from(info.assume_init().dli_fname), map))
    }
}

pub(super) fn owner_of(address: usize) -> Option<PathBuf> {
    describe(address)?.0
}

/// A handle on an object that is loaded already.
pub(super) fn reopen(path: &Path) -> Option<Library> {
    // SAFETY: nothing new is loaded.
    unsafe { Library::open(Some(path), libc::RTLD_NOLOAD | RTLD_LAZY) }.ok()
}

/// The names of all loaded objects, in the order of loading.
pub(super) fn loaded_objects() -> Vec<PathBuf> {
    let mut paths = Vec::new();
    for_each_object(|object| {
        // SAFETY: the name is valid during the visit.
        paths.extend(unsafe { path_from(object.dlpi_name) });
        true
    });
    paths
}

/// `library`, and each loaded one that links it, directly or not.
pub(super) fn libraries_that_link(library: &Path) -> Vec<PathBuf> {
    let mut links: Vec<(PathBuf, PathBuf)> = Vec::new();
    for_each_object(|_| {
        // SAFETY: no object is unloaded during a visit.
        links.extend(unsafe { LinkMap::links() });
        false
    });
    // A library that was opened by one name is linked by another, which may end in a version.
    fn stem(path: &Path) -> Option<&str> {
        path.file_name()?.to_str()?.split(".so").next()
    }
    let (mut found, mut next) = (vec![library.to_owned()], 0);
    while let Some(linked) = found.get(next).cloned() {
        let linkers = links.extract_if(.., |(_, needed)| stem(needed) == stem(&linked));
        found.extend(linkers.map(|(linker, _)| linker));
        next += 1;
    }
    found
}

/// A program or library in memory.
pub struct LoadedObject {
    /// In the order of loading.
    pub position: usize,
    pub read_only: Vec<Range<usize>>,
    /// The part of each segment that comes from the file, writable or not.
    pub from_file: Vec<Range<usize>>,
}

/// The object that holds `address`. Unlike `dladdr`, this does not wait for a `dlopen` in progress.
pub fn object_at(address: usize) -> Option<LoadedObject> {
    let (mut position, mut found) = (0, None);
    for_each_object(|object| {
        // SAFETY: the program headers are valid during the visit.
        let headers = unsafe { std::slice::from_raw_parts(object.dlpi_phdr, object.dlpi_phnum.into()) };
        let segments = headers.iter().filter(|header| header.p_type == libc::PT_LOAD);
        let range = |header: &libc::Elf64_Phdr, len: u64| -> Range<usize> {
            let start = object.dlpi_addr.wrapping_add(header.p_vaddr) as usize;
            start..start + len as usize
        };
        if segments.clone().any(|segment| range(segment, segment.p_memsz).contains(&address)) {
            let readable = segments.filter(|segment| segment.p_flags & libc::PF_R != 0);
            let read_only = readable.clone().filter(|segment| segment.p_flags & libc::PF_W == 0);
            found = Some(LoadedObject {
                position,
                read_only: read_only.map(|segment| range(segment, segment.p_memsz)).collect(),
                from_file: readable.map(|segment| range(segment, segment.p_filesz)).collect(),
            });
        }
        position += 1;
        found.is_none()
    });
    found
}

/// A number that grows whenever an object is loaded.
pub(super) fn objects_ever_loaded() -> u64 {
    let mut count = 0;
    for_each_object(|object| {
        count = object.dlpi_adds;
        false
    });
    count
}

fn for_each_object<F: FnMut(&libc::dl_phdr_info) -> bool>(mut go_on: F) {
    unsafe extern "C" fn visit<F: FnMut(&libc::dl_phdr_info) -> bool>(
        object: *mut libc::dl_phdr_info,
        _size: usize,
        go_on: *mut c_void,
    ) -> c_int {
        // SAFETY: the loader passes a valid record, and the pointer given below.
        c_int::from(!unsafe { (*go_on.cast::<F>())(&*object) })
    }
    // SAFETY: `go_on` outlives the call.
    unsafe { libc::dl_iterate_phdr(Some(visit::<F>), (&raw mut go_on).cast()) };
}

/// # Safety
/// `name` is null or a C string.
unsafe fn path_from(name: *const c_char) -> Option<PathBuf> {
    // SAFETY: by this function's contract.
    let name = (!name.is_null()).then(|| unsafe { CStr::from_ptr(name) })?.to_bytes();
    (!name.is_empty()).then(|| OsStr::from_bytes(name).into())
}
