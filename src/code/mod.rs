//! An image's bytes, and what is known of them for one target. No device, no lock and no policy.

#![forbid(unsafe_code)]

mod image_ref;

use std::sync::Arc;

use hipshim_image::{Analysis, Buffer, ContentKey, Image, Kinds, Slicer, SymbolIndex, Target, Unreadable};
pub use image_ref::{Form, ImageRef};
use once_cell::race::OnceBox;

use crate::module::Unshared;
use crate::os::catch_panic;

/// A compressed image up to this size is decompressed for the sake of its symbol index. Vendor libraries load
/// hundreds of megabytes once, and decompressing those a second time would slow every correct program.
pub const SMALL_IMAGE_BYTES: u64 = 2 << 20;
/// Two images with different kernels differ within so many first bytes.
const PREFIX_BYTES: usize = 16 << 10;

pub struct Code {
    key: Option<ContentKey>,
    size: u64,
    /// It picks the entries of a bundle that count. `None` stands for all.
    target: Option<&'static Target>,
    prefix_hash: u64,
    /// What the runtime is given, and tools read until its unload. It is padded where the runtime reads past the image.
    copy: Option<Arc<Buffer>>,
    lazy_version: Option<u8>,
    sharing: OnceBox<Result<(), Unshared>>,
    symbols: OnceBox<Option<SymbolIndex>>,
    /// Apart from `symbols`, so that a lookup does the same whether or not a message was written before.
    symbols_for_messages: OnceBox<Option<SymbolIndex>>,
    slicer: OnceBox<Option<Slicer>>,
}

/// What was read from an image during its load.
pub enum Examined {
    Nothing,
    Fully(Analysis),
    Unshareable(Unshared),
}

impl Code {
    /// The program's own bytes may change, so they get no key. Only a copy has one.
    pub fn new(image: &ImageRef, target: Option<&'static Target>, examined: Examined) -> Self {
        let copy = image.padded_buffer().cloned();
        let mut code = Self {
            key: copy.as_ref().and_then(|_| image.key()),
            size: image.decompressed_size(),
            target,
            prefix_hash: prefix_hash(image.bytes()),
            copy,
            lazy_version: None,
            sharing: OnceBox::new(),
            symbols: OnceBox::new(),
            symbols_for_messages: OnceBox::new(),
            slicer: OnceBox::new(),
        };
        match examined {
            Examined::Nothing => {}
            Examined::Unshareable(why) => code.sharing = OnceBox::with_value(Box::new(Err(why))),
            Examined::Fully(Analysis { symbols, sharing, lazy_version }) => {
                code.symbols = OnceBox::with_value(Box::new(Some(symbols)));
                code.sharing = OnceBox::with_value(Box::new(sharing.map_err(Unshared::HasState)));
                code.lazy_version = lazy_version;
            }
        }
        code
    }

    pub fn key(&self) -> Option<ContentKey> {
        self.key
    }

    /// The size of the image, decompressed.
    pub fn size(&self) -> u64 {
        self.size
    }

    pub fn target(&self) -> Option<&'static Target> {
        self.target
    }

    /// Its code object version, if a runtime that knows that is sure to load it and do nothing else.
    pub fn lazy_version(&self) -> Option<u8> {
        self.lazy_version
    }

    /// What to give the runtime, if there is a copy.
    pub fn padded_copy(&self) -> Option<&[u8]> {
        self.copy.as_deref().map(|buffer| &**buffer)
    }

    /// Exactly the image, if there is a copy.
    pub fn copy(&self) -> Option<&[u8]> {
        self.padded_copy()?.get(..usize::try_from(self.key?.len).ok()?)
    }

    /// Whether both are known to be the same bytes.
    pub fn is_same_as(&self, other: &Code) -> bool {
        self.key == other.key
            && (self.key.is_some() || (self.copy.is_some() && self.padded_copy() == other.padded_copy()))
    }

    /// How many bytes [`prefix_hash`] covers, and its result. It tells cheaply that a buffer has not changed.
    pub fn prefix(&self) -> Option<(usize, u64)> {
        Some((PREFIX_BYTES.min(self.key?.len as usize), self.prefix_hash))
    }

    /// Whether it can be shared, if that was worked out earlier.
    pub fn known_sharing(&self) -> Option<Result<(), Unshared>> {
        self.sharing.get().copied()
    }

    pub fn sharing(&self) -> Result<(), Unshared> {
        *self.sharing.get_or_init(|| {
            let examine = || {
                let image = Image::open(self.copy().ok_or(Unshared::PastLimit)?, self.target)
                    .map_err(why_unshared)?;
                image.sharing(self.target).map_err(Unshared::HasState)
            };
            Box::new(catch_panic(examine).unwrap_or(Err(Unshared::UnknownFormat)))
        })
    }

    /// Whether it can be examined without much decompression.
    pub fn is_cheap_to_read(&self) -> bool {
        self.size <= SMALL_IMAGE_BYTES || self.copy().is_some_and(|copy| !copy.starts_with(b"CCOB"))
    }

    /// `None` for a large compressed image that no setting had reason to decompress, or an unknown format.
    #[inline]
    pub fn symbols(&self) -> Option<&SymbolIndex> {
        let read = || read_symbols(self.copy().filter(|_| self.is_cheap_to_read())?, self.target);
        self.symbols.get_or_init(|| Box::new(read())).as_ref()
    }

    /// What `name` stands for. It can be several things where several entries of a bundle fit the target.
    #[inline]
    pub fn kinds_of(&self, name: &[u8]) -> Option<Kinds> {
        Some(self.symbols()?.get(name))
    }

    /// `None` if that is unknown, or ambiguous: a kernel in one entry and a plain function in another.
    pub fn has_kernel(&self, name: &[u8]) -> Option<bool> {
        self.kinds_of(name).filter(|kinds| !(kinds.kernel && kinds.function)).map(|kinds| kinds.kernel)
    }

    /// The symbols at any cost.
    pub fn symbols_for_messages(&self) -> Option<&SymbolIndex> {
        let read = || read_symbols(self.copy()?, self.target);
        self.symbols().or_else(|| self.symbols_for_messages.get_or_init(|| Box::new(read())).as_ref())
    }

    /// A code object that holds `kernel` alone, if it is self-contained. `image` is this code, opened.
    pub fn slice(&self, image: &Image, kernel: &[u8]) -> Option<Vec<u8>> {
        let slicer =
            self.slicer.get_or_init(|| Box::new(self.target.and_then(|to| Slicer::new(image, to).ok())));
        slicer.as_ref()?.slice(image, kernel).ok()
    }
}

pub fn prefix_hash(image: &[u8]) -> u64 {
    xxhash_rust::xxh3::xxh3_64(image.get(..PREFIX_BYTES).unwrap_or(image))
}

pub fn read_symbols(image: &[u8], target: Option<&Target>) -> Option<SymbolIndex> {
    catch_panic(|| Image::open(image, target).ok()?.symbols(target)).ok()?
}

pub fn why_unshared(why: Unreadable) -> Unshared {
    match why {
        Unreadable::PastLimit(_) | Unreadable::OutOfMemory => Unshared::PastLimit,
        Unreadable::Damaged(_) | Unreadable::Unsupported(_) => Unshared::UnknownFormat,
    }
}
