//! The few HIP and hipshim functions that the probe calls.

use std::ffi::{CStr, OsStr, c_char, c_int, c_uint, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::ptr;

use libloading::os::unix::{Library, RTLD_GLOBAL, RTLD_LAZY};

use super::findings::{Device, Problem, ProblemId};

pub const NO_DEVICE: c_int = 100;
/// What HIP 5.2 says when there is no device at all.
pub const INVALID_DEVICE: c_int = 101;

/// The command must not link the library, so it shares only this file with it.
#[allow(dead_code, reason = "the command needs only `hipDeviceProp_t`")]
#[path = "../../../../src/runtime/layouts.rs"]
mod layouts;

/// The function that fills in `hipDeviceProp_t`, and where that has `gcnArchName`. HIP 6 moved it.
const PROPERTIES: [(&str, usize); 2] = [
    ("hipGetDevicePropertiesR0600", layouts::PROPERTIES_ARCH_NAME_AT),
    ("hipGetDeviceProperties", layouts::OLD_PROPERTIES_ARCH_NAME_AT),
];

pub type Module = *mut c_void;
pub type Function = *mut c_void;
type LoadData = unsafe extern "C" fn(*mut Module, *const c_void) -> c_int;

/// The start of `hipshim_stats`. The library fills in as much as `struct_size` says.
#[derive(Default)]
#[repr(C)]
pub struct Stats {
    struct_size: usize,
    pub loads: u64,
    pub real_loads: u64,
    /// From `shared_loads` to `live_modules`.
    unread: [u64; 6],
    pub live_bytes: u64,
}

/// # Safety
/// `F` must be the function's type, and `library` must stay open while the result is used.
unsafe fn function<F: Copy>(library: &Library, name: &str) -> Result<F, Problem> {
    // SAFETY: the caller guarantees the type.
    let found = unsafe { library.get::<F>(name.as_bytes()) };
    found
        .map(|symbol| *symbol)
        .map_err(|_| ProblemId::NoRuntime.because(format!("the library has no {name}")))
}

/// The preloaded shim, reached as a linked program would reach it.
pub struct Shim(Library);

impl Shim {
    /// The shim and its version, if the loader did preload it.
    pub fn find() -> Option<(Shim, String)> {
        let process = Library::this();
        let (mut major, mut minor, mut patch) = (0, 0, 0);
        type Version = unsafe extern "C" fn(*mut c_uint, *mut c_uint, *mut c_uint) -> c_int;
        // SAFETY: the type is that of hipshim.h, and the pointers are valid.
        unsafe { function::<Version>(&process, "hipshim_version").ok()?(&mut major, &mut minor, &mut patch) };
        Some((Shim(process), format!("{major}.{minor}.{patch}")))
    }

    pub fn load(&self, hip: &Hip, image: &[u8]) -> Result<Module, Problem> {
        let mut module = ptr::null_mut();
        // SAFETY: the type is HIP's, and `image` is a whole code object.
        let code = unsafe {
            function::<LoadData>(&self.0, "hipModuleLoadData")?(&mut module, image.as_ptr().cast())
        };
        hip.check("hipModuleLoadData", code).map(|()| module)
    }

    pub fn unload(&self, hip: &Hip, module: Module) -> Result<(), Problem> {
        type Unload = unsafe extern "C" fn(Module) -> c_int;
        // SAFETY: the type is HIP's, which checks the handle.
        hip.check("hipModuleUnload", unsafe { function::<Unload>(&self.0, "hipModuleUnload")?(module) })
    }

    pub fn kernel(&self, hip: &Hip, module: Module, name: &CStr) -> Result<Function, Problem> {
        type GetFunction = unsafe extern "C" fn(*mut Function, Module, *const c_char) -> c_int;
        let mut kernel = ptr::null_mut();
        // SAFETY: the type is HIP's, which checks the handle.
        let code = unsafe {
            function::<GetFunction>(&self.0, "hipModuleGetFunction")?(&mut kernel, module, name.as_ptr())
        };
        hip.check("hipModuleGetFunction", code).map(|()| kernel)
    }

    /// Runs `void NAME(int *out)` on one thread, and returns `*out`, which starts as 0.
    ///
    /// # Safety
    /// `kernel` must be from [`kernel`](Self::kernel), and have that signature.
    pub unsafe fn run(&self, hip: &Hip, kernel: Function) -> Result<u32, Problem> {
        type Pointer = *mut c_void;
        type Malloc = unsafe extern "C" fn(*mut Pointer, usize) -> c_int;
        type Memcpy = unsafe extern "C" fn(Pointer, Pointer, usize, c_int) -> c_int;
        #[rustfmt::skip]
        type Launch = unsafe extern "C" fn(
            Function, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, Pointer, *mut Pointer, *mut Pointer,
        ) -> c_int;
        const TO_DEVICE: c_int = 1;
        const TO_HOST: c_int = 2;

        let (mut out, mut result) = (ptr::null_mut(), 0u32);
        let (on_host, size) = ((&raw mut result).cast(), size_of::<u32>());
        // SAFETY: the types are HIP's, and each pointer is to a live value of the size that HIP expects.
        unsafe {
            let launch = function::<Launch>(&self.0, "hipModuleLaunchKernel")?;
            let copy = function::<Memcpy>(&hip.0, "hipMemcpy")?;
            hip.check("hipMalloc", function::<Malloc>(&hip.0, "hipMalloc")?(&mut out, size))?;
            hip.check("hipMemcpy", copy(out, on_host, size, TO_DEVICE))?;
            let mut arguments = [(&raw mut out).cast()];
            let code =
                launch(kernel, 1, 1, 1, 1, 1, 1, 0, ptr::null_mut(), arguments.as_mut_ptr(), ptr::null_mut());
            hip.check("hipModuleLaunchKernel", code)?;
            hip.check("hipMemcpy", copy(on_host, out, size, TO_HOST))?;
        }
        Ok(result)
    }

    pub fn stats(&self) -> Result<Stats, Problem> {
        let mut stats = Stats { struct_size: size_of::<Stats>(), ..Stats::default() };
        // SAFETY: the type is that of hipshim.h, and `stats` states its true size.
        unsafe {
            function::<unsafe extern "C" fn(*mut Stats) -> c_int>(&self.0, "hipshim_get_stats")?(&mut stats)
        };
        Ok(stats)
    }

    pub fn catches_dlsym_on(&self, hip: &Hip) -> bool {
        // SAFETY: neither result is called.
        let address = |library| unsafe { function::<*const c_void>(library, "hipModuleLoadData") }.ok();
        address(&self.0) == address(&hip.0)
    }
}

pub struct Hip(Library);

impl Hip {
    /// In the global scope, as if it were linked. Only then does a lookup there find the shim's functions.
    pub fn open(name: &Path) -> Result<Hip, libloading::Error> {
        // SAFETY: the library's constructors may do anything, which is why the probe is a process of its own.
        unsafe { Library::open(Some(name), RTLD_LAZY | RTLD_GLOBAL) }.map(Hip)
    }

    pub fn path(&self) -> Result<PathBuf, Problem> {
        // SAFETY: the address is not called. dladdr fills in a zeroed struct, and knows any address from dlsym.
        let name = unsafe {
            let mut info: libc::Dl_info = std::mem::zeroed();
            libc::dladdr(function(&self.0, "hipGetDeviceCount")?, &mut info);
            CStr::from_ptr(info.dli_fname)
        };
        let path = Path::new(OsStr::from_bytes(name.to_bytes()));
        Ok(path.canonicalize().unwrap_or_else(|_| path.to_owned()))
    }

    /// Calls a function whose one argument receives an `int`, and returns HIP's code with it.
    fn ask(&self, name: &str) -> Result<(c_int, c_int), Problem> {
        let mut value = 0;
        // SAFETY: both callers name a function of this type.
        let code =
            unsafe { function::<unsafe extern "C" fn(*mut c_int) -> c_int>(&self.0, name)?(&mut value) };
        Ok((code, value))
    }

    /// Some runtimes give no version when there is no device.
    pub fn version(&self) -> Option<String> {
        let (0, version) = self.ask("hipRuntimeGetVersion").ok()? else { return None };
        Some(format!("{}.{}", version / 10_000_000, version / 100_000 % 100))
    }

    pub fn device_count(&self) -> Result<(c_int, c_int), Problem> {
        self.ask("hipGetDeviceCount")
    }

    pub fn free_bytes(&self) -> Result<u64, Problem> {
        type MemGetInfo = unsafe extern "C" fn(*mut usize, *mut usize) -> c_int;
        let (mut free, mut total) = (0, 0);
        // SAFETY: the type is HIP's, and the pointers are valid.
        let code = unsafe { function::<MemGetInfo>(&self.0, "hipMemGetInfo")?(&mut free, &mut total) };
        self.check("hipMemGetInfo", code).map(|()| free as u64)
    }

    pub fn device(&self, index: c_int) -> Result<Device, Problem> {
        #[repr(align(8))]
        struct Properties([u8; layouts::PROPERTIES_ROOM]);
        type GetProperties = unsafe extern "C" fn(*mut Properties, c_int) -> c_int;
        type TotalMemory = unsafe extern "C" fn(*mut usize, c_int) -> c_int;

        let [newer, older] = PROPERTIES.map(|(name, offset)| {
            // SAFETY: the type is HIP's.
            unsafe { function::<GetProperties>(&self.0, name) }.map(|get| (get, offset))
        });
        let (get, target_offset) = newer.or(older)?;
        let (mut properties, mut memory) = (Properties([0; layouts::PROPERTIES_ROOM]), 0);
        // SAFETY: the buffer is larger than any version of the struct.
        self.check("hipGetDeviceProperties", unsafe { get(&mut properties, index) })?;
        // SAFETY: the type is HIP's, and the pointer is valid.
        let code = unsafe { function::<TotalMemory>(&self.0, "hipDeviceTotalMem")?(&mut memory, index) };
        self.check("hipDeviceTotalMem", code)?;

        let text = |offset| {
            CStr::from_bytes_until_nul(&properties.0[offset..]).unwrap_or(c"").to_string_lossy().into()
        };
        let is_newer = target_offset == layouts::PROPERTIES_ARCH_NAME_AT;
        let host_atomics = is_newer.then(|| properties.0[layouts::PROPERTIES_HOST_ATOMICS_AT] != 0);
        Ok(Device {
            index,
            name: text(0),
            target: text(target_offset),
            memory_bytes: memory as u64,
            host_atomics,
        })
    }

    pub fn check(&self, call: &str, code: c_int) -> Result<(), Problem> {
        if code == 0 {
            return Ok(());
        }
        type ErrorName = unsafe extern "C" fn(c_int) -> *const c_char;
        // SAFETY: the type is HIP's, and it returns a static string for any code.
        let name = unsafe { CStr::from_ptr(function::<ErrorName>(&self.0, "hipGetErrorName")?(code)) };
        Err(ProblemId::RuntimeFailed
            .because(format!("{call} failed with {} ({code})", name.to_string_lossy())))
    }
}
