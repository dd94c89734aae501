//! A whole image: checking it, opening it, and choosing among its code objects.

use std::borrow::Cow;
use std::fmt;

use crate::damage::Flaw;
use crate::{CodeObject, Container, Damage, Extent, Fit, Opaque, State, Target};
use crate::{bundle, compressed, elf, extent, limits, metadata, slice};

/// Refuses an image whose structure would crash the runtime. It never inflates.
/// What [`extent`] does not understand passes.
pub fn check(image: &[u8]) -> Result<(), Damage> {
    match measure(image) {
        Ok((Container::Elf, _)) => Ok(metadata::check(&elf::check(image)?)?),
        Ok((Container::Bundle, image)) => check_bundle(image),
        Err(Unreadable::Damaged(damage)) => Err(damage),
        _ => Ok(()),
    }
}

fn check_bundle(image: &[u8]) -> Result<(), Damage> {
    let entries = || bundle::entries(image).filter(bundle::Entry::is_for_hip);
    // The runtime reads one entry's metadata. Reading that of a dozen would slow every load.
    let is_alone = entries().nth(1).is_none();
    for entry in entries() {
        if let Some(code) = slice(image, entry.offset, entry.size).filter(|code| code.starts_with(elf::MAGIC))
        {
            elf::check(code)
                .and_then(|elf| if is_alone { metadata::check(&elf) } else { Ok(()) })
                .map_err(|flaw| flaw.within(Some(entry.index)))?;
        }
    }
    Ok(())
}

/// The container, and exactly the image's bytes.
fn measure(bytes: &[u8]) -> Result<(Container, &[u8]), Unreadable> {
    let truncated = |needs| Unreadable::Damaged(Flaw::Truncated { needs, has: bytes.len() as u64 }.into());
    match extent(bytes) {
        Extent::Exact { container, len } => match slice(bytes, 0, len) {
            None => Err(truncated(len)),
            Some(_) if len > limits::IMAGE_BYTES => Err(Unreadable::PastLimit(Limit::ImageBytes)),
            Some(image) => Ok((container, image)),
        },
        Extent::AtLeast(needs) => Err(truncated(needs)),
        Extent::Opaque(why) => Err(why.into()),
    }
}

/// An image whose code objects can be read.
pub struct Image<'a> {
    container: Container,
    /// An ELF file or a plain bundle.
    plain: Cow<'a, [u8]>,
}

impl<'a> Image<'a> {
    /// Inflates a compressed bundle and checks the result. Other images are only measured.
    pub fn open(image: &'a [u8]) -> Result<Self, Unreadable> {
        let (container, image) = measure(image)?;
        let Container::Compressed { version, method, inflated } = container else {
            return Ok(Self { container, plain: Cow::Borrowed(image) });
        };
        let bundle = compressed::inflate(image, version, method, inflated)?;
        check(&bundle).map_err(Unreadable::Damaged)?;
        Ok(Self { container, plain: Cow::Owned(bundle) })
    }

    pub fn container(&self) -> Container {
        self.container
    }

    /// The ELF file itself, or each device entry of a bundle that is not empty.
    pub fn objects(&self) -> impl Iterator<Item = CodeObject<'_>> {
        self.entries().filter(|object| !object.bytes().is_empty())
    }

    /// The objects that a runtime may load on `device`: all of them, if that is not known.
    pub fn candidates_for(&self, device: Option<&Target>) -> impl Iterator<Item = CodeObject<'_>> {
        self.objects().filter(move |object| device.is_none_or(|device| object.fits(device) != Fit::No))
    }

    fn entries(&self) -> impl Iterator<Item = CodeObject<'_>> {
        let is_elf = self.container == Container::Elf;
        let is_compressed = matches!(self.container, Container::Compressed { .. });
        let bundled = bundle::entries(if is_elf { &[] } else { &self.plain })
            .filter(|entry| entry.kind() != b"host")
            .map(move |entry| CodeObject::bundled(&self.plain, entry, is_compressed));
        is_elf.then(|| CodeObject::bare(&self.plain)).into_iter().chain(bundled)
    }

    /// Whether holders can share one copy without being able to tell. Every code object must allow it.
    pub fn sharing(&self) -> Result<(), State> {
        self.objects().next().ok_or(State::Unjudgeable)?;
        self.objects().try_for_each(|object| object.sharing())
    }

    /// The code object that every runtime chooses for `device`, if there is one and it fits.
    pub fn object_for(&self, device: &Target) -> Option<CodeObject<'_>> {
        let mut candidates = self.entries().filter(|object| object.is_chosen_for(device) != Fit::No);
        candidates.next().filter(|only| only.fits(device) == Fit::Yes && candidates.next().is_none())
    }

    /// Whether this is a plain bundle in which HIP 5.2 finds no code for `device`, and so aborts.
    pub fn aborts_hip5(&self, device: &Target) -> bool {
        let chosen = || self.entries().find(|object| object.is_chosen_by_hip5(device));
        self.container == Container::Bundle && chosen().is_none_or(|object| object.bytes().is_empty())
    }
}

/// Why an image cannot be opened. Only a damaged one is a danger to the runtime.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unreadable {
    Damaged(Damage),
    PastLimit(Limit),
    Unsupported(Unsupported),
    OutOfMemory,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Limit {
    ImageBytes,
    InflatedBytes,
    InflationRatio,
    /// The history that a zstd stream asks the decoder to keep.
    Window,
    Entries(Opaque),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unsupported {
    Format(Opaque),
    /// The compressed data is corrupt, or is not one stream that ends with the bundle.
    BadStream,
    NoBundleInside,
}

impl From<Opaque> for Unreadable {
    fn from(why: Opaque) -> Self {
        match why {
            Opaque::ForeignElf => Self::Damaged(Flaw::NotElf.into()),
            _ if why.is_past_limit() => Self::PastLimit(Limit::Entries(why)),
            _ => Self::Unsupported(Unsupported::Format(why)),
        }
    }
}

impl fmt::Display for Unreadable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Damaged(damage) => damage.fmt(f),
            Self::PastLimit(Limit::Entries(why)) | Self::Unsupported(Unsupported::Format(why)) => why.fmt(f),
            Self::PastLimit(Limit::ImageBytes) => write!(f, "it is over {} GiB", limits::IMAGE_BYTES >> 30),
            Self::PastLimit(Limit::InflatedBytes) => {
                write!(f, "it inflates to over {} GiB", limits::INFLATED_BYTES >> 30)
            }
            Self::PastLimit(Limit::InflationRatio) => {
                write!(f, "it inflates to over {} times its size", limits::INFLATION_RATIO)
            }
            Self::PastLimit(Limit::Window) => f.write_str("its zstd window is over 128 MiB"),
            Self::Unsupported(Unsupported::BadStream) => {
                f.write_str("its compressed data is corrupt or does not match its header")
            }
            Self::Unsupported(Unsupported::NoBundleInside) => f.write_str("it does not inflate to a bundle"),
            Self::OutOfMemory => f.write_str("there is not enough memory to inflate it"),
        }
    }
}

impl std::error::Error for Unreadable {}
