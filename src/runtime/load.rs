//! How an image is handed to the runtime.

use std::ffi::{c_uint, c_void};
use std::marker::PhantomData;
use std::sync::Arc;

use hipshim_image::Buffer;

use super::functions::{Functions, Opaque};
use crate::hip::{Error, Handle, Status, status};
use crate::os::ProgramBytes;

/// An image that the runtime may be given. It is passed with no size, so the runtime trusts its headers.
pub struct Loadable<'a> {
    start: *const u8,
    buffer: Option<Arc<Buffer>>,
    borrowed: PhantomData<&'a [u8]>,
}

impl<'a> Loadable<'a> {
    /// # Safety
    /// The runtime reads nothing outside the buffer: the image passed `hipshim_image::check` or was made by hipshim, and
    /// it is padded as far as the runtime reads.
    pub unsafe fn checked(buffer: Arc<Buffer>) -> Self {
        Self { start: buffer.as_ptr(), buffer: Some(buffer), borrowed: PhantomData }
    }

    /// The program's own argument, for an image that cannot be copied.
    pub fn as_given(bytes: &ProgramBytes<'a>) -> Option<Self> {
        Some(Self { start: bytes.argument()?, buffer: None, borrowed: PhantomData })
    }

    pub fn start(&self) -> *const u8 {
        self.start
    }

    /// Keep this until the unload. Debuggers and profilers read the image where the runtime was given it.
    pub fn buffer(&self) -> Option<&Arc<Buffer>> {
        self.buffer.as_ref()
    }
}

/// The function that makes a real load. It is the one that the program called, if that takes an image.
#[derive(Clone, Copy)]
pub enum LoadFunction {
    Data,
    DataEx { count: c_uint, options: Opaque, values: Opaque },
    FatBinary,
}

impl LoadFunction {
    pub fn is_in(self, functions: &Functions) -> bool {
        !matches!(self, Self::FatBinary) || functions.hipModuleLoadFatBinary.is_some()
    }

    /// # Safety
    /// The arguments are as that function requires.
    pub unsafe fn call(self, functions: &Functions, module: *mut Handle, image: *const c_void) -> Status {
        // SAFETY: by this function's contract.
        let returned = unsafe {
            match self {
                Self::Data => functions.hipModuleLoadData.map(|real| real(module, image)),
                Self::DataEx { count, options, values } => {
                    functions.hipModuleLoadDataEx.map(|real| real(module, image, count, options, values))
                }
                Self::FatBinary => functions.hipModuleLoadFatBinary.map(|real| real(module, image)),
            }
        };
        returned.map_or(Err(Error::NOT_SUPPORTED), status)
    }
}

/// The argument of `__hipRegisterFatBinary`, as the compiler emits it.
#[repr(C)]
pub struct Wrapper {
    pub magic: u32,
    pub version: u32,
    pub image: usize,
    pub(super) kpack_index: usize,
}

impl Wrapper {
    pub const IMAGE_MAGIC: u32 = u32::from_be_bytes(*b"HIPF");
    pub const KPACK_MAGIC: u32 = u32::from_le_bytes(*b"HIPK");

    pub fn of_image(image: usize) -> Self {
        Self { magic: Self::IMAGE_MAGIC, version: 1, image, kpack_index: 0 }
    }
}
