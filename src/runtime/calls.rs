//! Safe calls into the bound runtime.

use std::env;
use std::ffi::{CStr, c_int};

use hipshim_image::Target;

use super::binding::Binding;
use super::functions::Functions;
use super::load::{LoadFunction, Loadable};
use super::quirks::{self, DeviceCaps, Limits, Quirk};
use super::{Runtime, layouts};
use crate::diag::recorder;
use crate::hip::{Device, Error, Function, Handle, Status, Stream, Version, status};

/// The runtime, as one exported call sees it.
#[derive(Clone, Copy)]
pub struct Hip {
    pub(super) binding: &'static Binding,
    load_function: LoadFunction,
}

/// Calls a function of the runtime, or answers "not supported".
macro_rules! call {
    ($hip:expr, $name:ident($($argument:expr),*)) => {
        $hip.binding.next.$name.map_or(Err(Error::NOT_SUPPORTED), |real| $crate::hip::status(real($($argument),*)))
    };
}
pub(super) use call;

impl Hip {
    pub fn new(binding: &'static Binding) -> Self {
        Self { binding, load_function: LoadFunction::Data }
    }

    /// # Safety
    /// The options in `load_function` are as `hipModuleLoadDataEx` requires, for as long as the result is used.
    pub unsafe fn loading_through(self, load_function: LoadFunction) -> Self {
        Self { load_function, ..self }
    }

    /// Whether the load's options matter. If they do, it cannot share another's module.
    pub fn reads_options(&self) -> bool {
        self.binding.has(Quirk::ReadsLoadOptions)
            && matches!(self.load_function, LoadFunction::DataEx { count: 1.., .. })
    }

    pub fn functions(&self) -> &'static Functions {
        &self.binding.next
    }

    /// The device of a live stream. It leaves the last error alone.
    pub fn device_of(&self, stream: Stream) -> Option<Device> {
        let real = self.binding.next.hipGetStreamDeviceId?;
        // SAFETY: the runtime checks the handle.
        Some(unsafe { real(stream) }).filter(|&device| device >= 0)
    }

    /// Runs calls that would otherwise invalidate a capture on another stream.
    pub fn in_relaxed_capture_mode<T>(&self, calls: impl FnOnce() -> T) -> T {
        const RELAXED: c_int = 2;
        let exchange = |mut mode| {
            // SAFETY: `mode` is writable.
            unsafe { call!(self, hipThreadExchangeStreamCaptureMode(&mut mode)) }.map(|()| mode)
        };
        let earlier_mode = exchange(RELAXED);
        scopeguard::defer! { _ = earlier_mode.and_then(exchange); }
        calls()
    }

    fn version(&self) -> Option<Version> {
        let mut number: c_int = 0;
        // SAFETY: `number` is writable.
        unsafe { call!(self, hipRuntimeGetVersion(&mut number)) }.ok()?;
        let number = u32::try_from(number).ok()?;
        Some(quirks::release_of(Version(number / 10_000_000, number / 100_000 % 100), &self.binding.own))
    }

    fn properties(&self, device: Device) -> Option<(Target, Option<Limits>)> {
        #[repr(align(8))]
        struct Properties([u8; layouts::PROPERTIES_ROOM]);

        let functions = &self.binding.next;
        let (query, name_at) = match functions.hipGetDevicePropertiesR0600 {
            Some(query) => (query, layouts::PROPERTIES_ARCH_NAME_AT),
            None => (functions.hipGetDeviceProperties?, layouts::OLD_PROPERTIES_ARCH_NAME_AT),
        };
        let mut properties = Box::new(Properties([0; layouts::PROPERTIES_ROOM]));
        // SAFETY: the buffer is aligned, and larger than the struct.
        status(unsafe { query(properties.0.as_mut_ptr().cast(), device) }).ok()?;
        let target =
            Target::parse(CStr::from_bytes_until_nul(properties.0.get(name_at..)?).ok()?.to_str().ok()?)?;
        let number = |at: usize| Some(u64::from(u32::from_le_bytes(*properties.0.get(at..)?.first_chunk()?)));
        let limits = Limits {
            block_threads: number(layouts::PROPERTIES_BLOCK_THREADS_AT)?,
            shared_bytes: number(layouts::PROPERTIES_SHARED_BYTES_AT)?,
            has_host_atomics: number(layouts::PROPERTIES_HOST_ATOMICS_AT)? != 0,
        };
        recorder::add_target(&target);
        Some((target, functions.hipGetDevicePropertiesR0600.and(Some(limits))))
    }

    /// What [`Runtime::caps`] has answered. It makes no call.
    pub fn known_caps(&self, device: Device) -> Option<&'static DeviceCaps> {
        self.binding.caps.get(usize::try_from(device).ok()?)?.get()
    }
}

impl Runtime for Hip {
    fn current_device(&self) -> Result<Device, Error> {
        let mut device = 0;
        // SAFETY: `device` is writable.
        unsafe { call!(self, hipGetDevice(&mut device)) }.map(|()| device)
    }

    fn set_device(&self, device: Device) -> Status {
        // SAFETY: the runtime checks the ordinal.
        unsafe { call!(self, hipSetDevice(device)) }
    }

    fn peek(&self) -> Status {
        // SAFETY: it takes no arguments.
        self.binding.next.hipPeekAtLastError.map_or(Ok(()), |peek| status(unsafe { peek() }))
    }

    fn clear_error(&self) {
        // SAFETY: it takes no arguments.
        _ = unsafe { call!(self, hipGetLastError()) };
    }

    fn caps(&self, device: Device) -> &'static DeviceCaps {
        let Some(known) = usize::try_from(device).ok().and_then(|index| self.binding.caps.get(index)) else {
            return const { &DeviceCaps::UNKNOWN };
        };
        known.get_or_init(|| {
            let version = self.version().unwrap_or(DeviceCaps::UNKNOWN.version);
            let forces_spirv =
                env::var_os("HIP_FORCE_SPIRV_CODEOBJECT").is_some_and(|it| it != "0" && it != "false");
            let (target, limits) = self.properties(device).unzip();
            Box::new(DeviceCaps {
                version,
                target,
                limits: limits.flatten(),
                is_hrx: self.binding.is_hrx,
                forces_spirv,
                allows_auto_slicing: quirks::covers(version) && self.binding.sees_module_calls(),
            })
        })
    }

    fn has_seen_a_device(&self) -> bool {
        self.binding.caps.iter().any(|caps| caps.get().is_some())
    }

    fn free_bytes(&self) -> Option<u64> {
        let (mut free, mut total) = (0, 0);
        // SAFETY: both results are writable.
        self.in_relaxed_capture_mode(|| unsafe { call!(self, hipMemGetInfo(&mut free, &mut total)) }).ok()?;
        Some(free as u64)
    }

    fn load(&self, image: &Loadable) -> Result<Handle, Error> {
        self.binding.look_for_second_runtime();
        self.binding.announce();
        let mut module = Handle::NULL;
        // SAFETY: `module` is writable, and the contracts of `Loadable` and `loading_through` cover the rest.
        unsafe { self.load_function.call(self.functions(), &mut module, image.start().cast()) }
            .map(|()| module)
    }

    fn unload(&self, module: Handle) -> Status {
        // SAFETY: the handle is live, the program's own, or `invalid_handle`.
        unsafe { call!(self, hipModuleUnload(module)) }
    }

    fn unload_beside_captures(&self, module: Handle, device: Device) -> Status {
        match self.caps(device).has(Quirk::UnloadInvalidatesCapture) {
            true => self.in_relaxed_capture_mode(|| self.unload(module)),
            false => self.unload(module),
        }
    }

    fn function(&self, module: Handle, name: &CStr) -> Result<Function, Error> {
        let mut function = Function::default();
        // SAFETY: as in `unload`, and `function` is writable.
        unsafe { call!(self, hipModuleGetFunction(&mut function, module, name.as_ptr())) }.map(|()| function)
    }

    fn start_unbundler(&self) {
        self.binding.start_unbundler();
    }

    fn miss_a_variable(&self) {
        let (mut address, mut size, module) = (0_usize, 0_usize, self.invalid_handle());
        let (address, size) = ((&raw mut address).cast(), (&raw mut size).cast());
        // SAFETY: both results are writable, and the runtime rejects the handle.
        _ = unsafe { call!(self, hipModuleGetGlobal(address, size, module, c"none".as_ptr())) };
    }

    fn pass_an_invalid_value(&self) {
        // SAFETY: the runtime rejects the pointer.
        _ = unsafe { call!(self, hipGetDevice(std::ptr::null_mut())) };
    }

    fn invalid_handle(&self) -> Handle {
        static NO_MODULE: [u64; 64] = [0; 64];
        if self.binding.has(Quirk::FollowsAnyHandle) {
            Handle::NULL
        } else {
            Handle(NO_MODULE.as_ptr().addr())
        }
    }
}
