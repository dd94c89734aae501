//! A fat binary, and its registration with the runtime.
//!
//! The handle that `__hipRegisterFatBinary` returns is the address of one pointer, to the parsed binary. Kernels
//! and variables keep that address and follow it only when they are used. So they can be registered under a
//! placeholder, which gets the real pointer at first use. Registering them late instead would crash HIP 7.2,
//! whose launches read the table of kernels without a lock.

use std::ffi::{CStr, CString, c_char, c_void};
use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::{ptr, slice};

use hipshim_image::{Buffer, Container, Extent, extent};

use super::{Functions, loader};
use crate::os::{Bytes, Lease, Uncancellable};

const IMAGE_MAGIC: u32 = u32::from_be_bytes(*b"HIPF");
const KPACK_MAGIC: u32 = u32::from_le_bytes(*b"HIPK");

/// The struct that the compiler emits.
#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct Wrapper {
    magic: u32,
    version: u32,
    image: usize,
    kpack_index: usize,
}

impl Wrapper {
    pub fn of_image(image: usize) -> Self {
        Self { magic: IMAGE_MAGIC, version: 1, image, kpack_index: 0 }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// The wrapper points to an image.
    Image,
    /// It points to a list of archives that hold the code.
    Kpack,
    Unknown,
}

enum Storage {
    /// In the file of the program or library that has the wrapper, as a compiler puts it.
    Library { segment_end: usize, read_only: Vec<Range<usize>> },
    /// Anywhere else. The runtime needs it until its first use on each device.
    Caller,
    /// The same, but compressed. The runtime may be done with those bytes when the registration returns.
    Copy(Vec<u8>),
}

/// The name of a kernel or variable. Libraries have megabytes of them, so only those that may not last are copied.
#[derive(Clone)]
pub struct SymbolName(NameStorage);

#[cfg(test)]
impl Default for SymbolName {
    fn default() -> Self {
        Self(NameStorage::Copy(CString::default()))
    }
}

#[derive(Clone)]
enum NameStorage {
    Library { address: usize },
    Copy(CString),
}

pub struct FatBinary {
    wrapper: usize,
    image: usize,
    format: Format,
    storage: Storage,
    /// The program's bytes are there only until it unregisters the binary.
    lease: Lease,
    /// What the runtime gets in place of a compressed image. Tools read it until the binary is unregistered.
    unpacked: OnceLock<Option<Buffer>>,
    /// On the heap, since the runtime keeps its address.
    placeholder: Box<AtomicUsize>,
    /// The runtime's handle, or 0.
    real: AtomicUsize,
    was_rejected: AtomicBool,
}

impl FatBinary {
    /// It reads no byte of an image that a compiler embedded.
    ///
    /// # Safety
    /// `wrapper` is the argument of the current `__hipRegisterFatBinary` call, and is not null. The result is kept
    /// until the program unregisters the binary, which calls [`Self::release_bytes`].
    pub unsafe fn new(wrapper: *const c_void) -> Self {
        // SAFETY: by this function's contract. The last field is left alone, since a wrapper made by hand may lack it.
        let (magic, version, image) = unsafe {
            let wrapper = wrapper.cast::<Wrapper>();
            ((*wrapper).magic, (*wrapper).version, (*wrapper).image)
        };
        let format = match (magic, version) {
            (IMAGE_MAGIC, 1) => Format::Image,
            (KPACK_MAGIC, 1) => Format::Kpack,
            _ => Format::Unknown,
        };
        let in_library = loader::object_at(wrapper.addr()).and_then(|object| {
            let segment_end = object.from_file.iter().find(|segment| segment.contains(&image))?.end;
            Some(Storage::Library { segment_end, read_only: object.read_only })
        });
        let storage = in_library.unwrap_or(Storage::Caller);
        let (lease, unpacked, placeholder, real, was_rejected) = Default::default();
        let wrapper = wrapper.expose_provenance();
        let mut binary =
            Self { wrapper, image, format, storage, lease, unpacked, placeholder, real, was_rejected };
        if !binary.is_embedded() {
            binary.storage = binary.read(copy_if_compressed).map_or(Storage::Caller, Storage::Copy);
        }
        binary
    }

    pub fn format(&self) -> Format {
        self.format
    }

    /// Whether the wrapper and the image stay as they are until their library is closed.
    pub fn is_embedded(&self) -> bool {
        matches!(self.storage, Storage::Library { .. })
    }

    /// Hands `reader` the program's image as far as it is readable. Other bytes may follow it. It is empty
    /// once the binary is unregistered, which waits for `reader`, so that must not use the dynamic loader.
    pub fn read<T>(&self, reader: impl Fn(&[u8]) -> T) -> T {
        let start = ptr::with_exposed_provenance(self.image);
        let read = || match &self.storage {
            _ if self.format != Format::Image => reader(&[]),
            Storage::Library { segment_end, .. } => {
                // SAFETY: the segment is mapped for as long as the lease lasts.
                reader(unsafe { slice::from_raw_parts(start, segment_end - self.image) })
            }
            Storage::Copy(bytes) => reader(bytes),
            Storage::Caller => {
                // SAFETY: a program leaves a registered image alone while it uses its kernels.
                let mut bytes = unsafe { Bytes::at(start, None) };
                while let Extent::AtLeast(len) | Extent::Exact { len, .. } = extent(bytes.visible()) {
                    let readable = bytes.readable(len);
                    if readable <= bytes.visible().len() || bytes.reach(readable as u64).is_err() {
                        break;
                    }
                }
                reader(bytes.visible())
            }
        };
        self.lease.during(read).unwrap_or_else(|| reader(&[]))
    }

    /// Chooses the plain bundle that [`Self::fill_placeholder`] gives the runtime. Only the first choice counts,
    /// and other threads wait for it.
    pub fn unpack(&self, unpack: impl Fn(&[u8]) -> Option<Buffer>) {
        self.unpacked.get_or_init(|| self.read(unpack));
    }

    pub fn unpacked(&self) -> Option<&[u8]> {
        self.unpacked.get()?.as_deref()
    }

    /// # Safety
    /// `name` is a C string, and the result is read only through this binary.
    pub unsafe fn keep_name(&self, name: *const c_char) -> SymbolName {
        SymbolName(match &self.storage {
            Storage::Library { read_only, .. } if read_only.iter().any(|it| it.contains(&name.addr())) => {
                NameStorage::Library { address: name.expose_provenance() }
            }
            // SAFETY: by this function's contract.
            _ => NameStorage::Copy(unsafe { CStr::from_ptr(name) }.into()),
        })
    }

    /// It is empty if the binary's library has been closed.
    pub fn read_name(&self, SymbolName(name): &SymbolName) -> CString {
        match name {
            NameStorage::Copy(name) => name.clone(),
            &NameStorage::Library { address } => {
                // SAFETY: the name lies in this binary's library, which is mapped for as long as the lease lasts.
                let read = || unsafe { CStr::from_ptr(ptr::with_exposed_provenance(address)) }.into();
                self.lease.during(read).unwrap_or_default()
            }
        }
    }

    /// Waits until no thread is using the program's bytes, which it may unmap next.
    pub fn release_bytes(&self) {
        self.lease.end();
    }

    /// A handle that the runtime can keep, but must not follow before [`Self::fill_placeholder`].
    pub fn placeholder(&self) -> usize {
        self.placeholder.as_ptr().expose_provenance()
    }

    pub fn real_handle(&self) -> Option<usize> {
        Some(self.real.load(Ordering::Acquire)).filter(|&handle| handle != 0)
    }

    /// Whether the program would have got a null handle, since HIP had started and found no code for the first device.
    pub fn was_rejected(&self) -> bool {
        self.was_rejected.load(Ordering::Relaxed)
    }

    /// Forwards the program's registration.
    ///
    /// # Safety
    /// The call that this binary was made from is still in progress.
    pub unsafe fn register(&self, functions: &Functions) -> Option<usize> {
        // SAFETY: this is the program's own argument.
        unsafe { self.register_wrapper(functions, ptr::with_exposed_provenance(self.wrapper)) }
    }

    pub fn is_placeholder_filled(&self) -> bool {
        self.placeholder.load(Ordering::Acquire) != 0
    }

    /// Registers an embedded binary, and makes the placeholder as good as the real handle. The runtime knows
    /// a binary by its address, so threads may race and repeat this.
    ///
    /// An unregistration waits for it, as it would wait in the runtime for the same lock.
    pub fn fill_placeholder(&self, functions: &Functions) -> bool {
        if self.is_placeholder_filled() || !self.is_embedded() {
            return self.is_placeholder_filled();
        }
        // The runtime opens files here, and HIP 7.14 aborts if a thread is cancelled inside it.
        let _whole = Uncancellable::begin();
        let unpacked = self.unpacked.get_or_init(|| None).as_ref();
        let wrapper =
            Wrapper::of_image(unpacked.map_or(self.image, |plain| plain.as_ptr().expose_provenance()));
        let wrapper = match self.format {
            Format::Image => ptr::from_ref(&wrapper).cast(),
            // The runtime looks for the archives beside the file that holds the wrapper.
            Format::Kpack | Format::Unknown => ptr::with_exposed_provenance(self.wrapper),
        };
        // SAFETY: the library is mapped for as long as the lease lasts. The handle is the address of a pointer,
        // which the runtime sets once, before it returns.
        self.lease.during(|| unsafe {
            if let Some(handle) = self.register_wrapper(functions, wrapper) {
                self.placeholder
                    .store(ptr::with_exposed_provenance::<usize>(handle).read(), Ordering::Release);
            }
        });
        self.is_placeholder_filled()
    }

    /// # Safety
    /// `wrapper` is as `__hipRegisterFatBinary` requires.
    unsafe fn register_wrapper(&self, functions: &Functions, wrapper: *const c_void) -> Option<usize> {
        let register = functions.__hipRegisterFatBinary?;
        // SAFETY: by this function's contract.
        let register = || unsafe { register(wrapper) };
        let mut handle = register();
        // HIP 7 crashes on its own null handle. Asked again, it gives the one that an earlier registration would have got.
        if handle == 0 {
            self.was_rejected.store(true, Ordering::Relaxed);
            handle = register();
        }
        self.real.store(handle, Ordering::Release);
        self.real_handle()
    }
}

fn copy_if_compressed(bytes: &[u8]) -> Option<Vec<u8>> {
    let Extent::Exact { container: Container::Compressed { .. }, len } = extent(bytes) else { return None };
    Some(bytes.get(..usize::try_from(len).ok()?)?.to_vec())
}
