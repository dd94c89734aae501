//! Slices: small code objects that each hold one self-contained kernel of a larger one.

pub(crate) mod descriptor;
pub(crate) mod isa;
#[cfg(test)]
mod isa_tests;
pub(crate) mod link;
mod locate;
mod proof;
mod unsliceable;
mod working_set;

use std::ops::Range;

use object::LittleEndian as LE;
use object::write::elf::{FileHeader, Sym};

use self::isa::Family;
use self::link::Kernel;
use self::locate::Located;
pub use self::unsliceable::Unsliceable;
pub use self::working_set::{KernelId, Member, WorkingSet};
use crate::checked::{range_in, require};
use crate::code_object::CodeObject;
use crate::image::Image;
use crate::metadata::Metadata;
use crate::symbols::name_hash;
use crate::target::Target;
use crate::{eager, elf};

/// How Tensile begins the names of its kernels. Those that were edited by hand have `Custom_` before it.
const TENSILE: &[u8] = b"Cijk_";

/// Whether the name of one of Tensile's kernels occurs in `bytes`.
pub fn names_tensile(bytes: &[u8]) -> bool {
    memchr::memmem::find(bytes, TENSILE).is_some()
}

/// Where the kernels of one code object are. Each call must be given the image that it was made from.
pub struct Slicer {
    /// In [`Image::bytes`].
    object: Range<usize>,
    header: FileHeader,
    family: Family,
    kernels: Vec<Located>,
}

impl Slicer {
    /// For the code object that every runtime chooses for `device`. It reads no machine code.
    pub fn new(image: &Image, device: &Target) -> Result<Self, Unsliceable> {
        Self::for_object(image, &image.object_for(device).ok_or(Unsliceable::NoCodeObject)?)
    }

    /// For one of `image`'s objects.
    pub fn for_object(image: &Image, object: &CodeObject) -> Result<Self, Unsliceable> {
        Ok(Self { object: range_in(image.bytes(), object.bytes()), ..Self::for_elf(object.bytes())? })
    }

    fn for_elf(bytes: &[u8]) -> Result<Self, Unsliceable> {
        let elf = elf::check(bytes)?;
        let family = Target::of_elf(elf.header).as_ref().and_then(Family::of);
        let family = family.ok_or(Unsliceable::UnknownProcessor)?;
        let metadata = Metadata::read(&elf)?;
        eager::check(&elf, Ok(&metadata)).map_err(Unsliceable::NeedsEagerLoad)?;
        let kernels = locate::kernels(&elf, &metadata)?;
        let header = FileHeader { e_entry: 0, ..FileHeader::from_raw(LE, elf.header) };
        Ok(Self { object: 0..bytes.len(), header, family, kernels })
    }

    /// Whether kernels for this processor are ever sliced.
    pub fn knows(target: &Target) -> bool {
        Family::of(target).is_some()
    }

    /// A code object with only that kernel.
    pub fn slice(&self, image: &Image, name: &[u8]) -> Result<Vec<u8>, Unsliceable> {
        let kernel = self.find(image.bytes(), name_hash(name))?;
        require(kernel.function.0 == name, Unsliceable::NoSuchKernel)?;
        proof::prove(&kernel, self.family)?;
        link::code_object(&self.header, self.family, &[kernel]).ok_or(Unsliceable::OutOfMemory)
    }

    /// Every kernel's name, and whether it can be sliced, in no useful order. It reads all the machine code.
    pub fn kernels<'a>(
        &'a self,
        image: &'a Image,
    ) -> impl Iterator<Item = (&'a [u8], Result<(), Unsliceable>)> {
        self.kernels.iter().map(|located| {
            let proof = self.kernel(image.bytes(), located).and_then(|it| proof::prove(&it, self.family));
            (self.read(image.bytes(), &located.name).unwrap_or_default(), proof)
        })
    }

    /// The kernel whose name has this hash. It is not yet known to be self-contained.
    fn find<'a>(&self, image: &'a [u8], hash: u64) -> Result<Kernel<'a>, Unsliceable> {
        let found = self.kernels.binary_search_by_key(&hash, |located| located.hash);
        self.kernel(
            image,
            found.ok().and_then(|index| self.kernels.get(index)).ok_or(Unsliceable::NoSuchKernel)?,
        )
    }

    fn kernel<'a>(&self, image: &'a [u8], located: &Located) -> Result<Kernel<'a>, Unsliceable> {
        let (parts, read) = (located.parts.as_ref().map_err(|why| *why)?, |part| self.read(image, part));
        let [before, record, after] = parts.metadata.each_ref().map(read);
        Ok(Kernel {
            function: (read(&located.name)?, Sym::from_raw(LE, &parts.function_symbol, None)),
            code: read(&parts.code)?,
            descriptor_symbol: (
                read(&parts.descriptor_name)?,
                Sym::from_raw(LE, &parts.descriptor_symbol, None),
            ),
            descriptor: parts.descriptor,
            metadata: [before?, record?, after?],
        })
    }

    fn read<'a>(&self, image: &'a [u8], part: &Range<usize>) -> Result<&'a [u8], Unsliceable> {
        let object = image.get(self.object.clone());
        object.and_then(|object| object.get(part.clone())).ok_or(Unsliceable::NoCodeObject)
    }
}
