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

pub type Dlsym = unsafe extern "C-unwind" fn(*mut c_void, *const c_char) -> *mut c_void;

#[cfg(target_arch = "x86_64")]
const OLDEST_GLIBC: &CStr = c"GLIBC_2.2.5";
#[cfg(target_arch = "aarch64")]
const OLDEST_GLIBC: &CStr = c"GLIBC_2.17";

thread_local!(static LOOKING_UP: Cell<bool> = const { Cell::new(false) });

/// The `dlsym` that the program would have without us: another preload's hook, or glibc's.
///
/// Sanitizers get here before they are ready, so this calls nothing that they intercept.
pub fn next_dlsym() -> Dlsym {
    static NEXT: AtomicUsize = AtomicUsize::new(0);
    let mut next = NEXT.load(Ordering::Relaxed);
    // SAFETY: every glibc has this version of `dlsym`, and whatever else has that name has its signature.
    unsafe {
        if next == 0 {
            let name = c"dlsym".as_ptr();
            let mut glibc = libc::dlvsym(libc::RTLD_NEXT, name, OLDEST_GLIBC.as_ptr());
            if glibc.is_null() {
                // The C library comes before us in the search order.
                glibc = libc::dlvsym(libc::RTLD_DEFAULT, name, OLDEST_GLIBC.as_ptr());
                next = glibc as usize;
            } else {
                next = mem::transmute::<*mut c_void, Dlsym>(glibc)(libc::RTLD_NEXT, name) as usize;
            }
            NEXT.store(next, Ordering::Relaxed);
        }
        mem::transmute::<usize, Dlsym>(next)
    }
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
    // SAFETY: the name is a C string. Reading `dlerror` keeps our miss from the program.
    let found = unsafe {
        let found = next_dlsym()(libc::RTLD_NEXT, name.as_ptr());
        libc::dlerror();
        found
    };
    foreign(found)
}

/// Whether a reference from any object binds to our export of each name.
pub(super) fn are_first_in_global_scope<'a>(mut names: impl Iterator<Item = &'a CStr>) -> bool {
    let program = Library::this().into_raw();
    names.all(|name| {
        // SAFETY: the handle is the program's, and the name a C string. Reading `dlerror` hides a miss.
        let found = unsafe {
            let found = next_dlsym()(program, name.as_ptr());
            libc::dlerror();
            found
        };
        is_ours(found.addr())
    })
}

fn foreign(address: *mut c_void) -> Option<usize> {
    Some(address as usize).filter(|&address| address != 0 && !is_ours(address))
}

/// `dladdr` could tell too, but it reads a whole symbol table each time.
fn is_ours(address: usize) -> bool {
    static SEGMENTS: OnceBox<Vec<Range<usize>>> = OnceBox::new();
    let find = || object_at(is_ours as *const () as usize).map(|object| object.read_only).unwrap_or_default();
    SEGMENTS.get_or_init(|| Box::new(find())).iter().any(|segment| segment.contains(&address))
}

fn describe(address: usize) -> Option<libc::Dl_info> {
    let mut info = MaybeUninit::uninit();
    // SAFETY: `dladdr` takes any address, and fills `info` when it succeeds.
    unsafe { (libc::dladdr(address as *const c_void, info.as_mut_ptr()) != 0).then(|| info.assume_init()) }
}

/// The name under which the loader knows the object that holds `address`.
pub(super) fn owner_of(address: usize) -> Option<PathBuf> {
    // SAFETY: the loader keeps the name for as long as the object.
    describe(address).and_then(|object| unsafe { path_from(object.dli_fname) })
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

/// A program or library in memory.
pub(super) struct LoadedObject {
    /// In the order of loading.
    pub position: usize,
    pub read_only: Vec<Range<usize>>,
}

/// The object that holds `address`. Unlike `dladdr`, this does not wait for a `dlopen` in progress.
pub(super) fn object_at(address: usize) -> Option<LoadedObject> {
    let (mut position, mut found) = (0, None);
    for_each_object(|object| {
        // SAFETY: the program headers are valid during the visit.
        let headers = unsafe { std::slice::from_raw_parts(object.dlpi_phdr, object.dlpi_phnum.into()) };
        let segments = headers.iter().filter(|header| header.p_type == libc::PT_LOAD);
        let range = |header: &libc::Elf64_Phdr| -> Range<usize> {
            let start = object.dlpi_addr.wrapping_add(header.p_vaddr) as usize;
            start..start + header.p_memsz as usize
        };
        if segments.clone().any(|segment| range(segment).contains(&address)) {
            let read_only = segments.filter(|it| it.p_flags & (libc::PF_R | libc::PF_W) == libc::PF_R);
            found = Some(LoadedObject { position, read_only: read_only.map(range).collect() });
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
