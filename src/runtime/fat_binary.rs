//! A fat binary, and its registration with the runtime.
//!
//! The handle that `__hipRegisterFatBinary` returns is the address of one pointer, to the parsed binary. Kernels
//! and variables keep that address and follow it only when they are used. So they can be registered under a
//! placeholder, which gets the real pointer at first use. Registering them late instead would crash HIP 7.2,
//! whose launches read the table of kernels without a lock.

use std::borrow::Cow;
use std::ffi::{CStr, c_char, c_void};
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::{ptr, slice};

use hipshim_image::{Container, Extent, extent};

use super::{Functions, loader};
use crate::os::Bytes;

/// The start of the struct that the compiler emits.
#[derive(Clone, Copy)]
#[repr(C)]
struct Wrapper {
    magic: u32,
    version: u32,
    image: usize,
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
    /// In a read-only segment of the object that has the wrapper, as a compiler puts it.
    Segment { end: usize, read_only: Vec<Range<usize>> },
    /// Anywhere else. The runtime needs it until its first use on each device.
    Caller,
    /// The same, but compressed. The runtime may be done with those bytes when the registration returns.
    Copy(Vec<u8>),
}

pub struct FatBinary {
    wrapper: usize,
    image: usize,
    format: Format,
    storage: Storage,
    placeholder: AtomicUsize,
    /// The runtime's handle, or 0.
    real: AtomicUsize,
}

impl FatBinary {
    /// It reads no byte of an image that a compiler embedded.
    ///
    /// # Safety
    /// `wrapper` is the argument of the current `__hipRegisterFatBinary` call, and is not null. The result is
    /// not used after the binary is unregistered.
    pub unsafe fn new(wrapper: *const c_void) -> Self {
        // SAFETY: by this function's contract.
        let Wrapper { magic, version, image } = unsafe { wrapper.cast::<Wrapper>().read_unaligned() };
        let format = match (magic, version) {
            (0x4849_5046, 1) => Format::Image,
            (0x4b50_4948, 1) => Format::Kpack,
            _ => Format::Unknown,
        };
        let segment = loader::object_at(wrapper.addr()).and_then(|object| {
            let end = object.read_only.iter().find(|segment| segment.contains(&image))?.end;
            Some(Storage::Segment { end, read_only: object.read_only })
        });
        let (placeholder, real) = Default::default();
        let storage = segment.unwrap_or(Storage::Caller);
        let mut binary = Self { wrapper: wrapper.addr(), image, format, storage, placeholder, real };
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
        matches!(self.storage, Storage::Segment { .. })
    }

    /// Hands `reader` the image as far as it is readable. Other bytes may follow it.
    pub fn read<T>(&self, reader: impl FnOnce(&[u8]) -> T) -> T {
        let start = ptr::with_exposed_provenance(self.image);
        match &self.storage {
            _ if self.format != Format::Image => reader(&[]),
            // SAFETY: the segment is mapped and read-only for as long as the binary is registered.
            Storage::Segment { end, .. } => reader(unsafe { slice::from_raw_parts(start, end - self.image) }),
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
        }
    }

    /// A symbol's name, for as long as the binary is registered. Libraries have megabytes of them, so only
    /// those that may not last are copied.
    ///
    /// # Safety
    /// `name` is a C string.
    pub unsafe fn keep_name(&self, name: *const c_char) -> Cow<'static, CStr> {
        // SAFETY: by this function's contract, and that of `new`.
        let text = unsafe { CStr::from_ptr(name) };
        match &self.storage {
            Storage::Segment { read_only, .. } if read_only.iter().any(|it| it.contains(&name.addr())) => {
                Cow::Borrowed(text)
            }
            _ => Cow::Owned(text.into()),
        }
    }

    /// A handle that the runtime can keep, but must not follow before [`Self::activate`]. The value must not move.
    pub fn placeholder(&self) -> usize {
        self.placeholder.as_ptr().expose_provenance()
    }

    pub fn real_handle(&self) -> Option<usize> {
        Some(self.real.load(Ordering::Acquire)).filter(|&handle| handle != 0)
    }

    /// Makes the real registration. The runtime knows a binary by its address, so threads may race and repeat it.
    /// Unless the binary is embedded, this must happen during the program's own registration call.
    pub fn register(&self, functions: &Functions) -> Option<usize> {
        let register = functions.__hipRegisterFatBinary?;
        // SAFETY: this is the program's own argument.
        let register = || unsafe { register(ptr::with_exposed_provenance(self.wrapper)) };
        // Once HIP 7 has started, it answers null if a device has no code, and crashes on that handle later. Asked
        // again, it gives the handle that a registration before its start would have got.
        let handle = match register() {
            0 => register(),
            handle => handle,
        };
        self.real.store(handle, Ordering::Release);
        self.real_handle()
    }

    pub fn is_active(&self) -> bool {
        self.placeholder.load(Ordering::Acquire) != 0
    }

    /// Makes the placeholder as good as the real handle. It fails until HIP has started.
    pub fn activate(&self, functions: &Functions) -> bool {
        if !self.is_active()
            && let Some(handle) = self.register(functions)
        {
            // SAFETY: the handle is the address of a pointer, which the runtime sets once, before it returns.
            let parsed = unsafe { ptr::with_exposed_provenance::<usize>(handle).read() };
            self.placeholder.fetch_max(parsed, Ordering::AcqRel);
        }
        self.is_active()
    }
}

fn copy_if_compressed(bytes: &[u8]) -> Option<Vec<u8>> {
    let Extent::Exact { container: Container::Compressed { .. }, len } = extent(bytes) else { return None };
    Some(bytes.get(..usize::try_from(len).ok()?)?.to_vec())
}
