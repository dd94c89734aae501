//! The images that this process slices, and their slices and working sets.

use std::sync::{Arc, Weak};

use hipshim_image::{ContentKey, Image, KernelId, Slicer, WorkingSet};
use rustc_hash::FxHashMap;

use super::cache::{DiskCache, EntryKey};
use super::stored::Code;
use crate::os::{Locked, Memo, catch_panic};
use crate::runtime::DeviceCaps;

pub struct Slices {
    pub(super) cache: Arc<DiskCache>,
    /// Threads and devices share one `Code` for each image, and so one copy, one decompression and one working set.
    pub images: Locked<FxHashMap<EntryKey, Arc<Memo<Weak<Code>>>>>,
}

impl Slices {
    pub fn new(cache: DiskCache) -> Self {
        Self { cache: Arc::new(cache), images: Locked::new(FxHashMap::default()) }
    }

    /// The live code with this key, or else what `make` gives.
    pub(super) fn shared<E>(
        &self,
        key: EntryKey,
        make: impl Fn() -> Result<Arc<Code>, E>,
    ) -> Result<Arc<Code>, E> {
        let place = self.images.with(|images| {
            images.retain(|_, place| place.get().is_none_or(|code| code.strong_count() > 0));
            Arc::clone(images.entry(key).or_default())
        });
        let (place, mut made) = (place.unwrap_or_default(), None);
        let code = place.get_or_init(|| {
            // The program may have changed its bytes since they were hashed.
            let code = made.insert(make()).as_ref().ok().filter(|code| code.key() == Some(key.0));
            code.map(Arc::downgrade).unwrap_or_default()
        });
        made.or_else(|| code.upgrade().map(Ok)).unwrap_or_else(make)
    }

    pub fn save_working_sets(&self) {
        let live =
            self.images.with(|images| Vec::from_iter(images.values().filter_map(|it| it.get()?.upgrade())));
        live.iter().flatten().for_each(|code| code.save_working_set());
    }
}

impl Code {
    /// The kernels that earlier runs used.
    pub fn working_set(&self) -> Option<&WorkingSet> {
        Some(&self.sliced.as_ref()?.used.earlier)
    }

    pub fn is_in_working_set(&self, kernel: &[u8]) -> bool {
        self.working_set()
            .zip(self.key())
            .is_some_and(|(set, key)| set.get(KernelId::new(key, kernel)).is_some())
    }

    /// `None` if the kernel is not self-contained.
    pub fn slice(&self, kernel: &[u8], caps: &DeviceCaps) -> Option<WorkingSet> {
        let slice = catch_panic(|| self.cut(kernel, caps)).ok()??;
        self.sliced.as_ref()?.used.note(KernelId::new(self.key()?, kernel), || Some(slice.clone()));
        Some(slice)
    }

    /// Notes that a lookup found `kernel`, in whichever part.
    pub fn note_use(&self, kernel: &[u8], caps: &DeviceCaps) {
        if let Some((sliced, key)) = self.sliced.as_ref().zip(self.key()) {
            sliced.used.note(KernelId::new(key, kernel), || self.cut(kernel, caps));
        }
    }

    pub fn save_working_set(&self) {
        self.sliced.iter().for_each(|sliced| sliced.used.finish());
    }

    fn cut(&self, kernel: &[u8], caps: &DeviceCaps) -> Option<WorkingSet> {
        let (image, target) = (Image::open(self.unpacked(caps)?, self.target()).ok()?, self.target()?);
        let slicer = self.sliced.as_ref()?.slicer.get_or_init(|| Slicer::new(&image, target).ok());
        cut(slicer.as_ref()?, &image, self.key()?, kernel)
    }
}

/// One kernel of the image with this key, as a set of one.
pub(super) fn cut(slicer: &Slicer, image: &Image, key: ContentKey, kernel: &[u8]) -> Option<WorkingSet> {
    WorkingSet::of_slice(KernelId::new(key, kernel), slicer.slice(image, kernel).ok()?)
}
