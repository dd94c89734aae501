//! Each thread's latest kernel lookups. Repeating one writes nothing that threads share, not even a lock.

use std::hash::BuildHasher;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use rustc_hash::FxBuildHasher;

use crate::hip::{Device, Function, Handle};
use crate::os::PerThread;

const ENTRIES: usize = 32;

/// Moves on whenever a handle ends, which voids all that any thread has noted.
#[derive(Default)]
#[repr(align(64))]
pub struct Era(AtomicU64);

impl Era {
    pub fn advance(&self) {
        self.0.fetch_add(1, Ordering::Release);
    }
}

pub struct Memo {
    era: Arc<Era>,
    entries: PerThread<[Entry; ENTRIES]>,
}

#[derive(Default)]
struct Entry {
    era: u64,
    handle: Handle,
    name: Vec<u8>,
    found: Option<(Function, Device)>,
}

impl Memo {
    pub fn new(era: Arc<Era>) -> Self {
        Self { era, entries: PerThread::new() }
    }

    /// What this thread was told before, or else what `ask` finds in the table.
    #[inline]
    pub fn recall<E>(
        &self,
        handle: Handle,
        name: &[u8],
        ask: impl Fn() -> Result<(Function, Device), E>,
    ) -> Result<(Function, Device), E> {
        // Read first, so that an answer which an unload overtakes is void from the start.
        let era = self.era.0.load(Ordering::Acquire);
        let slot = FxBuildHasher.hash_one((handle, name)) as usize % ENTRIES;
        let recalled = self.entries.with(|entries| {
            let entry = entries.get_mut(slot)?;
            if let Some(found) =
                entry.found.filter(|_| (entry.era, entry.handle) == (era, handle) && entry.name == name)
            {
                return Some(Ok(found));
            }
            Some(ask().inspect(|&found| {
                (entry.era, entry.handle, entry.found) = (era, handle, Some(found));
                name.clone_into(&mut entry.name);
            }))
        });
        recalled.flatten().unwrap_or_else(ask)
    }
}
