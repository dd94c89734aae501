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

pub struct Question<'a> {
    era: u64,
    handle: Handle,
    name: &'a [u8],
    slot: usize,
}

impl Memo {
    pub fn new(era: Arc<Era>) -> Self {
        Self { era, entries: PerThread::new() }
    }

    /// Ask this before the table, so that an answer which an unload overtakes is void from the start.
    #[inline]
    pub fn question<'a>(&self, handle: Handle, name: &'a [u8]) -> Question<'a> {
        let slot = FxBuildHasher.hash_one((handle, name)) as usize % ENTRIES;
        Question { era: self.era.0.load(Ordering::Acquire), handle, name, slot }
    }

    #[inline]
    pub fn recall(&self, &Question { era, handle, name, slot }: &Question) -> Option<(Function, Device)> {
        self.entries.with(|entries| {
            let entry = entries.get(slot)?;
            entry.found.filter(|_| (entry.era, entry.handle) == (era, handle) && entry.name == name)
        })?
    }

    pub fn note(&self, &Question { era, handle, name, slot }: &Question, found: (Function, Device)) {
        self.entries.with(|entries| {
            if let Some(entry) = entries.get_mut(slot) {
                (entry.era, entry.handle, entry.found) = (era, handle, Some(found));
                name.clone_into(&mut entry.name);
            }
        });
    }
}
