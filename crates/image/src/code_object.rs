//! The code for one target: a bare ELF file, or one entry of a bundle.

use crate::bundle::Entry;
use crate::checked::slice;
use crate::damage::{Damage, Flaw};
use crate::eager::{self, Eager};
use crate::elf::{self, Elf};
use crate::kernel::{self, Kernel};
use crate::metadata::Metadata;
use crate::sharing::{self, State};
use crate::symbols::{self, Symbol};
use crate::target::{Fit, Target};

#[derive(Clone, Copy)]
pub struct CodeObject<'a> {
    bytes: &'a [u8],
    entry: Option<Entry<'a>>,
    /// Whether every runtime reads all of its bundle's header.
    is_header_read: bool,
}

impl<'a> CodeObject<'a> {
    pub(crate) fn bare(bytes: &'a [u8]) -> Self {
        Self { bytes, entry: None, is_header_read: true }
    }

    pub(crate) fn bundled(bundle: &'a [u8], entry: Entry<'a>, is_header_read: bool) -> Self {
        Self {
            bytes: slice(bundle, entry.offset, entry.size).unwrap_or_default(),
            entry: Some(entry),
            is_header_read,
        }
    }

    pub fn bytes(&self) -> &'a [u8] {
        self.bytes
    }

    /// The id of its bundle entry.
    pub fn id(&self) -> Option<&'a [u8]> {
        self.entry.map(|entry| entry.id)
    }

    /// The target that the bundle entry names, or else the one in the ELF header.
    pub fn target(&self) -> Option<Target> {
        self.entry.and_then(|entry| entry.target()).or_else(|| self.elf_target())
    }

    /// The targets of the bundle entry's id and of the ELF header, if the id names a device that the code
    /// does not run on.
    pub fn mislabelled(&self) -> Option<(Target, Target)> {
        let (label, code) = (self.entry?.target()?, self.elf_target()?);
        // Older headers cannot tell a feature that is on from one that does not matter.
        let features_agree = self.version() < Some(4) || code.features_fit(&label) == Fit::Yes;
        (!(code.covers(label.processor()) && features_agree)).then_some((label, code))
    }

    /// The code object version. `None` means that this is not AMDGPU machine code for HIP.
    pub fn version(&self) -> Option<u8> {
        elf::code_object_version(elf::header(self.bytes)?)
    }

    /// Whether `device` takes this code. For `Yes`, the bundle entry's id and the ELF header must agree.
    pub fn fits(&self, device: &Target) -> Fit {
        self.is_chosen_for(device).and(self.elf_fits(device))
    }

    /// Every name that `hipModuleGetFunction` or `hipModuleGetGlobal` knows, in symbol table order.
    pub fn symbols(&self) -> Result<Vec<Symbol<'a>>, Damage> {
        let mut list = Vec::new();
        self.read(|elf| symbols::append(elf, &Metadata::read(elf)?, &mut list))?;
        Ok(list)
    }

    /// The first symbol that a relocation uses and the code does not define.
    pub fn undefined_symbol(&self) -> Option<&'a [u8]> {
        symbols::undefined(&self.elf().ok()?).ok()?
    }

    /// The kernels that the metadata describes.
    pub fn kernels(&self) -> Result<Vec<Kernel>, Damage> {
        self.read(kernel::list)
    }

    /// Whether several loads can share one copy of this code and behave the same.
    pub fn sharing(&self) -> Result<(), State> {
        sharing::check(&self.elf()?, None)
    }

    /// Why loading this code might fail or have an effect, even on a device that it fits and with a
    /// runtime that knows its version.
    pub fn needs_eager_load(&self) -> Option<Eager> {
        let check = |elf| eager::check(&elf, Metadata::read(&elf).as_ref().map_err(|flaw| *flaw));
        self.elf().map_err(Eager::from).and_then(check).err()
    }

    /// Whether a runtime that searches the bundle for `device` picks this entry.
    pub(crate) fn is_chosen_for(&self, device: &Target) -> Fit {
        let Some(entry) = self.entry else { return Fit::Yes };
        if !entry.is_for_hip() {
            return Fit::Unknown;
        }
        let Some(target) = entry.target() else { return Fit::Unknown };
        match target.fits(device) {
            Fit::No if self.is_chosen_by_hip5(device) => Fit::Unknown,
            Fit::Yes if entry.kind() == b"hcc" || !entry.is_canonical(&target) => Fit::Unknown,
            Fit::Yes if !self.is_header_read => Fit::Unknown,
            fit => fit,
        }
    }

    /// HIP 5.2 reads the id of a `hipv4` entry, but the ELF header of the older kinds.
    pub(crate) fn is_chosen_by_hip5(&self, device: &Target) -> bool {
        let fits = |target: &Target| target.fits(device) == Fit::Yes;
        self.entry.is_some_and(|entry| match entry.kind() {
            b"hipv4" => entry.target().is_some_and(|target| fits(&target) && entry.is_canonical(&target)),
            // Version 2 names its target in a note instead, so it may fit.
            b"hip" | b"hcc" => self.version() == Some(2) || self.elf_target().as_ref().is_some_and(fits),
            _ => false,
        })
    }

    fn elf_target(&self) -> Option<Target> {
        Target::of_elf(elf::header(self.bytes)?)
    }

    fn elf_fits(&self, device: &Target) -> Fit {
        let fit = self.elf_target().map_or(Fit::Unknown, |target| target.fits(device));
        // Older headers cannot tell a feature that is off from one that does not matter.
        if self.version() >= Some(4) { fit } else { fit.and(Fit::Unknown) }
    }

    pub(crate) fn elf(&self) -> Result<Elf<'a>, Flaw> {
        let elf = Elf::parse(self.bytes)?;
        elf::code_object_version(elf.header).map(|_| elf).ok_or(Flaw::NotForGpu)
    }

    fn read<T>(&self, reader: impl FnOnce(&Elf<'a>) -> Result<T, Flaw>) -> Result<T, Damage> {
        let entry = self.entry.map(|entry| entry.index);
        self.elf().and_then(|elf| reader(&elf)).map_err(|flaw| flaw.within(entry))
    }
}
