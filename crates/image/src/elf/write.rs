//! Writes a linked code object, with all that AMD's loaders need and no more.
//! Each loaded byte's address equals its offset in the file.

use std::ops::Range;

use object::write::elf::{Encoder, FileHeader, FileHeaderLayout, ProgramHeader, SectionHeader, Sym};
use object::{LittleEndian as LE, elf};

use super::{NOTE_OWNER, NT_AMDGPU_METADATA};

/// A kernel's code must start at a multiple of this, so each [`Section`] does too.
pub(crate) const ALIGNMENT: usize = 256;
pub(crate) const PAGE: u64 = 4096;
/// The index of `.dynstr`. The caller's sections follow it.
const DYNSTR: u32 = 3;

/// It gets a segment of its own.
pub(crate) struct Section {
    pub name: &'static str,
    pub flags: elf::SectionFlags,
    pub permissions: elf::ProgramFlags,
    pub bytes: Vec<u8>,
}

pub(crate) struct Contents<'a> {
    pub sections: Vec<Section>,
    /// Here a symbol's `section` is an index into `sections`, and its `st_value` an offset within that section.
    pub symbols: Vec<(&'a [u8], Sym)>,
    /// How many zeros the loader is to add to the last segment. They take no room in the file.
    pub bss_bytes: u64,
}

impl Contents<'_> {
    /// `header` gives the target and the version. `None` if there is no memory.
    pub fn write(&self, header: &FileHeader, documents: &[Vec<u8>]) -> Option<Vec<u8>> {
        let metadata = documents.iter().map(|document| note(document)).collect::<Vec<_>>().concat();
        let encoder = Encoder::new(LE, true, header.e_machine);
        let mut names = vec![0];
        for (name, _) in &self.symbols {
            names.extend_from_slice(name);
            names.push(0);
        }
        let table_bytes = (1 + self.symbols.len()) * encoder.sym_size() as usize;
        let code_bytes: usize = self.sections.iter().map(|section| section.bytes.len()).sum();
        let mut file = File { bytes: Vec::new(), sections: vec![Default::default()], section_names: vec![0] };
        let max_bytes = PAGE as usize + metadata.len() + 2 * (table_bytes + names.len()) + code_bytes;
        file.bytes.try_reserve_exact(max_bytes).ok()?;

        // The headers and `.dynsym` are filled in once the addresses are known.
        let (e_phoff, segment_num) = (encoder.file_header_size(), self.sections.len() as u32 + 1);
        file.bytes.resize((e_phoff + u64::from(segment_num) * encoder.program_header_size()) as usize, 0);
        let notes = file.add(".note", loaded(elf::SHT_NOTE, elf::SHF_ALLOC, 4), &metadata);
        let dynsym = file.add(".dynsym", encoder.dynsym_section_header(DYNSTR, 1), &vec![0; table_bytes]);
        file.add(".dynstr", encoder.dynstr_section_header(), &names);
        let add = |Section { name, flags, bytes, .. }: &Section| {
            file.add(name, loaded(elf::SHT_PROGBITS, *flags, ALIGNMENT), bytes)
        };
        let places: Vec<_> = self.sections.iter().map(add).collect();

        let (mut table, mut st_name) = (Vec::new(), 1);
        encoder.null_symbol(&mut table);
        for (name, symbol) in &self.symbols {
            let index = symbol.section?;
            let st_value = places[index as usize].start + symbol.st_value;
            encoder
                .symbol(&mut table, &Sym { st_name, st_value, section: Some(DYNSTR + 1 + index), ..*symbol });
            st_name += name.len() as u32 + 1;
        }
        file.overwrite(dynsym.start, &table);
        // ROCr reads `.symtab`, and HIP `.dynsym`.
        let strtab = file.sections.len() as u32 + 1;
        file.add(".symtab", encoder.symtab_section_header(strtab, 1), &table);
        file.add(".strtab", encoder.strtab_section_header(), &names);
        file.add(
            ".shstrtab",
            encoder.strtab_section_header(),
            &[&file.section_names[..], b".shstrtab\0"].concat(),
        );

        let e_shoff = file.append(8, &[]).start;
        file.sections.iter().for_each(|section| encoder.section_header(&mut file.bytes, section));
        let (section_num, shstrtab_index) = (strtab + 2, strtab + 1);
        let layout = FileHeaderLayout { e_phoff, segment_num, e_shoff, section_num, shstrtab_index };
        let mut headers = Vec::new();
        encoder.file_header(&mut headers, header, &layout).ok()?;
        for (index, (section, place)) in self.sections.iter().zip(places).enumerate() {
            // The first segment also holds the headers and the tables before it.
            let start = if index == 0 { 0 } else { place.start };
            let mut segment = segment(elf::PT_LOAD, section.permissions, start..place.end, PAGE);
            segment.p_memsz += if index + 1 == self.sections.len() { self.bss_bytes } else { 0 };
            encoder.program_header(&mut headers, &segment);
        }
        encoder.program_header(&mut headers, &segment(elf::PT_NOTE, elf::PF_R, notes, 4));
        file.overwrite(0, &headers);
        Some(file.bytes)
    }
}

struct File {
    bytes: Vec<u8>,
    sections: Vec<SectionHeader>,
    section_names: Vec<u8>,
}

impl File {
    fn add(&mut self, name: &str, header: SectionHeader, bytes: &[u8]) -> Range<u64> {
        let place = self.append(header.sh_addralign as usize, bytes);
        let (sh_name, sh_size) = (self.section_names.len() as u32, bytes.len() as u64);
        let sh_addr = if header.sh_flags.contains(elf::SHF_ALLOC) { place.start } else { 0 };
        self.sections.push(SectionHeader { sh_name, sh_addr, sh_offset: place.start, sh_size, ..header });
        self.section_names.extend(name.bytes().chain([0]));
        place
    }

    fn append(&mut self, alignment: usize, bytes: &[u8]) -> Range<u64> {
        let start = self.bytes.len().next_multiple_of(alignment);
        self.bytes.resize(start, 0);
        self.bytes.extend(bytes);
        start as u64..self.bytes.len() as u64
    }

    fn overwrite(&mut self, at: u64, bytes: &[u8]) {
        self.bytes[at as usize..][..bytes.len()].copy_from_slice(bytes);
    }
}

fn loaded(sh_type: elf::SectionType, sh_flags: elf::SectionFlags, alignment: usize) -> SectionHeader {
    SectionHeader { sh_type, sh_flags, sh_addralign: alignment as u64, ..SectionHeader::default() }
}

fn segment(
    p_type: elf::ProgramType,
    p_flags: elf::ProgramFlags,
    place: Range<u64>,
    p_align: u64,
) -> ProgramHeader {
    let (at, size) = (place.start, place.end - place.start);
    ProgramHeader {
        p_type,
        p_flags,
        p_offset: at,
        p_vaddr: at,
        p_paddr: at,
        p_filesz: size,
        p_memsz: size,
        p_align,
    }
}

/// The note that holds a metadata document. Its owner and the document are each padded to four bytes.
fn note(document: &[u8]) -> Vec<u8> {
    let header = [NOTE_OWNER.len() as u32, document.len() as u32, NT_AMDGPU_METADATA].map(u32::to_le_bytes);
    let mut note = [header.as_flattened(), NOTE_OWNER, &[0], document].concat();
    note.resize(note.len().next_multiple_of(4), 0);
    note
}
