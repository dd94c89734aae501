//! What is known of one image on one device. Each fact is worked out when it is first needed, without a lock.

use hipshim_image::{Container, ContentKey, Image, Unreadable};
use once_cell::race::OnceBox;

use super::outline::{Outline, Presence};
use super::symbols::Symbols;
use super::upload::ImageRef;
use crate::diag;
use crate::hip::Device;
use crate::module::{Unshared, Wanted};
use crate::os::Buffer;
use crate::runtime::DeviceCaps;

/// Up to this size the table keeps its own copy of an image. Above it, vendor libraries load hundreds of
/// megabytes once, and a copy would slow that and double the memory.
pub const COPY_UP_TO: u64 = 2 << 20;

pub struct Content {
    pub key: Option<ContentKey>,
    pub device: Device,
    /// The size of the image, inflated if it is compressed.
    pub size: u64,
    pub(super) machine: &'static DeviceCaps,
    /// Whether a load is sure to succeed, and to do nothing but place the code.
    pub(super) can_defer: bool,
    /// It belongs to a rotation, whose copies are never deferred and never borrow kernels.
    pub(super) is_rotated: bool,
    /// Padded at the end, where the runtime reads past the image.
    pub(super) copy: Option<Buffer>,
    verdict: OnceBox<Result<(), Unshared>>,
    symbols: OnceBox<Option<Symbols>>,
    /// Stands in for `symbols` while no one needs those.
    outline: OnceBox<Outline>,
}

/// How much to learn of an image while its bytes are at hand.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Depth {
    /// What a lookup needs in order not to abort.
    Outline,
    /// Also whether it can be shared.
    Verdict,
    /// Also its names, and whether it can be deferred.
    Everything,
}

impl Content {
    pub(super) fn new(
        key: Option<ContentKey>,
        size: u64,
        device: Device,
        machine: &'static DeviceCaps,
    ) -> Self {
        Self {
            key,
            device,
            size,
            machine,
            can_defer: false,
            is_rotated: false,
            copy: None,
            verdict: OnceBox::new(),
            symbols: OnceBox::new(),
            outline: OnceBox::new(),
        }
    }

    pub(super) fn learn(&mut self, image: &Image, depth: Depth) {
        if depth >= Depth::Verdict {
            let _ = self.settle(image.sharing(None).map_err(Unshared::HasState));
        }
        if depth == Depth::Everything {
            let is_indexed = self.symbols.get_or_init(|| Box::new(self.read_symbols(image))).is_some();
            self.can_defer = is_indexed && self.is_sure_to_load(image);
        } else {
            self.outline.get_or_init(|| Box::new(self.read_outline(image)));
        }
    }

    /// Records a verdict, unless there is one.
    pub(super) fn settle(&self, verdict: Result<(), Unshared>) -> Result<(), Unshared> {
        *self.verdict.get_or_init(|| Box::new(verdict))
    }

    fn is_sure_to_load(&self, image: &Image) -> bool {
        let machine = self.machine;
        let object = machine.target.as_ref().and_then(|target| image.object_for(target));
        machine.can_replay_a_miss()
            && machine.knows(image.container())
            && object.is_some_and(|object| {
                object.version().is_some_and(|version| version <= machine.newest_code_object_version())
                    && object.needs_eager_load().is_none()
            })
    }

    /// The table's own copy of exactly the image.
    pub(super) fn image(&self) -> Option<&[u8]> {
        self.copy.as_ref()?.get(..usize::try_from(self.key?.len).ok()?)
    }

    /// The verdict, if it was reached earlier.
    pub(super) fn known_verdict(&self) -> Option<Result<(), Unshared>> {
        self.verdict.get().copied()
    }

    /// Whether this code can be shared. `None` for a large image that was loaded once and not examined.
    pub(super) fn verdict(&self) -> Option<Result<(), Unshared>> {
        self.known_verdict().or_else(|| Some(self.verdict_from(self.image()?)))
    }

    /// The verdict, from bytes that are equal to this content's.
    pub(super) fn verdict_from(&self, image: &[u8]) -> Result<(), Unshared> {
        self.known_verdict().unwrap_or_else(|| self.settle(judge(image)))
    }

    /// The names, if they were read earlier.
    #[inline]
    pub(super) fn known_symbols(&self) -> Option<&Symbols> {
        self.symbols.get()?.as_ref()
    }

    /// The names. If they are not known and there is no copy, `fetch` may find the image again.
    pub(super) fn symbols(&self, fetch: impl FnOnce() -> Option<ImageRef<'static>>) -> Option<&Symbols> {
        let read = || match self.image() {
            Some(_) => self.reread(|image| self.read_symbols(image))?,
            None => {
                let upload = self.key.and_then(|key| fetch().filter(|upload| upload.key() == Some(key)))?;
                self.read_symbols(&Image::open(upload.image(), None).ok()?)
            }
        };
        self.symbols.get_or_init(|| Box::new(read())).as_ref()
    }

    /// Whether both are known to be the same bytes.
    pub fn is_same_as(&self, other: &Content) -> bool {
        match self.key {
            Some(_) => self.key == other.key,
            None => {
                other.key.is_none() && self.copy.is_some() && self.copy.as_deref() == other.copy.as_deref()
            }
        }
    }

    /// How close the best of its kernels' names comes to `name`.
    pub fn likeness(&self, name: &[u8]) -> u32 {
        self.known_symbols().map_or(0, |symbols| diag::best_likeness(name, symbols.names(Wanted::Kernel)))
    }

    /// `None` if the names could not be read, or leave it open.
    pub fn has_kernel(&self, name: &[u8]) -> Option<bool> {
        self.known_symbols()?.has_kernel(name)
    }

    /// Whether it is a kernel in one entry that fits the device, and a plain function in another.
    pub fn disputes(&self, name: &[u8]) -> bool {
        self.known_symbols().is_some_and(|symbols| symbols.has_kernel(name).is_none())
    }

    pub fn smallest_kernel(&self) -> Option<u64> {
        self.known_symbols()?.smallest_kernel
    }

    /// Whether a kernel lookup of `name` can succeed.
    #[inline]
    pub(super) fn presence(&self, name: &[u8]) -> Presence {
        match self.known_symbols().map(|symbols| symbols.is_plain_function(name)) {
            Some(true) => Presence::NotAKernel,
            Some(false) => Presence::Possible,
            None => match self.outline.get_or_init(|| Box::new(self.outline_of_copy())).presence(name) {
                Presence::Absent if !self.machine.can_replay_a_miss() => Presence::Possible,
                presence => presence,
            },
        }
    }

    fn outline_of_copy(&self) -> Outline {
        // Inflating a vendor library for the sake of this would tax every correct program.
        let is_cheap = self.size <= COPY_UP_TO;
        is_cheap
            .then(|| self.reread(|image| self.read_outline(image)))
            .flatten()
            .unwrap_or_else(Outline::blank)
    }

    fn reread<T>(&self, read: impl FnOnce(&Image) -> T) -> Option<T> {
        crate::os::catch_panic(|| Some(read(&Image::open(self.image()?, None).ok()?))).ok()?
    }

    fn read_outline(&self, image: &Image) -> Outline {
        Outline::read(image, self.machine.target.as_ref())
    }

    fn read_symbols(&self, image: &Image) -> Option<Symbols> {
        Symbols::read(image, self.machine.target.as_ref())
    }
}

pub(super) fn judge(image: &[u8]) -> Result<(), Unshared> {
    let judge = || Image::open(image, None).map_err(unreadable)?.sharing(None).map_err(Unshared::HasState);
    crate::os::catch_panic(judge).unwrap_or(Err(Unshared::UnknownFormat))
}

pub(super) fn unreadable(why: Unreadable) -> Unshared {
    match why {
        Unreadable::PastLimit(_) | Unreadable::OutOfMemory => Unshared::PastLimit,
        Unreadable::Damaged(_) | Unreadable::Unsupported(_) => Unshared::UnknownFormat,
    }
}

/// The bytes that an image counts for, in statistics and against `HIPSHIM_KEEP`.
pub(super) fn size_of_code(container: Container, len: u64) -> u64 {
    match container {
        Container::Compressed { inflated, .. } => inflated.max(len),
        Container::Elf | Container::Bundle => len,
    }
}
