//! The disk cache of symbols and working sets. Whatever goes wrong with it costs only time, and at most one message.

use std::path::{self, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::Instant;

use hipshim_cache::{Cache, Key, Problem, ProblemKind, Put, Readers, Revision};
use hipshim_image::{Analysis, ContentKey, RULES_VERSION, Target, WorkingSet};
use hipshim_report::record::Record;
use hipshim_settings::{CacheLocation, Settings};
use log::Level;
use once_cell::race::OnceBox;

use crate::diag::{self, Id};
use crate::os::{Uncancellable, output};

/// How often to try an update while other processes keep changing the entry.
const ATTEMPTS: usize = 8;
/// About what a write takes on a local disk, besides a nanosecond for each byte.
const WRITE_NS: u64 = 400_000;
/// Writes that can be put off get one part in so many of the process's time, and this much in a burst.
const TIME_PER_WRITING_TIME: u64 = 20;
const BURST_NS: u64 = 15_000_000;

#[derive(Default)]
pub struct DiskCache {
    directory: Option<PathBuf>,
    /// Whether the user chose the directory, and so expects it to work.
    is_named: bool,
    limit: u64,
    opened: OnceBox<Option<Cache>>,
    has_warned: AtomicBool,
    has_failed_to_write: AtomicBool,
    /// The time by which the writes so far will have been no more than their share.
    paid_off_ns: AtomicU64,
}

/// An image, and the target that it is loaded for.
pub(super) type EntryKey = (ContentKey, &'static Target);

#[derive(Default)]
pub(super) struct CacheEntry {
    /// Only an image that passed validation has one.
    pub analysis: Option<Analysis>,
    pub set: WorkingSet,
}

impl DiskCache {
    /// The directory is not touched until it is needed.
    pub fn new(settings: &Settings) -> Self {
        // The program may change its working directory before then.
        let directory = settings.cache_directory().and_then(|directory| path::absolute(directory).ok());
        let is_named = settings.cache != CacheLocation::Default;
        Self { directory, is_named, limit: settings.cache_size, ..Self::default() }
    }

    /// A miss gives an empty entry.
    pub(super) fn get(&self, key: EntryKey) -> CacheEntry {
        let _uncancellable = Uncancellable::begin();
        let (entry, revision) = self.read(key);
        if self.cache().is_some() {
            diag::record(|| Record::CacheLookup { hit: revision.is_some() });
        }
        entry
    }

    pub(super) fn is_writable(&self) -> bool {
        let _uncancellable = Uncancellable::begin();
        self.cache().is_some_and(|cache| !cache.is_read_only())
            && !self.has_failed_to_write.load(Ordering::Relaxed)
    }

    /// Each write is of a whole entry, so in a burst of lookups not every new kernel can have one.
    pub(super) fn can_afford_a_write(&self) -> bool {
        self.paid_off_ns.load(Ordering::Relaxed) < now_ns() + BURST_NS * TIME_PER_WRITING_TIME
    }

    /// Replaces an entry with what `change` makes of it, unless that is `None`.
    pub(super) fn update(&self, key: EntryKey, mut change: impl FnMut(CacheEntry) -> Option<CacheEntry>) {
        let _uncancellable = Uncancellable::begin();
        let Some(cache) = self.cache().filter(|_| self.is_writable()) else { return };
        for _ in 0..ATTEMPTS {
            let (entry, revision) = self.read(key);
            let Some(CacheEntry { analysis, set }) = change(entry) else { return };
            let (analysis, members) =
                (analysis.map(|it| it.to_bytes()).unwrap_or_default(), set.members_as_bytes());
            self.paid_off_ns.fetch_max(now_ns(), Ordering::Relaxed);
            let cost = WRITE_NS + (analysis.len() + set.object().len()) as u64;
            self.paid_off_ns.fetch_add(cost * TIME_PER_WRITING_TIME, Ordering::Relaxed);
            let put = |key: &Key| cache.put(key, [&analysis, &members, set.object()], revision);
            match output::without_signals(|| with_key(key, put)) {
                Ok(Put::Overtaken) => continue,
                Ok(Put::Done) => return,
                Err(problem) => {
                    let will_recur = !matches!(problem.kind, ProblemKind::TooLarge { .. });
                    self.has_failed_to_write.fetch_or(will_recur, Ordering::Relaxed);
                    self.warn::<()>(problem);
                    return;
                }
            }
        }
    }

    fn read(&self, key: EntryKey) -> (CacheEntry, Option<Revision>) {
        let get =
            |cache: &Cache| with_key(key, |key| cache.get(key)).unwrap_or_else(|problem| self.warn(problem));
        let Some(([analysis, members, object], revision)) = self.cache().and_then(get) else {
            return Default::default();
        };
        let (analysis, set) = (Analysis::from_bytes(analysis), WorkingSet::from_bytes(&members, object));
        (CacheEntry { analysis, set }, Some(revision))
    }

    fn cache(&self) -> Option<&Cache> {
        let readers = if self.is_named { Readers::AsDirectory } else { Readers::Owner };
        let open = || {
            Cache::open(self.directory.clone()?, self.limit, readers).map_or_else(|it| self.warn(it), Some)
        };
        self.opened.get_or_init(|| Box::new(open())).as_ref()
    }

    fn warn<T>(&self, problem: Problem) -> Option<T> {
        if !self.has_warned.swap(true, Ordering::Relaxed) {
            diag::write_line(
                Id::CacheProblem,
                (!self.is_named).then_some(Level::Info),
                format_args!("{problem}"),
            );
        }
        None
    }
}

fn with_key<T>((image, target): EntryKey, work: impl FnOnce(&Key) -> T) -> T {
    work(&Key { image, target: &target.to_string(), version: RULES_VERSION })
}

fn now_ns() -> u64 {
    static START: OnceBox<Instant> = OnceBox::new();
    START.get_or_init(|| Box::new(Instant::now())).elapsed().as_nanos() as u64
}
