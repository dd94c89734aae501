//! Kernel names that were asked for and never found. BLAS libraries try each name in module after module,
//! so a miss counts only while no module has answered it.

use hipshim_image::ContentKey;
use hipshim_report::{MissingKernel, text_from_bytes};

use super::Map;

const MOST_FOUND: usize = 1 << 17;
const MOST_MISSING: usize = 1024;
const LONGEST_NAME: usize = 1024;

/// Names are known by their hashes, as generated ones run to hundreds of letters.
#[derive(Default)]
pub struct Names {
    found: rustc_hash::FxHashSet<u64>,
    missing: Map<u64, MissingKernel>,
}

impl Names {
    pub fn found(&mut self, name: &[u8]) {
        let hash = hash(name);
        self.missing.remove(&hash);
        if self.found.len() < MOST_FOUND {
            self.found.insert(hash);
        }
    }

    /// `None` if the miss had to be dropped.
    pub fn missed(&mut self, name: &[u8]) -> Option<()> {
        let hash = hash(name);
        if let Some(kernel) = self.missing.get_mut(&hash) {
            kernel.lookups += 1;
        } else if !self.found.contains(&hash) {
            // With `found` full, this name may well have been found before.
            if self.found.len() == MOST_FOUND || self.missing.len() == MOST_MISSING {
                return None;
            }
            self.missing.insert(hash, MissingKernel { name: clipped(name), lookups: 1 });
        }
        Some(())
    }

    pub fn into_missing(self) -> Vec<MissingKernel> {
        self.missing.into_values().collect()
    }
}

fn hash(name: &[u8]) -> u64 {
    ContentKey::of(name).hash as u64
}

pub fn clipped(name: &[u8]) -> String {
    match name.split_at_checked(LONGEST_NAME) {
        Some((start, [_, ..])) => text_from_bytes(start) + "...",
        _ => text_from_bytes(name),
    }
}
