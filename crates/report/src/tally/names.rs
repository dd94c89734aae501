//! Kernel names that were asked for and never found. BLAS libraries try each name in module after module,
//! so a miss counts only while no module has answered it.

use std::hash::{DefaultHasher, Hasher};

use rustc_hash::{FxHashMap, FxHashSet};

use crate::model::MissingKernel;
use crate::record::MAX_NAME_BYTES;
use crate::words::clipped;

const MAX_FOUND: usize = 1 << 17;
const MAX_MISSING: usize = 1024;

/// Only hashes are compared and stored for found names, since generated names have hundreds of characters.
#[derive(Clone, Default)]
pub struct Names {
    found: FxHashSet<u64>,
    missing: FxHashMap<u64, MissingKernel>,
}

impl Names {
    pub fn found(&mut self, name: &str) {
        let hash = hash(name);
        self.missing.remove(&hash);
        if self.found.len() < MAX_FOUND {
            self.found.insert(hash);
        }
    }

    /// `None` if the miss had to be dropped.
    pub fn missed(&mut self, name: &str) -> Option<()> {
        let hash = hash(name);
        if let Some(kernel) = self.missing.get_mut(&hash) {
            kernel.lookups += 1;
        } else if !self.found.contains(&hash) {
            // With `found` full, this name may well have been found before.
            if self.found.len() == MAX_FOUND || self.missing.len() == MAX_MISSING {
                return None;
            }
            let name = clipped(name.as_bytes(), MAX_NAME_BYTES).into();
            self.missing.insert(hash, MissingKernel { name, lookups: 1 });
        }
        Some(())
    }

    pub fn into_missing(self) -> Vec<MissingKernel> {
        self.missing.into_values().collect()
    }
}

fn hash(name: &str) -> u64 {
    let mut hasher = DefaultHasher::new();
    hasher.write(name.as_bytes());
    hasher.finish()
}
