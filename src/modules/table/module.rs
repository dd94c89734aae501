//! One copy of some code on one device.

use std::sync::Arc;

use hipshim_image::ContentKey;
use hipshim_report::record::ModuleCopy;

use super::kernels::Kernels;
use super::parts::Parts;
use crate::code::{Code, Unshared};
use crate::diag::{Origin, recorder};
use crate::hip::{Device, Handle};

/// Never reused, unlike the runtime's handles.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ModuleId(pub(super) u64);

/// Loads with the same key may share a module.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct ModuleKey {
    device: Device,
    len: u64,
    /// In halves, as a `u128` would pad each entry of the index to twice its size.
    hash: [u64; 2],
}

impl ModuleKey {
    pub fn new(device: Device, ContentKey { hash, len }: ContentKey) -> Self {
        Self { device, len, hash: [hash as u64, (hash >> 64) as u64] }
    }
}

/// What keeps a module in the table, other than `HIPSHIM_KEEP`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Refs {
    pub handles: u64,
    /// Handles of other modules that got one of this module's kernels as a fallback.
    pub fallbacks: u64,
    /// Graphs that captured its kernels while it lost a handle, and those that were made from them.
    pub graphs: u64,
    /// Load calls that have not returned yet.
    pub loads: u64,
    /// It lost a handle during a stream capture, and waits to see whether a graph holds its kernels.
    pub is_postponed: bool,
    /// The runtime refused to unload it, so it stays for good.
    pub is_stuck: bool,
}

pub struct Module {
    pub(super) id: ModuleId,
    pub(super) code: Arc<Code>,
    pub(super) device: Device,
    /// Of its first load.
    pub(super) origin: Origin,
    /// Why it takes no new handles, whatever its code is like.
    pub(super) unshared: Option<Unshared>,
    pub(super) refs: Refs,
    pub(super) parts: Parts,
    pub(super) kernels: Kernels,
}

/// A module as one handle sees it, for use outside the lock.
pub struct View {
    pub id: ModuleId,
    pub code: Arc<Code>,
    pub device: Device,
    pub origin: Origin,
    pub is_whole_loaded: bool,
}

fn describe(id: ModuleId, device: Device, code: &Code) -> ModuleCopy {
    let code_bytes = if recorder::is_wanted() { code.device_bytes() } else { code.size() };
    ModuleCopy { id: id.0, device, key: code.key().map(|key| key.hash), bytes: code.size(), code_bytes }
}

impl View {
    pub fn info(&self) -> ModuleCopy {
        describe(self.id, self.device, &self.code)
    }
}

impl Module {
    pub fn info(&self) -> ModuleCopy {
        describe(self.id, self.device, &self.code)
    }

    #[inline]
    pub(super) fn view(&self, origin: &Origin) -> View {
        View {
            id: self.id,
            code: Arc::clone(&self.code),
            device: self.device,
            origin: origin.clone(),
            is_whole_loaded: self.parts.is_whole_loaded(),
        }
    }

    pub(super) fn key(&self) -> Option<ModuleKey> {
        Some(ModuleKey::new(self.device, self.code.key()?))
    }

    pub(super) fn is_referenced(&self) -> bool {
        self.refs != Refs::default()
    }

    pub fn code(&self) -> &Arc<Code> {
        &self.code
    }

    pub fn origin(&self) -> &Origin {
        &self.origin
    }

    pub fn handle_count(&self) -> u64 {
        self.refs.handles
    }

    /// Whether it would stay on the device with no handle.
    pub fn is_pinned(&self) -> bool {
        self.refs.is_stuck || self.refs.graphs > 0
    }

    pub fn unshared(&self) -> Option<Unshared> {
        self.unshared
    }

    pub fn is_on_device(&self) -> bool {
        self.parts.is_any_loaded()
    }

    pub fn device_bytes(&self) -> u64 {
        self.parts.bytes()
    }

    /// The runtime's handle of each part that is loaded.
    pub fn real_handles(&self) -> impl Iterator<Item = Handle> {
        self.parts.loaded()
    }
}
