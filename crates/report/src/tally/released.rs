//! Simulates `HIPSHIM_KEEP` with no limit on bytes, to learn the least value that would have served a reload.

use std::collections::VecDeque;

use crate::record::ModuleCopy;

/// The most modules that `HIPSHIM_KEEP` keeps. The driver's cost of one does not shrink with its size.
pub const MOST_KEPT_MODULES: usize = 1024;

/// Code that has lost its last handle, oldest first.
#[derive(Clone, Default)]
pub struct Released(VecDeque<Unloaded>);

#[derive(Clone)]
struct Unloaded {
    key: (i32, Option<u128>),
    bytes: u64,
    /// The most that it and everything newer have ever added up to. A smaller limit would have evicted it.
    needed: u64,
}

impl Released {
    pub fn add(&mut self, module: ModuleCopy) {
        if self.0.len() == MOST_KEPT_MODULES {
            self.0.pop_front();
        }
        self.0.push_back(Unloaded { key: (module.device, module.key), bytes: module.bytes, needed: 0 });
        let mut total = 0u64;
        for code in self.0.iter_mut().rev() {
            total = total.saturating_add(code.bytes);
            code.needed = code.needed.max(total);
        }
    }

    /// The least limit under which this code would still be kept, if there is one.
    pub fn take(&mut self, module: ModuleCopy) -> Option<u64> {
        let index = self.0.iter().rposition(|code| code.key == (module.device, module.key))?;
        self.0.remove(index).map(|code| code.needed)
    }
}
