//! The real HIP runtime: finding it, its functions, and the safe view of it that the table has.

mod binding;
pub mod callers;
mod calls;
mod fat_binary;
mod find;
pub mod functions;
mod graph;
mod hold_back;
pub mod loader;
mod memory;
pub mod own_pointers;
mod quirks;
mod symbols;
mod unbundler;
#[cfg(not(test))]
mod unwinder;

use std::ffi::CStr;

pub use binding::{Binding, bind, bind_at_start, bind_to_owner_of, bound, forked};
pub use calls::{Entry, Hip};
pub use fat_binary::{FatBinary, Format, SymbolName};
pub use find::is_defined_without_us;
pub use functions::Functions;
pub use hold_back::leads_to_a_use;
pub use quirks::{DeviceCaps, Quirk};
pub use unbundler::unpack;

use crate::hip::{Device, Error, Function, Handle, Status};

/// What the table needs of a runtime.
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
    /// Only the start of `image` is passed on: the runtime finds the end by itself.
    fn load(&self, image: &[u8]) -> Result<Handle, Error>;
    fn unload(&self, module: Handle) -> Status;
    /// The same, without harm to a stream capture that another thread may have begun.
    fn unload_beside_captures(&self, module: Handle, device: Device) -> Status;
    fn function(&self, module: Handle, name: &CStr) -> Result<Function, Error>;
    /// For a compressed image whose load is put off. See [`Binding::start_unbundler`].
    fn start_unbundler(&self) {}
    /// Leaves `hipErrorNotFound` as the last error. From HIP 7.14, missing a kernel does not.
    fn miss_a_variable(&self);
    /// A handle with which any call fails, safely, as it would with an unloaded one.
    fn invalid_handle(&self) -> Handle;
}
