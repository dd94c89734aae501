//! A view of an ELF64 file's tables. Unlike `object`'s own reader, it takes the headers as the HIP
//! runtime does: no extended numbering, and no error for a table that the runtime never reads.

mod check;
mod extent;
pub(crate) mod write;

use std::ops::Range;

use object::LittleEndian as LE;
use object::elf::{self, SectionType};
use object::pod::{self, Pod};
use object::read::elf::NoteIterator;

pub(crate) use self::check::check;
pub(crate) use self::extent::extent;
use crate::checked::slice;
use crate::damage::Flaw;
use crate::limits;

pub(crate) const MAGIC: &[u8] = b"\x7fELF";
pub(crate) const OSABI_AMDGPU_HSA: elf::OsAbi = elf::OsAbi(64);
pub(crate) const NOTE_OWNER: &[u8] = b"AMDGPU\0";
pub(crate) const NT_AMDGPU_METADATA: u32 = 32;

pub(crate) const HEADER_BYTES: usize = size_of::<Header>();

pub(crate) type Header = elf::FileHeader64<LE>;
pub(crate) type Section = elf::SectionHeader64<LE>;
pub(crate) type Segment = elf::ProgramHeader64<LE>;
pub(crate) type Sym = elf::Sym64<LE>;
pub(crate) type Rela = elf::Rela64<LE>;

#[derive(Clone, Copy)]
pub(crate) struct Elf<'a> {
    pub bytes: &'a [u8],
    pub header: &'a Header,
    pub sections: &'a [Section],
    pub segments: &'a [Segment],
}

/// The file header, if `bytes` start as a 64-bit little-endian ELF file.
pub(crate) fn header(bytes: &[u8]) -> Option<&Header> {
    let (header, _) = pod::from_bytes::<Header>(bytes).ok()?;
    let ident = &header.e_ident;
    (ident.magic == MAGIC && ident.class == elf::ELFCLASS64 && ident.data == elf::ELFDATA2LSB)
        .then_some(header)
}

/// Whether these first 20 or more bytes are those of an ELF file for a machine other than an AMD GPU.
pub fn is_host_elf(prefix: &[u8]) -> bool {
    prefix.starts_with(MAGIC)
        && prefix.get(18..20).is_some_and(|machine| machine != elf::EM_AMDGPU.0.to_le_bytes())
}

/// The code object version, which an AMDGPU header holds as its ABI version.
pub(crate) fn code_object_version(header: &Header) -> Option<u8> {
    let is_hsa = header.e_machine.get(LE) == elf::EM_AMDGPU && header.e_ident.os_abi == OSABI_AMDGPU_HSA;
    header.e_ident.abi_version.checked_add(2).filter(|_| is_hsa)
}

/// Where the section table and the program headers lie. Entries of the wrong size make a table empty.
fn tables(header: &Header) -> [Range<u64>; 2] {
    let table = |offset: u64, count: u16, entry_size: u16, expected: usize| match count {
        1.. if usize::from(entry_size) == expected => {
            offset..offset.saturating_add(u64::from(count) * expected as u64)
        }
        _ => 0..0,
    };
    [
        table(
            header.e_shoff.get(LE),
            header.e_shnum.get(LE),
            header.e_shentsize.get(LE),
            size_of::<Section>(),
        ),
        table(
            header.e_phoff.get(LE),
            header.e_phnum.get(LE),
            header.e_phentsize.get(LE),
            size_of::<Segment>(),
        ),
    ]
}

fn records<T: Pod>(bytes: &[u8]) -> Option<&[T]> {
    pod::slice_from_all_bytes(bytes).ok()
}

impl<'a> Elf<'a> {
    pub fn parse(bytes: &'a [u8]) -> Result<Self, Flaw> {
        let truncated = |needs| Flaw::Truncated { needs, has: bytes.len() as u64 };
        if bytes.starts_with(MAGIC) && bytes.len() < HEADER_BYTES {
            return Err(truncated(HEADER_BYTES as u64));
        }
        let header = header(bytes).ok_or(Flaw::NotElf)?;
        let [sections, segments] = tables(header)
            .map(|table| bytes.get(table.start as usize..table.end as usize).ok_or(truncated(table.end)));
        Ok(Self::with_tables(bytes, header, sections?, segments?))
    }

    fn with_tables(bytes: &'a [u8], header: &'a Header, sections: &'a [u8], segments: &'a [u8]) -> Self {
        let (sections, segments) =
            (records(sections).unwrap_or_default(), records(segments).unwrap_or_default());
        Self { bytes, header, sections, segments }
    }

    pub fn sections_of(&self, kind: SectionType) -> impl Iterator<Item = &'a Section> + use<'a> {
        self.sections.iter().filter(move |section| section.sh_type.get(LE) == kind)
    }

    pub fn segments_of(&self, kind: elf::ProgramType) -> impl Iterator<Item = &'a Segment> + use<'a> {
        self.segments.iter().filter(move |segment| segment.p_type.get(LE) == kind)
    }

    pub fn records<T: Pod>(&self, section: &Section) -> Option<&'a [T]> {
        records(slice(self.bytes, section.sh_offset.get(LE), section.sh_size.get(LE))?)
    }

    /// Section `index`, if it is a string table in which every string ends.
    fn strings(&self, index: usize) -> Option<&'a [u8]> {
        let section =
            self.sections.get(index).filter(|section| section.sh_type.get(LE) == elf::SHT_STRTAB)?;
        self.records(section).filter(|strings| strings.last() == Some(&0))
    }

    /// Whether it describes its source. Code that was built without `-g` may still have `.debug_frame`.
    pub fn has_debug_information(&self) -> bool {
        let names = self.strings(self.header.e_shstrndx.get(LE).0.into()).unwrap_or_default();
        let mut names =
            self.sections.iter().filter_map(|section| names.get(section.sh_name.get(LE) as usize..));
        names.any(|name| name.starts_with(b".debug_info") || name.starts_with(b".debug_line"))
    }

    /// The dynamic symbols and their strings. Both are empty if there is no such table.
    pub fn symbol_table(&self) -> Result<(&'a [Sym], &'a [u8]), Flaw> {
        let Some(section) = self.sections_of(elf::SHT_DYNSYM).next() else { return Ok((&[], &[])) };
        self.symbols_in(section)
    }

    pub fn symbols_in(&self, section: &Section) -> Result<(&'a [Sym], &'a [u8]), Flaw> {
        self.records(section).zip(self.strings(section.sh_link.get(LE) as usize)).ok_or(Flaw::Symbols)
    }

    /// Each relocation section, with its records.
    pub fn relocations(&self) -> Result<impl Iterator<Item = (&'a Section, &'a [Rela])>, Flaw> {
        let mut budget = self.bytes.len() as u64 * limits::OVERLAP;
        for section in self.sections_of(elf::SHT_RELA) {
            self.records::<Rela>(section).ok_or(Flaw::Relocations)?;
            budget = budget.checked_sub(section.sh_size.get(LE)).ok_or(Flaw::Relocations)?;
        }
        Ok(self.sections_of(elf::SHT_RELA).filter_map(|section| Some((section, self.records(section)?))))
    }

    /// Visits the owner (with its NUL), type and content of each note in a note segment.
    pub fn for_each_note(
        &self,
        mut visit: impl FnMut(&[u8], u32, &'a [u8]) -> Result<(), Flaw>,
    ) -> Result<(), Flaw> {
        // Segments that repeat the same notes must not multiply the work.
        let mut budget = 2 * self.bytes.len() as u64;
        for segment in self.segments_of(elf::PT_NOTE) {
            let (offset, size) = (segment.p_offset.get(LE), segment.p_filesz.get(LE));
            budget = budget.checked_sub(size).ok_or(Flaw::Notes)?;
            let data = slice(self.bytes, offset, size).ok_or(Flaw::Notes)?;
            let alignment = if segment.p_align.get(LE) == 8 { 8 } else { 4 };
            let notes = NoteIterator::<Header>::new(LE, alignment, data);
            for note in notes.map_err(|_| Flaw::Notes)? {
                let note = note.map_err(|_| Flaw::Notes)?;
                visit(note.name_bytes(), note.n_type(LE).0, note.desc())?;
            }
        }
        Ok(())
    }
}
