//! Slices: small code objects that each hold one self-contained kernel of a larger one.

pub(crate) mod descriptor;
pub(crate) mod isa;
#[cfg(test)]
mod isa_tests;
pub(crate) mod link;
mod locate;
mod proof;
mod unsliceable;

use std::ops::Range;

use object::LittleEndian as LE;
use object::write::elf::{FileHeader, Sym};

use self::isa::Family;
use self::locate::{KernelParts, Located};
pub use self::unsliceable::Unsliceable;
use crate::checked::range_in;
use crate::code_object::CodeObject;
use crate::image::Image;
use crate::metadata::Metadata;
use crate::symbols::name_hash;
use crate::target::Target;
use crate::{eager, elf};

/// The MessagePack header of an array with one element.
const LIST_OF_ONE: &[u8] = &[0x91];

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
        let elf = elf::check(object.bytes())?;
        let family = Target::of_elf(elf.header).as_ref().and_then(Family::of);
        let family = family.ok_or(Unsliceable::UnknownProcessor)?;
        let metadata = Metadata::read(&elf)?;
        eager::check(&elf, Ok(&metadata)).map_err(Unsliceable::NeedsEagerLoad)?;
        let kernels = locate::kernels(&elf, &metadata)?;
        let header = FileHeader { e_entry: 0, ..FileHeader::from_raw(LE, elf.header) };
        Ok(Self { object: range_in(image.bytes(), object.bytes()), header, family, kernels })
    }

    /// A code object with only that kernel.
    pub fn slice(&self, image: &Image, kernel: &[u8]) -> Result<Vec<u8>, Unsliceable> {
        let found = self.kernels.binary_search_by_key(&name_hash(kernel), |located| located.hash);
        let located = found.ok().and_then(|index| self.kernels.get(index));
        let located = located.filter(|located| self.read(image, &located.name) == Ok(kernel));
        let (parts, code) = self.prove(image, located.ok_or(Unsliceable::NoSuchKernel)?)?;

        let [before, record, after] = parts.metadata.each_ref().map(|part| self.read(image, part));
        let metadata = [before?, LIST_OF_ONE, record?, after?].concat();
        let descriptor_name = self.read(image, &parts.descriptor_name)?;
        let kernel = link::Kernel {
            function: (kernel, Sym::from_raw(LE, &parts.function_symbol, None)),
            code,
            descriptor_symbol: (descriptor_name, Sym::from_raw(LE, &parts.descriptor_symbol, None)),
            descriptor: parts.descriptor,
        };
        let contents = link::link(self.family, &[kernel]);
        contents.and_then(|contents| contents.write(&self.header, &metadata)).ok_or(Unsliceable::OutOfMemory)
    }

    /// Every kernel's name, and whether it can be sliced, in no useful order. It reads all the machine code.
    pub fn kernels<'a>(
        &'a self,
        image: &'a Image,
    ) -> impl Iterator<Item = (&'a [u8], Result<(), Unsliceable>)> {
        self.kernels.iter().map(|located| {
            (self.read(image, &located.name).unwrap_or_default(), self.prove(image, located).map(|_| ()))
        })
    }

    fn prove<'a>(
        &self,
        image: &'a Image,
        located: &'a Located,
    ) -> Result<(&'a KernelParts, &'a [u8]), Unsliceable> {
        let parts = located.parts.as_ref().map_err(|why| *why)?;
        let code = self.read(image, &parts.code)?;
        proof::prove(code, self.family, parts.descriptor.preloads_arguments())?;
        Ok((parts, code))
    }

    fn read<'a>(&self, image: &'a Image, part: &Range<usize>) -> Result<&'a [u8], Unsliceable> {
        let object = image.bytes().get(self.object.clone());
        object.and_then(|object| object.get(part.clone())).ok_or(Unsliceable::NoCodeObject)
    }
}
