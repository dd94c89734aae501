//! A whole image: checking it, opening it, and choosing among its code objects.

use std::ops::Deref;

use crate::analysis::Analysis;
use crate::buffer::Buffer;
use crate::checked::slice;
use crate::code_object::CodeObject;
use crate::damage::{Damage, Flaw};
use crate::extent::extent;
use crate::format::{Container, Extent};
use crate::index::SymbolIndex;
use crate::sharing::State;
use crate::target::{Fit, Target};
use crate::unreadable::{Limit, Unreadable};
use crate::{bundle, decompress, elf, limits, metadata};

/// From 6.0, HIP reads only so much of a plain bundle's header, and 7.2 refuses a longer one.
pub(crate) const HEADER_WINDOW: u64 = 4096;

/// Refuses an image whose structure would crash the runtime on `device`; `None` stands for every device.
/// It never decompresses. What [`extent`] does not understand passes.
pub fn check(image: &[u8], device: Option<&Target>) -> Result<(), Damage> {
    match measure(image, device) {
        Ok((Container::Elf, _)) => Ok(metadata::check(&elf::check(image)?)?),
        Ok((Container::Bundle, image)) => check_bundle(image, device),
        Err(Unreadable::Damaged(damage)) => Err(damage),
        _ => Ok(()),
    }
}

/// The entries that a runtime may read for `device`, whatever they hold.
pub(crate) fn entries_for<'a>(
    bundle: &'a [u8],
    device: Option<&Target>,
) -> impl Iterator<Item = bundle::Entry<'a>> {
    let may_be_read = move |entry: &bundle::Entry| {
        device.is_none_or(|device| CodeObject::bundled(bundle, *entry, true).is_chosen_for(device) != Fit::No)
    };
    bundle::entries(bundle).filter(bundle::Entry::is_for_hip).filter(may_be_read)
}

fn check_bundle(image: &[u8], device: Option<&Target>) -> Result<(), Damage> {
    // The runtime reads one entry's metadata. Reading that of a dozen would slow every load.
    let is_alone = entries_for(image, device).nth(1).is_none();
    for entry in entries_for(image, device) {
        if let Some(code) = slice(image, entry.offset, entry.size).filter(|code| code.starts_with(elf::MAGIC))
        {
            elf::check(code)
                .and_then(|elf| if is_alone { metadata::check(&elf) } else { Ok(()) })
                .map_err(|flaw| flaw.within(Some(entry.index)))?;
        }
    }
    Ok(())
}

/// The container, and the image's bytes. A bundle may lack the end of another device's code.
fn measure<'a>(bytes: &'a [u8], device: Option<&Target>) -> Result<(Container, &'a [u8]), Unreadable> {
    let truncated =
        |needs, entry| Unreadable::Damaged(Flaw::Truncated { needs, has: bytes.len() as u64 }.within(entry));
    let (container, len) = match extent(bytes) {
        Extent::Exact { container, len } => (container, len),
        Extent::AtLeast(needs) => return Err(truncated(needs, None)),
        Extent::Opaque(why) => return Err(why.into()),
    };
    let image = match slice(bytes, 0, len) {
        Some(image) => image,
        None if container == Container::Bundle && device.is_some() => {
            let mut entries = entries_for(bytes, device).peekable();
            entries.peek().ok_or(truncated(len, None))?;
            match entries.find(|entry| slice(bytes, entry.offset, entry.size).is_none()) {
                Some(entry) => return Err(truncated(len, Some(entry.index))),
                None => bytes,
            }
        }
        None => return Err(truncated(len, None)),
    };
    if image.len() as u64 > limits::IMAGE_BYTES {
        return Err(Unreadable::PastLimit(Limit::ImageBytes));
    }
    Ok((container, image))
}

/// An image whose code objects can be read.
pub struct Image<'a> {
    container: Container,
    /// An ELF file or a plain bundle.
    plain: PlainBytes<'a>,
}

enum PlainBytes<'a> {
    Borrowed(&'a [u8]),
    Owned(Buffer),
}

impl Deref for PlainBytes<'_> {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        match self {
            Self::Borrowed(bytes) => bytes,
            Self::Owned(bytes) => bytes,
        }
    }
}

impl<'a> Image<'a> {
    /// Decompresses a compressed bundle, and checks the result for `device`. Other images are only measured.
    pub fn open(image: &'a [u8], device: Option<&Target>) -> Result<Self, Unreadable> {
        let (container, image) = measure(image, device)?;
        let Container::Compressed { decompressed, .. } = container else {
            return Ok(Self { container, plain: PlainBytes::Borrowed(image) });
        };
        let bundle = decompress::bundle(image, decompressed)?;
        check(&bundle, device).map_err(Unreadable::Damaged)?;
        Ok(Self { container, plain: PlainBytes::Owned(bundle) })
    }

    /// The ELF file or the plain bundle, decompressed.
    pub fn bytes(&self) -> &[u8] {
        &self.plain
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
        let entries = || bundle::entries(if is_elf { &[] } else { &self.plain });
        let is_header_read =
            self.container != Container::Bundle || entries().all(|entry| entry.record_end <= HEADER_WINDOW);
        let bundled = entries()
            .filter(|entry| entry.kind() != b"host")
            .map(move |entry| CodeObject::bundled(&self.plain, entry, is_header_read));
        is_elf.then(|| CodeObject::bare(&self.plain)).into_iter().chain(bundled)
    }

    /// Whether several loads can share one copy and behave the same. All that `device` may get must allow it.
    pub fn sharing(&self, device: Option<&Target>) -> Result<(), State> {
        self.candidates_for(device).next().ok_or(State::NotMachineCode)?;
        self.candidates_for(device).try_for_each(|object| object.sharing())
    }

    /// The names in all code that `device` may get, so it holds whichever the runtime chose. `None` if there
    /// is no such code, or if some of it cannot be read or is older than version 4.
    pub fn symbols(&self, device: Option<&Target>) -> Option<SymbolIndex> {
        Some(Analysis::of(self.candidates_for(device), None)?.symbols)
    }

    /// All that a load needs to know, from one pass over the metadata. `None` where [`symbols`](Self::symbols) is.
    pub fn analyse(&self, device: Option<&Target>) -> Option<Analysis> {
        Analysis::of(self.candidates_for(device), device.and_then(|device| self.object_for(device)))
    }

    /// The code object that every runtime chooses for `device`, if there is one and it fits.
    pub fn object_for(&self, device: &Target) -> Option<CodeObject<'_>> {
        let mut candidates = self.entries().filter(|object| object.is_chosen_for(device) != Fit::No);
        candidates.next().filter(|only| only.fits(device) == Fit::Yes && candidates.next().is_none())
    }

    /// Whether this is a plain bundle with no code for `device` by the strictest rules, which are those of HIP 5.2.
    pub fn lacks_strict_match(&self, device: &Target) -> bool {
        let chosen = || self.entries().find(|object| object.is_chosen_by_hip5(device));
        self.container == Container::Bundle && chosen().is_none_or(|object| object.bytes().is_empty())
    }
}
