//! Plays `HIPSHIM_KEEP` without a limit on bytes, to learn the least value that would have served a reload.

use std::collections::VecDeque;

use hipshim_image::ContentKey;

use crate::config::MOST_KEPT_MODULES;
use crate::hip::Device;
use crate::module::ModuleInfo;

/// Error that has lost its last holder, oldest first.
#[derive(Default)]
pub struct Released(VecDeque<Ghost>);

struct Ghost {
    address: (Device, Option<ContentKey>),
    bytes: u64,
    /// The most that it and everything newer have ever added up to. A smaller limit would have evicted it.
    needed: u64,
}

impl Released {
    pub fn add(&mut self, module: ModuleInfo) {
        if self.0.len() == MOST_KEPT_MODULES {
            self.0.pop_front();
        }
        self.0.push_back(Ghost { address: (module.device, module.key), bytes: module.bytes, needed: 0 });
        let mut total = 0u64;
        for ghost in self.0.iter_mut().rev() {
            total = total.saturating_add(ghost.bytes);
            ghost.needed = ghost.needed.max(total);
        }
    }

    /// The least limit under which this code would still be kept, if there is one.
    pub fn take(&mut self, module: ModuleInfo) -> Option<u64> {
        let index = self.0.iter().rposition(|ghost| ghost.address == (module.device, module.key))?;
        self.0.remove(index).map(|ghost| ghost.needed)
    }
}
