//! A runtime with the real one's hazards: handles recur, and a lookup from another device is fatal.

use std::ffi::CStr;
use std::sync::{LazyLock, Mutex, MutexGuard};

use hipshim_image::{ContentKey, Image, SymbolKind, Target};

use crate::code::ImageRef;
use crate::hip::{Device, Error, Function, Handle, Status, Version};
use crate::runtime::{DeviceCaps, Loadable, Runtime};

const FUNCTIONS_PER_MODULE: usize = 1024;

#[derive(Default)]
pub struct Fake {
    gpu: Mutex<Gpu>,
    /// Runs at the start of every real load and unload, with nothing locked.
    pub meanwhile: Option<Box<dyn Fn() + Send + Sync>>,
}

#[derive(Default)]
pub struct Gpu {
    /// A module's handle is its index plus one.
    modules: Vec<Option<Loaded>>,
    pub current: Device,
    pub loads: usize,
    pub loads_to_fail: usize,
    pub refuses_unloads: bool,
    pub is_capturing: bool,
    last_error: Option<Error>,
}

struct Loaded {
    device: Device,
    key: ContentKey,
    kernels: Vec<Vec<u8>>,
}

impl Fake {
    pub fn with(meanwhile: impl Fn() + Send + Sync + 'static) -> Self {
        Self { meanwhile: Some(Box::new(meanwhile)), ..Self::default() }
    }

    pub fn gpu(&self) -> MutexGuard<'_, Gpu> {
        self.gpu.lock().unwrap()
    }

    /// What is loaded, in order.
    pub fn contents(&self) -> Vec<(Device, ContentKey)> {
        let mut all: Vec<_> =
            self.gpu().modules.iter().flatten().map(|module| (module.device, module.key)).collect();
        all.sort();
        all
    }

    /// The code that a launch of `function` would run, if it is still there.
    pub fn code_of(&self, function: Function) -> Option<(Device, ContentKey)> {
        let gpu = self.gpu();
        let module = gpu.modules.get(function.0 / FUNCTIONS_PER_MODULE - 1)?.as_ref()?;
        Some((module.device, module.key))
    }

    fn pause(&self) {
        self.meanwhile.iter().for_each(|meanwhile| meanwhile());
    }
}

impl Runtime for Fake {
    fn current_device(&self) -> Result<Device, Error> {
        Ok(self.gpu().current)
    }

    fn set_device(&self, device: Device) -> Status {
        self.gpu().current = device;
        Ok(())
    }

    fn has_seen_a_device(&self) -> bool {
        true
    }

    fn peek(&self) -> Status {
        self.gpu().last_error.map_or(Ok(()), Err)
    }

    fn clear_error(&self) {
        self.gpu().last_error = None;
    }

    fn caps(&self, _: Device) -> &'static DeviceCaps {
        static CAPS: LazyLock<DeviceCaps> = LazyLock::new(|| DeviceCaps {
            limits: None,
            version: Version(6, 3),
            target: Target::parse("gfx90a:sramecc+:xnack-"),
            is_hrx: false,
            forces_spirv: false,
            allows_auto_slicing: true,
        });
        &CAPS
    }

    fn load(&self, image: &Loadable) -> Result<Handle, Error> {
        let image: &[u8] = image.buffer().unwrap();
        self.pause();
        let mut gpu = self.gpu();
        if gpu.loads_to_fail > 0 {
            gpu.loads_to_fail -= 1;
            return Err(*gpu.last_error.insert(Error::NO_BINARY_FOR_GPU));
        }
        let key = ImageRef::owning(image.to_vec().into()).key().ok_or(Error::INVALID_IMAGE)?;
        let image = Image::open(image, None).unwrap();
        let symbols = image.objects().flat_map(|object| object.symbols().unwrap());
        let kernels =
            symbols.filter(|symbol| symbol.kind == SymbolKind::Kernel).map(|symbol| symbol.name.to_vec());
        let module = Loaded { device: gpu.current, key, kernels: kernels.collect() };

        let index = gpu.modules.iter().position(Option::is_none).unwrap_or(gpu.modules.len());
        if index == gpu.modules.len() {
            gpu.modules.push(None);
        }
        gpu.modules[index] = Some(module);
        gpu.loads += 1;
        Ok(Handle(index + 1))
    }

    fn unload(&self, module: Handle) -> Status {
        self.unload_beside_captures(module, 0)?;
        assert!(!self.gpu().is_capturing, "a real unload would have invalidated the capture");
        Ok(())
    }

    fn unload_beside_captures(&self, module: Handle, _: Device) -> Status {
        self.pause();
        let mut gpu = self.gpu();
        let refuses = gpu.refuses_unloads;
        let slot = gpu.modules.get_mut(module.0 - 1).filter(|slot| slot.is_some()).ok_or(Error::NOT_FOUND)?;
        if refuses {
            return Err(Error::CAPTURE_UNSUPPORTED);
        }
        *slot = None;
        Ok(())
    }

    fn function(&self, module: Handle, name: &CStr) -> Result<Function, Error> {
        let gpu = self.gpu();
        let loaded = gpu.modules.get(module.0 - 1).and_then(Option::as_ref).ok_or(Error::NOT_FOUND)?;
        assert_eq!(loaded.device, gpu.current, "the runtime would have aborted");
        let index =
            loaded.kernels.iter().position(|kernel| kernel == name.to_bytes()).ok_or(Error::NOT_FOUND)?;
        Ok(Function(module.0 * FUNCTIONS_PER_MODULE + index))
    }

    fn miss_a_variable(&self) {
        self.gpu().last_error = Some(Error::NOT_FOUND);
    }

    fn pass_an_invalid_value(&self) {
        self.gpu().last_error = Some(Error::INVALID_VALUE);
    }

    fn invalid_handle(&self) -> Handle {
        Handle(usize::MAX)
    }
}
