//! Simulates `HIPSHIM_KEEP` with no limit on bytes, to learn the least value that would have served a reload.

use std::collections::VecDeque;

use hipshim_settings::MOST_KEPT_MODULES;

use crate::record::ModuleCopy;

#[derive(Clone, Default)]
pub struct Released {
    /// Code that has lost its last handle, oldest first.
    queue: VecDeque<Unloaded>,
}

#[derive(Clone)]
struct Unloaded {
    key: (i32, Option<u128>),
    bytes: u64,
    /// The greatest total size that this code and all newer code in the queue have had. A smaller limit would
    /// have evicted it.
    needed: u64,
}

impl Released {
    pub fn add(&mut self, module: ModuleCopy) {
        if self.queue.len() == MOST_KEPT_MODULES {
            self.queue.pop_front();
        }
        self.queue.push_back(Unloaded { key: (module.device, module.key), bytes: module.bytes, needed: 0 });
        let mut total = 0u64;
        for code in self.queue.iter_mut().rev() {
            total = total.saturating_add(code.bytes);
            code.needed = code.needed.max(total);
        }
    }

    /// The least limit under which this code would still be kept, if there is one.
    pub fn take(&mut self, module: ModuleCopy) -> Option<u64> {
        let index = self.queue.iter().rposition(|code| code.key == (module.device, module.key))?;
        self.queue.remove(index).map(|code| code.needed)
    }
}
