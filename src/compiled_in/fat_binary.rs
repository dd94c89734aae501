//! A fat binary's bytes, and its registration with the runtime.
//!
//! The handle that `__hipRegisterFatBinary` returns is the address of one pointer, to the parsed binary. Kernels
//! and variables keep that address and follow it only when they are used. So they can be registered under a
//! placeholder, which gets the real pointer at first use. Registering them late instead would crash HIP 7.2,
//! whose launches read the table of kernels without a lock.

#![allow(unsafe_code, reason = "this is where the program's pointers are followed")]

use std::ffi::{CStr, CString, c_char, c_void};
use std::ops::Range;
use std::path::Path;
use std::ptr;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};

use hipshim_image::{Buffer, Container, Extent, is_compressed};

use crate::code::{BUNDLE_HEADER_BYTES, Form, ImageRef};
use crate::os::{LeasedBytes, ProgramBytes, Uncancellable};
use crate::runtime::{DeviceCaps, Functions, Hip, Wrapper, loader};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// The wrapper points to an image.
    Image,
    /// It points to a list of archives that hold the code.
    Kpack,
    Unknown,
}

/// The name of a kernel or variable. Libraries have megabytes of them, so only those that may not last are copied.
#[derive(Clone)]
pub struct SymbolName(NameStorage);

#[derive(Clone)]
enum NameStorage {
    InLibrary { address: usize },
    Copied(CString),
}

#[cfg(test)]
impl Default for SymbolName {
    fn default() -> Self {
        Self(NameStorage::Copied(CString::default()))
    }
}

pub struct FatBinary {
    wrapper: usize,
    format: Format,
    /// The program's image, which it may unmap once it has unregistered the binary.
    image: Arc<LeasedBytes>,
    /// The read-only segments of its library, if the wrapper and the image lie in that library's file.
    library: Option<Vec<Range<usize>>>,
    is_truncated: bool,
    /// What the runtime gets in place of a compressed image. Tools read it until the binary is unregistered.
    unpacked: OnceLock<Option<Arc<LeasedBytes>>>,
    /// On the heap, so that it stays at the address that the runtime keeps.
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
    /// until the program unregisters the binary, which ends the lease on its image.
    pub unsafe fn new(wrapper: *const c_void) -> Self {
        // SAFETY: by this function's contract. The last field is left alone, since a wrapper made by hand may lack it.
        let (magic, version, start) = unsafe {
            let wrapper = wrapper.cast::<Wrapper>();
            ((*wrapper).magic, (*wrapper).version, (*wrapper).image)
        };
        let format = match (magic, version) {
            (Wrapper::IMAGE_MAGIC, 1) => Format::Image,
            (Wrapper::KPACK_MAGIC, 1) => Format::Kpack,
            _ => Format::Unknown,
        };
        let in_library = loader::object_at(wrapper.addr()).and_then(|object| {
            Some((object.from_file.iter().find(|segment| segment.contains(&start))?.end, object.read_only))
        });
        // SAFETY: a program leaves a registered image mapped and unchanged.
        let (image, is_truncated) = unsafe {
            match &in_library {
                _ if format != Format::Image => Default::default(),
                Some((segment_end, _)) => (LeasedBytes::borrowing(start, segment_end - start), false),
                None => image_made_at_run_time(start),
            }
        };
        let (unpacked, placeholder, real, was_rejected) = Default::default();
        let (wrapper, image, library) =
            (wrapper.expose_provenance(), Arc::new(image), in_library.map(|(_, it)| it));
        Self { wrapper, format, image, library, is_truncated, unpacked, placeholder, real, was_rejected }
    }

    pub fn format(&self) -> Format {
        self.format
    }

    pub(super) fn needs_unpacking(&self) -> bool {
        self.format == Format::Kpack || self.image.read(is_compressed) == Some(true)
    }

    /// Whether the wrapper and the image stay as they are until their library is closed.
    pub fn is_embedded(&self) -> bool {
        self.library.is_some()
    }

    /// Whether the image was made at run time, and its headers lead into unreadable memory.
    pub fn is_truncated(&self) -> bool {
        self.is_truncated
    }

    /// The image as the program registered it. It is empty unless the format is [`Format::Image`].
    pub fn image(&self) -> &Arc<LeasedBytes> {
        &self.image
    }

    /// The image that the runtime has, or is to get.
    pub fn image_for_runtime(&self) -> &Arc<LeasedBytes> {
        self.unpacked.get().and_then(Option::as_ref).unwrap_or(&self.image)
    }

    /// Chooses the plain bundle that [`Self::fill_placeholder`] gives the runtime. Only the first choice counts,
    /// and other threads wait for it.
    pub(super) fn unpack(&self, unpack: impl FnOnce() -> Option<Arc<LeasedBytes>>) {
        self.unpacked.get_or_init(unpack);
    }

    /// The image, or a copy if it lies in writable memory. A stored key must describe bytes that cannot change.
    pub(super) fn unchanging_image(&self) -> Option<Arc<LeasedBytes>> {
        if self.is_read_only(self.image.address()) {
            return Some(Arc::clone(&self.image));
        }
        let copy = |bytes: &[u8]| match hipshim_image::extent(bytes) {
            Extent::Exact { len, .. } => Buffer::copy_of(bytes.get(..len as usize)?, BUNDLE_HEADER_BYTES),
            _ => None,
        };
        Some(Arc::new(LeasedBytes::owning(self.image.read(copy)??)))
    }

    /// Its code for one kind of GPU, if the format is [`Format::Kpack`].
    pub(super) fn read_kpack(&self, hip: &Hip, library: &Path, caps: &DeviceCaps) -> Option<Buffer> {
        // SAFETY: the wrapper lies in that library, which is mapped for as long as the image can be read.
        let read = |_: &[u8]| unsafe {
            hip.kpack_reader()?.read(&*ptr::with_exposed_provenance(self.wrapper), library, caps)
        };
        (self.format == Format::Kpack && self.is_embedded()).then(|| self.image.read(read))??
    }

    fn is_read_only(&self, address: usize) -> bool {
        self.library.iter().flatten().any(|segment| segment.contains(&address))
    }

    /// # Safety
    /// `name` is a C string, and the result is read only through this binary.
    pub unsafe fn keep_name(&self, name: *const c_char) -> SymbolName {
        if self.is_read_only(name.addr()) {
            return SymbolName(NameStorage::InLibrary { address: name.expose_provenance() });
        }
        // SAFETY: by this function's contract.
        SymbolName(NameStorage::Copied(unsafe { CStr::from_ptr(name) }.into()))
    }

    /// It is empty if the binary's library has been closed.
    pub fn read_name(&self, SymbolName(name): &SymbolName) -> CString {
        // SAFETY: the name lies in this binary's library, which is mapped for as long as the image can be read.
        let read = |address| unsafe { CStr::from_ptr(ptr::with_exposed_provenance(address)) }.into();
        match name {
            NameStorage::Copied(name) => name.clone(),
            NameStorage::InLibrary { address } => self.image.read(|_| read(*address)).unwrap_or_default(),
        }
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

    /// As [`Self::was_rejected`], but true only once.
    pub(super) fn take_rejection(&self) -> bool {
        self.was_rejected.swap(false, Ordering::Relaxed)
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
        self.parsed().is_some()
    }

    /// What the placeholder holds.
    pub(super) fn parsed(&self) -> Option<usize> {
        Some(self.placeholder.load(Ordering::Acquire)).filter(|&parsed| parsed != 0)
    }

    /// Registers an embedded binary, and makes the placeholder as good as the real handle. The runtime knows
    /// a binary by its address, so threads may race and repeat this. Before HIP has started it only gets the real handle.
    ///
    /// An unregistration waits for it, as it would wait in the runtime for the same lock.
    pub fn fill_placeholder(&self, functions: &Functions) -> bool {
        if self.is_placeholder_filled() || !self.is_embedded() {
            return self.is_placeholder_filled();
        }
        // The runtime opens files here, and HIP 7.14 aborts if a thread is cancelled inside it.
        let _uncancellable = Uncancellable::begin();
        let is_unpacked = self.unpacked.get_or_init(|| None).is_some();
        let for_image = Wrapper::of_image(self.image_for_runtime().address());
        let wrapper = match self.format {
            // The runtime looks for the archives beside the file that holds the wrapper.
            Format::Kpack | Format::Unknown if !is_unpacked => ptr::with_exposed_provenance(self.wrapper),
            _ => ptr::from_ref(&for_image).cast(),
        };
        // SAFETY: the library is mapped for as long as the image can be read. The handle is the address of a pointer,
        // which the runtime sets once, before it returns.
        self.image.read(|_| unsafe {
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

/// The image, and whether it is truncated.
///
/// # Safety
/// `start` is the image of the current registration, and the lease ends when that is undone.
unsafe fn image_made_at_run_time(start: usize) -> (LeasedBytes, bool) {
    // SAFETY: by this function's contract.
    let bytes = unsafe { ProgramBytes::at(ptr::with_exposed_provenance(start), None) };
    let image = ImageRef::in_program(bytes.clone());
    // The runtime may be done with a compressed image when the registration returns, and the program may reuse it.
    let copy =
        matches!(image.form(), Form::Known(Container::Compressed { .. })).then(|| bytes.copy(image.len(), 0));
    // SAFETY: so many bytes are readable, and the runtime needs them until its first use on each device.
    let borrow = || unsafe { LeasedBytes::borrowing(start, image.len()) };
    (copy.flatten().map_or_else(borrow, LeasedBytes::owning), matches!(image.form(), Form::Truncated { .. }))
}
