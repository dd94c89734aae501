//! The disk cache of slices. Whatever goes wrong with it costs only a miss and one message.

use std::path::{self, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};

use hipshim_cache::{Cache, Item, Key, Problem, ProblemKind};
use hipshim_image::{ContentKey, RULES_VERSION, Target};
use hipshim_report::record::Record;
use hipshim_settings::{Lazy, Settings};
use once_cell::race::OnceBox;

use crate::diag;
use crate::os::{Uncancellable, output};

#[derive(Default)]
pub struct DiskCache {
    directory: Option<PathBuf>,
    limit: u64,
    opened: OnceBox<Option<Cache>>,
    has_warned: AtomicBool,
    is_read_only: AtomicBool,
}

impl DiskCache {
    /// The directory is not touched until it is needed.
    pub fn new(settings: &Settings) -> Self {
        // The program may change its working directory before then.
        let directory =
            (settings.lazy == Lazy::Kernels).then(|| path::absolute(settings.cache_directory()?).ok());
        Self { directory: directory.flatten(), limit: settings.cache_size, ..Self::default() }
    }

    pub(super) fn get(&self, image: ContentKey, target: &Target, item: Item) -> Option<Vec<u8>> {
        let _uncancellable = Uncancellable::begin();
        let key = Key { image, target: &target.to_string(), version: RULES_VERSION, item };
        let found = self.cache()?.get(&key).unwrap_or_else(|problem| self.warn(problem));
        diag::record(|| Record::CacheLookup { hit: found.is_some() });
        found
    }

    pub(super) fn put(
        &self,
        image: ContentKey,
        target: &Target,
        item: Item,
        bytes: impl FnOnce() -> Vec<u8>,
    ) {
        let _uncancellable = Uncancellable::begin();
        let Some(cache) = self.cache().filter(|_| !self.is_read_only.load(Ordering::Relaxed)) else { return };
        let key = Key { image, target: &target.to_string(), version: RULES_VERSION, item };
        if let Err(problem) = output::without_signals(|| cache.put(&key, &bytes())) {
            self.is_read_only.store(!matches!(problem.kind, ProblemKind::TooLarge { .. }), Ordering::Relaxed);
            self.warn::<()>(problem);
        }
    }

    fn cache(&self) -> Option<&Cache> {
        let open = || Cache::open(self.directory.clone()?, self.limit).map_or_else(|it| self.warn(it), Some);
        self.opened.get_or_init(|| Box::new(open())).as_ref()
    }

    fn warn<T>(&self, problem: Problem) -> Option<T> {
        if !self.has_warned.swap(true, Ordering::Relaxed) {
            diag::log_line!(CacheProblem, "{problem}");
        }
        None
    }
}
