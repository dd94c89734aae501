//! Whether code can be loaded lazily: only if its load is sure to succeed, and does nothing but place the code.

use std::fmt;

use object::{LittleEndian as LE, elf};

use crate::checked::{require, slice};
use crate::damage::Flaw;
use crate::elf::{Elf, Segment, Sym, code_object_version};
use crate::metadata::Metadata;
use crate::sharing;
use crate::symbols::{self, Names, SymbolKind};

/// Why code must go to the runtime during the load call.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Eager {
    InitOrFini,
    ManagedVariable,
    UndefinedSymbol,
    /// Its version is outside 4 to 6.
    Version,
    Metadata,
    /// Its headers, segments, symbols or relocations differ from what a linker writes.
    Layout,
}

impl From<Flaw> for Eager {
    fn from(flaw: Flaw) -> Self {
        if flaw == Flaw::Metadata { Self::Metadata } else { Self::Layout }
    }
}

impl fmt::Display for Eager {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::InitOrFini => "it has device constructors or destructors",
            Self::ManagedVariable => "it has a managed variable",
            Self::UndefinedSymbol => "it has an undefined symbol",
            Self::Version => "its code object version is not 4, 5 or 6",
            Self::Metadata => "its kernel metadata is missing or unusual",
            Self::Layout => "it is not laid out as a linked code object",
        })
    }
}

/// Code that needs this much device memory might not get it.
const MAX_ADDRESS: u64 = 1 << 32;

pub(crate) fn check(elf: &Elf, metadata: Result<&Metadata, Flaw>) -> Result<(), Eager> {
    require(matches!(code_object_version(elf.header), Some(4..=6)), Eager::Version)?;
    require(!sharing::has_init_or_fini_array(elf), Eager::InitOrFini)?;
    require(is_linked(elf).is_some(), Eager::Layout)?;
    require(symbols::undefined(elf)?.is_none(), Eager::UndefinedSymbol)?;

    let mut descriptors = Names::default();
    for symbol in symbols::dynamic(elf)? {
        let symbol = symbol?;
        // The loader places every variable, used or not.
        require(!(symbol.is_undefined() && symbol.raw.st_type() == elf::STT_OBJECT), Eager::Layout)?;
        require(!symbol.name.ends_with(b".managed"), Eager::ManagedVariable)?;
        if symbol.export().is_some_and(|symbol| symbol.kind == SymbolKind::Descriptor) {
            descriptors.insert(symbol.name)?;
        }
    }

    let metadata = metadata?;
    require(!metadata.has_init_or_fini, Eager::InitOrFini)?;
    let has_descriptors = metadata.kernels.iter().all(|kernel| descriptors.contains(kernel.symbol));
    require(metadata.is_usual && has_descriptors, Eager::Metadata)
}

/// `Some` if the loader can place every segment and apply every relocation.
fn is_linked(elf: &Elf) -> Option<()> {
    let ensure = |condition: bool| condition.then_some(());
    ensure(elf.header.e_type.get(LE) == elf::ET_DYN && elf.sections_of(elf::SHT_DYNSYM).count() == 1)?;

    let mut memory_end = None;
    for segment in elf.segments_of(elf::PT_LOAD) {
        let (start, size) = (segment.p_vaddr.get(LE), segment.p_memsz.get(LE));
        slice(elf.bytes, segment.p_offset.get(LE), segment.p_filesz.get(LE))?;
        ensure(segment.p_filesz.get(LE) <= size && Some(start) >= memory_end)?;
        memory_end = Some(start.checked_add(size).filter(|&end| end < MAX_ADDRESS)?);
    }
    let memory_end = memory_end?;

    let is_aligned = |notes: &Segment| {
        matches!(notes.p_align.get(LE), 0 | 1 | 4 | 8) && notes.p_filesz.get(LE).is_multiple_of(4)
    };
    ensure(elf.segments_of(elf::PT_NOTE).all(is_aligned))?;
    for table in elf.sections_of(elf::SHT_DYNSYM).chain(elf.sections_of(elf::SHT_SYMTAB)) {
        ensure(table.sh_entsize.get(LE) == size_of::<Sym>() as u64)?;
        elf.records::<Sym>(table)?;
    }
    let (symbols, _) = elf.symbol_table().ok()?;

    ensure(elf.sections_of(elf::SHT_REL).next().is_none())?;
    for (section, relocations) in elf.relocations().ok()? {
        if !section.sh_flags.get(LE).contains(elf::SHF_ALLOC) {
            continue;
        }
        for relocation in relocations {
            let info = relocation.r_info.get(LE);
            ensure(relocation.r_offset.get(LE).checked_add(8)? <= memory_end)?;
            ensure(info >> 32 < symbols.len() as u64 && DYNAMIC_RELOCATIONS.contains(&(info as u32)))?;
        }
    }
    Some(())
}

/// `R_AMDGPU_ABS64` and `R_AMDGPU_RELATIVE64`.
const DYNAMIC_RELOCATIONS: [u32; 2] = [3, 13];
