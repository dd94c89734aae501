//! Spotting a program whose cache is keyed by address, and which has put new code in an old buffer.

use std::num::NonZeroUsize;

use hipshim_image::{ContentKey, Image, SymbolIndex, limits};
use lru::LruCache;
use rustc_hash::FxBuildHasher;

use super::table::Table;
use crate::code::{Code, Form, ImageRef};
use crate::hip::Device;
use crate::os::{self, Locked, PerThread};

const REMEMBERED_BUFFERS: NonZeroUsize = NonZeroUsize::new(128).unwrap();

/// What was found at each address that had changed, by the hash of its first bytes. A run of misses would
/// otherwise read a large image for each.
struct Buffers(LruCache<(usize, u64), Option<(ContentKey, SymbolIndex)>, FxBuildHasher>);

impl Default for Buffers {
    fn default() -> Self {
        Self(LruCache::with_hasher(REMEMBERED_BUFFERS, FxBuildHasher))
    }
}

static BUFFERS: PerThread<Buffers> = PerThread::new();

/// Whether the memory that `asked` came from now holds other code, never loaded, that has the kernel.
pub fn is_stale(
    table: &Locked<Table>,
    asked: &Code,
    device: Device,
    address: usize,
    kernel: &[u8],
) -> Option<bool> {
    let at_load = asked.prefix()?;
    let now = os::snapshot_readable(address, at_load.len());
    if now == at_load {
        return Some(false);
    }
    let hash = xxhash_rust::xxh3::xxh3_64(&now);
    let key = BUFFERS.with(|Buffers(buffers)| {
        let (key, symbols) = buffers
            .get_or_insert((address, hash), || {
                let image = image_at(address)?;
                Some((
                    image.key()?,
                    Image::open(image.bytes(), asked.target()).ok()?.symbols(asked.target())?,
                ))
            })
            .as_ref()?;
        symbols.get(kernel).kernel.then_some(*key)
    })??;
    table.with(|table| Some(key) != asked.key() && !table.has_seen(device, key)).ok()
}

/// The program may free this memory at any moment, so only the kernel reads it.
fn image_at(address: usize) -> Option<ImageRef<'static>> {
    let mut len = 1;
    loop {
        let image = ImageRef::owning(os::snapshot(address, len)?.into());
        match *image.form() {
            Form::Truncated { needs } if needs <= limits::IMAGE_BYTES => len = needs as usize,
            _ => return Some(image),
        }
    }
}
