//! One copy of some code, and the handles that hold it.

use std::sync::Arc;

use hipshim_image::ContentKey;

use super::attributes::Setting;
use super::lookup::View;
use super::{Content, Map};
use crate::hip::{Device, Function, Handle};
use crate::module::{ModuleInfo, Origin, Unshared};
use crate::os::Mapping;

/// Never reused, unlike the runtime's handles.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ModuleId(pub u64);

/// Loads with the same address may share a module.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Address {
    device: Device,
    len: u64,
    /// In halves, as a `u128` would pad each entry of the index to twice its size.
    hash: [u64; 2],
}

impl Address {
    pub fn new(device: Device, ContentKey { hash, len }: ContentKey) -> Self {
        Self { device, len, hash: [hash as u64, (hash >> 64) as u64] }
    }
}

pub struct Module {
    pub id: ModuleId,
    pub content: Arc<Content>,
    /// Of its first load.
    pub origin: Origin,
    /// The runtime's handle. `None` while the load is deferred.
    pub real: Option<Handle>,
    /// Tools read the image that the runtime was given, for as long as it is loaded.
    pub _mapping: Option<Arc<Mapping>>,
    pub holders: u64,
    /// Handles of other modules that were given one of this module's kernels as a fallback.
    pub borrowers: u64,
    /// A captured graph may hold its kernels, so it is never unloaded.
    pub is_pinned: bool,
    /// Why it takes no new holders, whatever its code is like.
    pub unshared: Option<Unshared>,
    /// Every kernel looked up so far. The runtime's answer never changes.
    pub functions: Map<Box<[u8]>, Function>,
    extras: Option<Box<Extras>>,
}

/// What few modules have.
#[derive(Default)]
pub struct Extras {
    /// Copies made by threads that gave up waiting for the deferred load. They go when the module goes.
    pub spares: Vec<Handle>,
    /// Kernels that the program got by enumeration, without their names.
    pub enumerated: Vec<Function>,
    pub settings: Vec<Setting>,
}

impl Module {
    pub fn new(id: ModuleId, content: Arc<Content>, origin: Origin, mapping: Option<Arc<Mapping>>) -> Self {
        Self {
            id,
            content,
            origin,
            real: None,
            _mapping: mapping,
            holders: 0,
            borrowers: 0,
            is_pinned: false,
            unshared: None,
            functions: Map::default(),
            extras: None,
        }
    }

    pub fn address(&self) -> Option<Address> {
        Some(Address::new(self.content.device, self.content.key?))
    }

    pub fn extras(&mut self) -> &mut Extras {
        self.extras.get_or_insert_default()
    }

    pub fn take_spare(&mut self) -> Option<Handle> {
        self.extras.as_mut()?.spares.pop()
    }

    pub fn is_wanted(&self) -> bool {
        self.holders > 0 || self.borrowers > 0 || self.is_pinned
    }

    pub fn known_functions(&self) -> impl Iterator<Item = Function> {
        self.functions.values().chain(self.extras.iter().flat_map(|extras| &extras.enumerated)).copied()
    }

    #[inline]
    pub(super) fn view(&self, origin: &Origin) -> View {
        View { id: self.id, real: self.real, content: Arc::clone(&self.content), origin: origin.clone() }
    }

    pub fn subject(&self) -> ModuleInfo {
        self.content.subject(self.id)
    }
}

impl Content {
    pub(super) fn subject(&self, id: ModuleId) -> ModuleInfo {
        ModuleInfo { id: id.0, device: self.device, key: self.key, bytes: self.size }
    }
}

/// What one live handle stands for.
#[derive(Clone)]
pub struct Holder {
    pub module: ModuleId,
    pub origin: Origin,
}
