//! Where `HIPSHIM_LAZY=kernels` gets an image's symbols and slices: the disk cache, or else the image.

use std::sync::Arc;

use hipshim_cache::Item;
use hipshim_image::{Analysis, Container, ContentKey, Image, Target};
use lru::LruCache;
use rustc_hash::FxBuildHasher;

use super::cache::DiskCache;
use super::stored::{Code, Loading};
use crate::os::Locked;

/// The most decompressed bytes that are kept, not counting the newest image.
const MOST_DECOMPRESSED_BYTES: usize = 64 << 20;

pub struct Slices {
    cache: DiskCache,
    /// Kernels are looked up in bursts, and each would otherwise decompress the image again.
    pub decompressed: Locked<LruCache<ContentKey, Arc<Image<'static>>, FxBuildHasher>>,
}

impl Slices {
    pub fn new(cache: DiskCache) -> Self {
        Self { cache, decompressed: Locked::new(LruCache::unbounded_with_hasher(FxBuildHasher)) }
    }

    /// Only an image that passed validation is in the cache.
    pub(super) fn cached_analysis(&self, key: ContentKey, target: &Target) -> Option<Analysis> {
        Analysis::from_bytes(self.cache.get(key, target, Item::Index)?)
    }

    pub(super) fn add(&self, key: ContentKey, target: &Target, analysis: &Analysis, image: Image) {
        self.cache.put(key, target, Item::Index, || analysis.to_bytes());
        if analysis.lazy_version.is_some() && is_compressed(&image) {
            self.keep_decompressed(key, Arc::new(image.into_owned()));
        }
    }

    /// `None` if the kernel is not self-contained.
    pub(super) fn slice(&self, code: &Code, kernel: &[u8]) -> Option<Vec<u8>> {
        let (key, target, item) = (code.key()?, code.target()?, Item::Slice(kernel));
        if let Some(slice) = self.cache.get(key, target, item) {
            return Some(slice);
        }
        let slice = match self.decompressed.with(|images| images.get(&key).cloned()).ok()? {
            Some(image) => code.slice(&image, kernel),
            None => {
                let image = Image::open(code.copy()?, Some(target)).ok()?;
                let slice = code.slice(&image, kernel);
                if is_compressed(&image) {
                    self.keep_decompressed(key, Arc::new(image.into_owned()));
                }
                slice
            }
        }?;
        self.cache.put(key, target, item, || slice.clone());
        Some(slice)
    }

    /// Call this once no more slices of `code` will be made.
    pub fn drop_decompressed(&self, code: &Code) {
        if let Some(key) = code.key().filter(|_| code.loading() != Loading::Eager) {
            let _ = self.decompressed.with(|images| images.pop(&key));
        }
    }

    fn keep_decompressed(&self, key: ContentKey, image: Arc<Image<'static>>) {
        // They are returned, so that they are unmapped outside the lock.
        let _evicted = self.decompressed.with(|images| {
            let mut evicted = Vec::new();
            let mut bytes: usize = images.iter().map(|(_, image)| image.bytes().len()).sum();
            while bytes > MOST_DECOMPRESSED_BYTES
                && let Some((_, oldest)) = images.pop_lru()
            {
                bytes -= oldest.bytes().len();
                evicted.push(oldest);
            }
            evicted.extend(images.put(key, image));
            evicted
        });
    }
}

fn is_compressed(image: &Image) -> bool {
    matches!(image.container(), Container::Compressed { .. })
}
