//! The handles that the program holds.

use rustc_hash::FxHashMap;

use super::module::ModuleId;
use crate::diag::Origin;
use crate::hip::Handle;

/// Aliases count up from here. No process has memory at these addresses, so none is ever a real handle.
const FIRST_ALIAS: usize = 0x68f5_0000_0000_0000;
/// They are aligned like the pointers that they stand in for.
const ALIAS_STEP: usize = 16;

/// What one live handle stands for.
pub struct HandleEntry {
    pub(super) module: ModuleId,
    pub(super) origin: Origin,
    /// Few handles have any.
    pub(super) fallbacks: Option<Box<Fallbacks>>,
}

/// The module that supplied each kernel. Each entry is one reference to it.
#[derive(Default)]
pub(super) struct Fallbacks(pub FxHashMap<Box<[u8]>, ModuleId>);

impl HandleEntry {
    pub(super) fn suppliers(&self) -> impl Iterator<Item = ModuleId> {
        self.fallbacks.iter().flat_map(|fallbacks| fallbacks.0.values().copied())
    }
}

#[derive(Default)]
pub(super) struct Aliases {
    made: usize,
}

impl Aliases {
    pub fn next(&mut self) -> Handle {
        self.made += 1;
        Handle(FIRST_ALIAS + (self.made - 1) * ALIAS_STEP)
    }

    pub fn contains(&self, handle: Handle) -> bool {
        (FIRST_ALIAS..FIRST_ALIAS + self.made * ALIAS_STEP).contains(&handle.0)
    }
}
