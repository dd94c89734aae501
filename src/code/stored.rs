//! An image's bytes, and what has been read from them for one target.

use std::sync::Arc;

use hipshim_image::{
    Buffer, BundleEntry, Container, ContentKey, Extent, Image, Kinds, Limit, Slicer, SymbolIndex, Target,
    Unreadable, bundle_targets, is_compressed,
};
use once_cell::race::OnceBox;

use super::image_ref::ImageRef;
use super::policy::Loading;
use super::sharing::Unshared;
use super::used_kernels::UsedKernels;
use crate::hip::SymbolKind;
use crate::os::{LeasedBytes, Memo, catch_panic};
use crate::runtime::{self, DeviceCaps};

/// A compressed module up to this size is decompressed for the sake of its symbols. Vendor libraries load
/// hundreds of megabytes once, and decompressing those a second time would slow every correct program.
const SMALL_MODULE_BYTES: u64 = 2 << 20;
/// The same for a fat binary that HIP unpacks itself. Nine in ten of rocBLAS's, rocSOLVER's and rocSPARSE's are smaller.
const SMALL_BINARY_BYTES: u64 = 24 << 20;
/// Two images with different kernels differ within so many first bytes.
const PREFIX_BYTES: usize = 16 << 10;

#[derive(Default)]
pub struct Code {
    pub(super) bytes: Storage,
    key: Option<ContentKey>,
    size: u64,
    pub(super) device_bytes: OnceBox<u64>,
    /// It picks the entries of a bundle that count. `None` stands for all.
    target: Option<&'static Target>,
    pub(super) loading: Loading,
    pub(super) sharing: OnceBox<Result<(), Unshared>>,
    pub(super) symbols: OnceBox<Result<Option<SymbolIndex>, Unreadable>>,
    /// Apart from `symbols`, so that a lookup does the same whether or not a message was written before.
    symbols_for_messages: OnceBox<Option<SymbolIndex>>,
    /// A compressed module's code for its target. It stays, so that no module is decompressed twice for its kernels.
    pub(super) unpacked: Memo<Option<Arc<Buffer>>>,
    pub(super) sliced: Option<Box<Sliced>>,
}

/// What a [`Code`] has if it is sliced.
pub(super) struct Sliced {
    pub slicer: Memo<Option<Slicer>>,
    pub used: UsedKernels,
}

#[derive(Default)]
pub(super) enum Storage {
    /// A module's image, which `prepare` has checked. It is padded where the runtime reads past its end. Of a
    /// plain bundle that is sliced, only the target's entry may be left.
    Owned(Arc<Buffer>),
    /// A fat binary's image, which other bytes may follow.
    Borrowed(Arc<LeasedBytes>),
    /// A module's image that could not be copied.
    #[default]
    Absent,
}

impl Code {
    /// The program's own bytes may change, so only a copy gets a key.
    pub(super) fn of_module(image: &ImageRef, target: Option<&'static Target>) -> Self {
        let (bytes, key) = image
            .whole_buffer()
            .map_or((Storage::Absent, None), |it| (Storage::Owned(Arc::clone(it)), image.key()));
        Self { bytes, key, size: image.decompressed_size(), target, ..Self::default() }
    }

    pub fn of_fat_binary(bytes: &Arc<LeasedBytes>, target: Option<&'static Target>) -> Self {
        let size = bytes.read(decompressed_size).flatten();
        Self {
            bytes: Storage::Borrowed(Arc::clone(bytes)),
            size: size.unwrap_or(0),
            target,
            ..Self::default()
        }
    }

    pub fn key(&self) -> Option<ContentKey> {
        self.key
    }

    /// The size of the image, decompressed.
    pub fn size(&self) -> u64 {
        self.size
    }

    /// How much of the image reaches its device when it is loaded whole. For a large compressed image that has not been analysed, this
    /// is its entry's size.
    pub fn device_bytes(&self) -> u64 {
        let loaded = |image: &Image| Some(image.object_for(self.target?)?.size()?.on_device.into());
        let of_entry = |image: &[u8]| {
            let fits = |entry: &BundleEntry| {
                entry.target.as_ref().zip(self.target).is_some_and(|(code, it)| code.runs_on(it))
            };
            bundle_targets(image).ok()?.into_iter().filter(fits).map(|entry| entry.size).max()
        };
        let measure = || {
            self.is_cheap_to_open()
                .then(|| self.open(loaded).ok()?)
                .flatten()
                .or_else(|| self.read(of_entry)?)
        };
        *self.device_bytes.get_or_init(|| Box::new(measure().unwrap_or(self.size))).min(&self.size)
    }

    pub fn target(&self) -> Option<&'static Target> {
        self.target
    }

    pub fn loading(&self) -> Loading {
        self.loading
    }

    /// Exactly a module's image, if it has a key and all of it was kept.
    pub fn copy(&self) -> Option<&[u8]> {
        let Storage::Owned(buffer) = &self.bytes else { return None };
        buffer.get(..self.key?.len as usize)
    }

    /// A module's image, decompressed if it must be and can be.
    pub(super) fn unpacked(&self, caps: &DeviceCaps) -> Option<&Arc<Buffer>> {
        let Storage::Owned(copy) = &self.bytes else { return None };
        if !self.is_compressed() {
            return Some(copy);
        }
        self.unpacked.get_or_init(|| runtime::unpack(self.copy()?, &[caps]).map(Arc::new)).as_ref()
    }

    /// Whether hipshim decompresses it in the runtime's place.
    pub fn is_unpacked_here(&self) -> bool {
        self.unpacked.get().is_some() || self.loading != Loading::Eager && self.is_compressed()
    }

    /// What it adds to its device's reserve until it is loaded whole.
    pub fn reserve_bytes(&self) -> u64 {
        if let Loading::Sliced(budget) = self.loading { budget.reserve_bytes } else { 0 }
    }

    /// `None` if the bytes were never copied, or their library has been closed.
    pub fn read<T>(&self, reader: impl FnOnce(&[u8]) -> T) -> Option<T> {
        catch_panic(|| match &self.bytes {
            Storage::Owned(buffer) => Some(reader(self.copy().unwrap_or(buffer))),
            Storage::Borrowed(bytes) => bytes.read(reader),
            Storage::Absent => None,
        })
        .ok()?
    }

    /// Decompresses the image if it must, unless it is a large fat binary.
    pub fn open<T>(&self, reader: impl FnOnce(&Image) -> T) -> Result<T, Unreadable> {
        let is_borrowed = matches!(self.bytes, Storage::Borrowed(_));
        let open = |bytes: &[u8]| {
            if is_borrowed {
                hipshim_image::check(bytes, self.target).map_err(Unreadable::Damaged)?;
            }
            Image::open(bytes, self.target).map(|image| reader(&image))
        };
        let opened = (!is_borrowed || self.is_cheap_to_open()).then(|| self.read(open));
        opened.flatten().unwrap_or(Err(Unreadable::PastLimit(Limit::ImageBytes)))
    }

    pub fn is_compressed(&self) -> bool {
        self.read(is_compressed) == Some(true)
    }

    pub fn is_small(&self) -> bool {
        let is_borrowed = matches!(self.bytes, Storage::Borrowed(_));
        self.size <= if is_borrowed { SMALL_BINARY_BYTES } else { SMALL_MODULE_BYTES }
    }

    fn is_cheap_to_open(&self) -> bool {
        self.is_small() || !self.is_compressed()
    }

    /// Whether both are known to be the same bytes.
    pub fn is_same_as(&self, other: &Code) -> bool {
        let is_equal = || self.read(|ours| other.read(|theirs| ours == theirs)) == Some(Some(true));
        self.key == other.key && (self.key.is_some() || is_equal())
    }

    /// The image's first bytes, which tell cheaply whether a buffer still holds it.
    pub fn prefix(&self) -> Option<&[u8]> {
        self.copy().map(|image| image.get(..PREFIX_BYTES).unwrap_or(image))
    }

    /// Whether it can be shared, if that was worked out earlier.
    pub fn known_sharing(&self) -> Option<Result<(), Unshared>> {
        self.sharing.get().copied()
    }

    pub fn sharing(&self) -> Result<(), Unshared> {
        *self.sharing.get_or_init(|| Box::new(self.find_state()))
    }

    /// Why it cannot be shared, for a report. This stores nothing, and does not decompress a large image.
    pub fn why_unshareable(&self) -> Option<Unshared> {
        self.known_sharing().or_else(|| self.is_cheap_to_open().then(|| self.find_state()))?.err()
    }

    fn find_state(&self) -> Result<(), Unshared> {
        self.open(|image| image.sharing(self.target))?.map_err(Unshared::HasState)
    }

    /// `None` for a large compressed image that no setting had reason to decompress, or an unknown format.
    #[inline]
    pub fn symbols(&self) -> Option<&SymbolIndex> {
        self.read_symbols().as_ref().ok()?.as_ref()
    }

    #[inline]
    pub(super) fn read_symbols(&self) -> &Result<Option<SymbolIndex>, Unreadable> {
        let read =
            || if self.is_cheap_to_open() { self.open(|image| image.symbols(self.target)) } else { Ok(None) };
        self.symbols.get_or_init(|| Box::new(read()))
    }

    /// The symbols at any cost.
    pub fn symbols_for_messages(&self) -> Option<&SymbolIndex> {
        let read = || self.open(|image| image.symbols(self.target)).ok()?;
        self.symbols().or_else(|| self.symbols_for_messages.get_or_init(|| Box::new(read())).as_ref())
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
}

impl SymbolKind {
    /// Whether a name of these kinds is one, and is safe to ask for.
    pub fn is_among(self, kinds: Kinds) -> bool {
        match self {
            Self::Kernel => kinds.kernel && !kinds.function,
            Self::Variable => kinds.variable,
        }
    }

    pub fn names_in(self, symbols: &SymbolIndex) -> impl Iterator<Item = &[u8]> {
        symbols.iter().filter(move |&(_, kinds)| self.is_among(kinds)).map(|(name, _)| name)
    }
}

/// By the header of the image that starts with these bytes.
pub fn decompressed_size(start: &[u8]) -> Option<u64> {
    match hipshim_image::extent(start) {
        Extent::Exact { container: Container::Compressed { decompressed, .. }, .. } => Some(decompressed),
        Extent::Exact { len, .. } => Some(len),
        _ => None,
    }
}
