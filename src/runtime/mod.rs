//! The real HIP runtime: finding it, its functions, what each release does, and safe calls into it.

mod binding;
pub mod bypass;
pub mod callers;
mod calls;
mod find;
pub mod functions;
mod graph;
mod hold_back;
mod kpack;
pub mod last_error;
pub mod layouts;
mod load;
pub mod loader;
pub mod masks;
mod memory;
pub mod own_pointers;
mod quirks;
mod symbols;
pub mod temp_dir;
mod unbundler;
#[cfg(not(test))]
mod unwinder;

use std::ffi::CStr;

pub use binding::{Binding, bind, bind_at_start, bind_to_owner_of, bound, forked};
pub use calls::Hip;
pub use find::is_defined_without_us;
pub use functions::Functions;
pub use hold_back::{leads_to_a_use, loads_code_at_first_use};
pub use load::{LoadFunction, Loadable, Wrapper};
pub use memory::{DeviceMemory, EventCall, Events};
pub use quirks::{DeviceCaps, Quirk};
pub use unbundler::unpack;

use crate::hip::{Device, Error, Function, Handle, Status};

/// What modules need of a runtime. Tests supply a fake one.
///
/// The thread's last error has no setter, so the order of these calls is part of their meaning: the last
/// one that an export makes decides what the program will read.
pub trait Runtime {
    /// Also the way to leave the last error as any successful call would.
    fn current_device(&self) -> Result<Device, Error>;
    fn set_device(&self, device: Device) -> Status;
    /// The last error, which stays pending. Up to HIP 6.4 any other call erases it.
    fn peek(&self) -> Status;
    fn clear_error(&self);
    /// It may make calls the first time, so ask before any call whose error must last.
    fn caps(&self, device: Device) -> &'static DeviceCaps;
    /// Whether [`Self::caps`] has answered for any device. It makes no call.
    fn has_seen_a_device(&self) -> bool;
    /// On the current device.
    fn free_bytes(&self) -> Option<u64> {
        None
    }
    fn load(&self, image: &Loadable) -> Result<Handle, Error>;
    fn unload(&self, module: Handle) -> Status;
    /// The same, without harm to a stream capture that another thread may have begun.
    fn unload_beside_captures(&self, module: Handle, device: Device) -> Status;
    fn function(&self, module: Handle, name: &CStr) -> Result<Function, Error>;
    /// For a compressed image that is loaded lazily. See [`Binding::start_unbundler`].
    fn start_unbundler(&self) {}
    /// Leaves `hipErrorNotFound` as the last error. From HIP 7.14, missing a kernel does not.
    fn miss_a_variable(&self);
    /// Leaves `hipErrorInvalidValue` as the last error.
    fn pass_an_invalid_value(&self);
    /// A handle with which any call fails, safely, as it would with an unloaded one.
    fn invalid_handle(&self) -> Handle;
}
