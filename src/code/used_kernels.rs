//! Which kernels this run uses, so that a later one can load them together as a working set.

use std::process;
use std::sync::Arc;

use hipshim_image::{Analysis, KernelId, Member, WorkingSet};
use rustc_hash::FxHashSet;

use super::cache::{CacheEntry, DiskCache, EntryKey};
use crate::os::{Mutex, catch_panic};

/// A kernel leaves its set once so many runs in a row have used others and not it.
const IDLE_RUNS: u32 = 8;

pub(super) struct UsedKernels {
    cache: Arc<DiskCache>,
    key: EntryKey,
    analysis: Option<Analysis>,
    /// What earlier runs have left in the cache.
    pub earlier: WorkingSet,
    most_bytes: u64,
    /// A forked child leaves `run` alone, since another thread of its parent may have held the lock.
    process: u32,
    run: Mutex<Run>,
}

#[derive(Default)]
struct Run {
    ids: FxHashSet<KernelId>,
    device_bytes: u64,
    /// Those that the earlier set lacks.
    slices: Vec<WorkingSet>,
    /// How many of `ids` the last save had.
    saved_ids: usize,
    has_unsaved_slice: bool,
}

impl UsedKernels {
    pub fn new(cache: &Arc<DiskCache>, key: EntryKey, entry: CacheEntry, most_bytes: u64) -> Self {
        let (cache, CacheEntry { analysis, set }, run) =
            (Arc::clone(cache), entry, Mutex::new(Run::default()));
        Self { cache, key, analysis, earlier: set, most_bytes, process: process::id(), run }
    }

    /// Notes a use. `slice` is called only for a kernel that is to join the set, and gives `None` if it cannot.
    pub fn note(&self, id: KernelId, slice: impl FnOnce() -> Option<WorkingSet>) {
        self.with_run(|run| {
            let add_slice = || {
                run.slices.push(slice()?);
                run.has_unsaved_slice = true;
                run.slices.last()?.get(id)
            };
            if !run.ids.contains(&id)
                && let Some(member) = self.earlier.get(id).or_else(add_slice)
            {
                run.ids.insert(id);
                run.device_bytes += u64::from(member.device_bytes);
                if run.device_bytes > self.most_bytes {
                    self.withdraw(run);
                } else if run.has_unsaved_slice && self.cache.can_afford_a_write() {
                    // Servers are often killed, so this cannot wait for the exit.
                    self.save(run);
                }
            }
        });
    }

    /// Call this at the unload and at exit.
    pub fn finish(&self) {
        self.with_run(|run| {
            // Runs that all use the same kernels write nothing.
            let (members, newest) = (self.earlier.members(), newest_run(&self.earlier));
            let is_as_before = run.slices.is_empty()
                && run.ids.len() == members.len()
                && members.iter().all(|member| member.last_run == newest);
            if run.ids.len() > run.saved_ids && !is_as_before {
                self.save(run);
            }
        });
    }

    fn with_run(&self, work: impl FnOnce(&mut Run)) {
        if self.process == process::id() && self.cache.is_writable() {
            let run = &mut *self.run.lock();
            if run.device_bytes <= self.most_bytes {
                let _ = catch_panic(|| work(run));
            }
        }
    }

    fn save(&self, run: &mut Run) {
        self.cache.update(self.key, |CacheEntry { set: stored, .. }| {
            // Ranks that start together count as one run.
            let number = newest_run(&self.earlier).saturating_add(1).max(newest_run(&stored));
            if run.ids.iter().all(|&id| stored.get(id).is_some_and(|member| member.last_run == number)) {
                return None;
            }
            let last_run = |member: Member| match run.ids.contains(&member.id) {
                true => Some(number),
                false => (number.saturating_sub(member.last_run) < IDLE_RUNS).then_some(member.last_run),
            };
            let sets: Vec<_> = [&stored, &self.earlier].into_iter().chain(&run.slices).collect();
            Some(CacheEntry {
                analysis: self.analysis.clone(),
                set: WorkingSet::union(&sets, last_run, self.most_bytes),
            })
        });
        (run.saved_ids, run.has_unsaved_slice) = (run.ids.len(), false);
    }

    /// This run needs more than a set may hold, as a tuner does. A set of its first kernels would help neither it nor any
    /// other program, so they are taken out again.
    fn withdraw(&self, run: &mut Run) {
        run.slices.clear();
        self.cache.update(self.key, |CacheEntry { analysis, set }| {
            let stays =
                |member: &Member| !run.ids.contains(&member.id) || self.earlier.get(member.id).is_some();
            let last_run = |member| stays(&member).then_some(member.last_run);
            (!set.members().iter().all(stays)).then(|| CacheEntry {
                analysis,
                set: WorkingSet::union(&[&set, &self.earlier], last_run, self.most_bytes),
            })
        });
    }
}

fn newest_run(set: &WorkingSet) -> u32 {
    set.members().iter().map(|member| member.last_run).max().unwrap_or(0)
}
