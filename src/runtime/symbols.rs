//! Safe calls about compiled-in kernels and variables.

use std::ffi::c_int;

use super::calls::{Hip, call};
use super::kpack::KpackReader;
use super::{Runtime, layouts};
use crate::hip::{Device, Error, Function, Status};

/// No kernel or variable has this address.
static UNREGISTERED: u8 = 0;

impl Hip {
    pub fn device_count(&self) -> Result<Device, Error> {
        let mut count = 0;
        // SAFETY: `count` is writable.
        unsafe { call!(self, hipGetDeviceCount(&mut count)) }.map(|()| count)
    }

    pub fn kpack_reader(&self) -> Option<&'static KpackReader> {
        self.binding.kpack.as_ref()
    }

    /// Waits for all work on every device.
    pub fn synchronise_all(&self) -> Status {
        let current = self.current_device()?;
        scopeguard::defer! { _ = self.set_device(current); }
        // SAFETY: it takes no arguments.
        let synchronise = |()| unsafe { call!(self, hipDeviceSynchronize()) };
        (0..self.device_count()?).try_for_each(|device| self.set_device(device).and_then(synchronise))
    }

    /// Loads a kernel on the current device as its launch would, but cannot crash where that would.
    pub fn load_kernel(&self, address: usize) -> Status {
        let mut attributes = [0_u64; layouts::FUNCTION_ATTRIBUTES_ROOM / 8];
        // SAFETY: there is room for any release's `hipFuncAttributes`, and the runtime only looks the address up.
        unsafe { call!(self, hipFuncGetAttributes(attributes.as_mut_ptr().cast(), address)) }
    }

    /// The function of a compiled-in kernel, on the current device.
    pub fn function_at(&self, address: usize) -> Result<Function, Error> {
        let mut function = Function::default();
        // SAFETY: the result is writable, and the runtime only looks the address up.
        unsafe { call!(self, hipGetFuncBySymbol(&mut function, address)) }.map(|()| function)
    }

    /// One of a module's function's `hipFunction_attribute`s. The module's device must be current.
    ///
    /// # Safety
    /// `function` is live.
    pub unsafe fn function_attribute(&self, function: Function, attribute: c_int) -> Result<c_int, Error> {
        let mut value = 0;
        // SAFETY: by this function's contract, and `value` is writable.
        unsafe { call!(self, hipFuncGetAttribute(&mut value, attribute, function)) }.map(|()| value)
    }

    /// Leaves the last error, and returns it, as for a kernel that was never registered.
    pub fn fail_for_unknown_kernel(&self) -> Error {
        let (mut blocks, address): (c_int, _) = (0, (&raw const UNREGISTERED).addr());
        // SAFETY: the result is writable, and the runtime only looks the address up.
        let outcome = unsafe {
            call!(self, hipOccupancyMaxActiveBlocksPerMultiprocessor((&raw mut blocks).cast(), address, 1, 0))
        };
        outcome.err().unwrap_or(Error::INVALID_DEVICE_FUNCTION)
    }

    /// The same for an image that is no code.
    pub fn fail_for_invalid_image(&self) -> Error {
        static ZEROS: [u8; 256] = [0; 256];
        let mut module = self.invalid_handle();
        // SAFETY: the result is writable, and the runtime reads no further than a header.
        let outcome = unsafe { call!(self, hipModuleLoadData(&mut module, ZEROS.as_ptr().cast())) };
        outcome.err().unwrap_or(Error::INVALID_IMAGE)
    }

    /// The same for a variable.
    pub fn fail_for_unknown_variable(&self) -> Error {
        let (mut size, address) = (0_usize, (&raw const UNREGISTERED).addr());
        // SAFETY: the result is writable, and the runtime only looks the address up.
        let outcome = unsafe { call!(self, hipGetSymbolSize((&raw mut size).cast(), address)) };
        outcome.err().unwrap_or(Error::INVALID_VALUE)
    }
}
