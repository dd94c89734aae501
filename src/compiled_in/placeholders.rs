//! A placeholder for each kernel of a binary, and the slices and working sets that fill them.

#![allow(unsafe_code, reason = "this is where the runtime is given hipshim's own handles and images")]

use std::ffi::CStr;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::{mem, ptr};

use hipshim_image::Buffer;

use crate::runtime::{Functions, Wrapper};

const PER_CHUNK: usize = 32;

/// A placeholder's place among those of its binary.
pub(super) type Slot = u32;

/// They are in chunks on the heap, so that they stay at the addresses that the runtime keeps.
#[derive(Default)]
pub(super) struct Placeholders {
    #[allow(clippy::vec_box, reason = "a chunk must not move")]
    chunks: Vec<Box<[AtomicUsize; PER_CHUNK]>>,
    count: Slot,
}

impl Placeholders {
    /// A new one, and the handle to register its kernel under.
    pub fn add(&mut self) -> Option<(Slot, usize)> {
        if self.chunks.len() * PER_CHUNK == self.count as usize {
            self.chunks.push(Box::default());
        }
        self.count += 1;
        Some((self.count - 1, self.get(self.count - 1)?.as_ptr().expose_provenance()))
    }

    pub fn count(&self) -> Slot {
        self.count
    }

    fn get(&self, slot: Slot) -> Option<&AtomicUsize> {
        self.chunks.get(slot as usize / PER_CHUNK)?.get(slot as usize % PER_CHUNK)
    }

    /// False if it was filled before. It then stays as it is, since the runtime keeps what it has found through it.
    pub fn fill(&self, slot: Slot, parsed: usize) -> bool {
        self.get(slot)
            .is_some_and(|it| it.compare_exchange(0, parsed, Ordering::Release, Ordering::Relaxed).is_ok())
    }

    /// Makes the runtime forget their kernels.
    pub fn unregister(self, functions: &Functions) {
        let placeholders = self.chunks.iter().flat_map(|chunk| chunk.iter()).take(self.count as usize);
        placeholders.for_each(|placeholder| unregister(functions, placeholder.as_ptr().expose_provenance()));
    }
}

/// A bundle of hipshim's making.
pub(super) struct Part {
    bundle: Buffer,
    /// The runtime's handle, or 0. It knows an image by its address, so a bundle that it has seen is freed only after it
    /// is unregistered.
    handle: AtomicUsize,
}

impl Part {
    pub fn new(bundle: Buffer) -> Self {
        Self { bundle, handle: AtomicUsize::new(0) }
    }

    pub fn bytes(&self) -> u64 {
        self.bundle.len() as u64
    }

    /// What a placeholder is to hold, and whether this call was the first. Threads may race and repeat it.
    pub fn register(&self, functions: &Functions) -> Option<(usize, bool)> {
        let wrapper = Wrapper::of_image(self.bundle.as_ptr().expose_provenance());
        // SAFETY: the bundle is valid, and stays for as long as the runtime knows it.
        let handle = unsafe { functions.__hipRegisterFatBinary?(ptr::from_ref(&wrapper).cast()) };
        // The runtime remembers even an image for which it gives no handle.
        let is_first = self.handle.swap(handle.max(1), Ordering::Relaxed) == 0;
        // SAFETY: a handle is the address of a pointer, which the runtime has set by now.
        let parsed = (handle != 0).then(|| unsafe { ptr::with_exposed_provenance::<usize>(handle).read() });
        Some((parsed.filter(|&parsed| parsed != 0)?, is_first))
    }

    /// No registered kernel may lead to it any more.
    pub fn unregister(mut self, functions: &Functions) {
        if *self.handle.get_mut() > 1 {
            unregister(functions, mem::take(self.handle.get_mut()));
        }
    }
}

impl Drop for Part {
    fn drop(&mut self) {
        if *self.handle.get_mut() != 0 {
            mem::forget(mem::take(&mut self.bundle));
        }
    }
}

pub(super) fn unregister(functions: &Functions, handle: usize) {
    // SAFETY: the runtime only looks a handle up, and compares it with those that it has.
    functions.__hipUnregisterFatBinary.into_iter().for_each(|real| unsafe { real(handle) });
}

/// As a compiler's constructor does. `handle` is the runtime's own.
pub(super) fn register_kernel(functions: &Functions, handle: usize, address: usize, name: &CStr) {
    let (name, none) = (name.as_ptr(), ptr::null_mut());
    if let Some(real) = functions.__hipRegisterFunction {
        // SAFETY: the runtime copies the name, and ignores the rest.
        unsafe { real(handle, address, name, name, u32::MAX, none, none, none, none, none) };
    }
}
