//! Writes a code object of self-contained kernels, with all that AMD's loaders need and no more.
//! Each loaded byte's address equals its offset in the file.

use std::ops::Range;

use object::{LittleEndian as LE, elf, pod};

use super::descriptor::Descriptor;
use super::isa::{Family, S_CODE_END, S_NOP};
use super::locate::ENTRY_ALIGNMENT;
use crate::elf::write::{append, note, pack, segment};
use crate::elf::{Header, Section, Segment, Sym};

pub(crate) struct Kernel<'a> {
    pub function: Symbol<'a>,
    pub code: &'a [u8],
    pub descriptor_symbol: Symbol<'a>,
    pub descriptor: Descriptor,
}

/// A name, and the fields of its symbol that do not depend on its place.
pub(crate) struct Symbol<'a> {
    pub name: &'a [u8],
    pub info: u8,
    pub other: u8,
    pub size: u64,
}

impl<'a> Symbol<'a> {
    pub(super) fn like(symbol: &Sym, name: &'a [u8]) -> Self {
        Self { name, info: symbol.st_info.0, other: symbol.st_other.0, size: symbol.st_size.get(LE) }
    }
}

const SECTION_NAMES: [&str; 9] =
    ["", ".note", ".dynsym", ".dynstr", ".rodata", ".text", ".symtab", ".strtab", ".shstrtab"];
const DYNSTR: u64 = 3;
const RODATA: u64 = 4;
const TEXT: u64 = 5;
const STRTAB: u64 = 7;
const SHSTRTAB: u64 = 8;
const SEGMENTS: usize = 3;
const HEADERS_BYTES: usize = size_of::<Header>() + SEGMENTS * size_of::<Segment>();

/// `header` gives the target and the version. `None` if there is no memory.
pub(crate) fn link(header: &Header, family: Family, metadata: &[u8], kernels: &[Kernel]) -> Option<Vec<u8>> {
    let mut names = vec![0];
    let mut name_offsets = Vec::new();
    for symbol in kernels.iter().flat_map(|kernel| [&kernel.function, &kernel.descriptor_symbol]) {
        name_offsets.push(names.len() as u64);
        names.extend(symbol.name.iter().chain(&[0]));
    }
    let symbols_bytes = (1 + name_offsets.len()) * size_of::<Sym>();
    let code_bytes: usize = kernels
        .iter()
        .map(|kernel| kernel.code.len().max(kernel.descriptor.prefetch_bytes(family)) + 512)
        .sum();
    let mut file = Vec::new();
    file.try_reserve_exact(4096 + metadata.len() + 2 * (symbols_bytes + names.len()) + code_bytes).ok()?;

    file.resize(HEADERS_BYTES, 0);
    let notes = append(&mut file, 4, &note(metadata));
    let dynsym = append(&mut file, 8, &vec![0; symbols_bytes]);
    let dynstr = append(&mut file, 1, &names);
    let rodata = append(&mut file, Descriptor::BYTES, &vec![0; Descriptor::BYTES * kernels.len()]);
    let text_start = append(&mut file, ENTRY_ALIGNMENT as usize, &[]).start;

    let mut symbols = vec![0; size_of::<Sym>()];
    let mut prefetch_end = 0;
    for ((kernel, at), offsets) in
        kernels.iter().zip(rodata.clone().step_by(Descriptor::BYTES)).zip(name_offsets.chunks(2))
    {
        let entry = append(&mut file, ENTRY_ALIGNMENT as usize, kernel.code).start;
        prefetch_end = prefetch_end.max(entry as usize + kernel.descriptor.prefetch_bytes(family));
        overwrite(&mut file, at, &kernel.descriptor.with_entry_offset(entry - at).0);
        let places = [(&kernel.function, TEXT, entry), (&kernel.descriptor_symbol, RODATA, at)];
        for ((symbol, section, address), &name) in places.into_iter().zip(offsets) {
            let (info, other) = (symbol.info.into(), symbol.other.into());
            symbols.extend(pack(&[
                (4, name),
                (1, info),
                (1, other),
                (2, section),
                (8, address),
                (8, symbol.size),
            ]));
        }
    }
    pad_code(&mut file, family, prefetch_end);
    let text = text_start..file.len() as u64;
    overwrite(&mut file, dynsym.start, &symbols);

    // ROCr reads `.symtab`, and HIP `.dynsym`.
    let symtab = append(&mut file, 8, &symbols);
    let strtab = append(&mut file, 1, &names);
    let shstrtab = append(&mut file, 1, (SECTION_NAMES.join("\0") + "\0").as_bytes());
    let (loaded, code) = (elf::SHF_ALLOC.0, elf::SHF_ALLOC.0 | elf::SHF_EXECINSTR.0);
    let sections = [
        vec![0; size_of::<Section>()],
        section(1, elf::SHT_NOTE, loaded, &notes, 4, 0),
        section(2, elf::SHT_DYNSYM, loaded, &dynsym, 8, DYNSTR),
        section(DYNSTR, elf::SHT_STRTAB, loaded, &dynstr, 1, 0),
        section(RODATA, elf::SHT_PROGBITS, loaded, &rodata, Descriptor::BYTES as u64, 0),
        section(TEXT, elf::SHT_PROGBITS, code, &text, ENTRY_ALIGNMENT, 0),
        section(6, elf::SHT_SYMTAB, 0, &symtab, 8, STRTAB),
        section(STRTAB, elf::SHT_STRTAB, 0, &strtab, 1, 0),
        section(SHSTRTAB, elf::SHT_STRTAB, 0, &shstrtab, 1, 0),
    ];
    let section_table = append(&mut file, 8, &sections.concat()).start;
    let headers = [
        file_header(header, section_table),
        segment(elf::PT_LOAD, elf::PF_R.0, &(0..rodata.end), 4096),
        segment(elf::PT_LOAD, elf::PF_R.0 | elf::PF_X.0, &text, 4096),
        segment(elf::PT_NOTE, elf::PF_R.0, &notes, 4),
    ];
    overwrite(&mut file, 0, &headers.concat());
    Some(file)
}

/// The GPU prefetches past the last instruction. Clang pads with so many cache lines for that.
fn pad_code(file: &mut Vec<u8>, family: Family, at_least: usize) {
    let (filler, line, lines) =
        family.pick([(S_NOP, 64, 16), (S_CODE_END, 64, 3), (S_CODE_END, 128, 3), (S_CODE_END, 128, 3)]);
    let end = file.len().max(at_least).next_multiple_of(line) + lines * line;
    file.extend(filler.to_le_bytes().into_iter().cycle().take(end - file.len()));
}

fn overwrite(file: &mut [u8], at: u64, bytes: &[u8]) {
    file[at as usize..][..bytes.len()].copy_from_slice(bytes);
}

fn file_header(original: &Header, section_table: u64) -> Vec<u8> {
    let mut header = *original;
    header.e_entry.set(LE, 0);
    header.e_phoff.set(LE, size_of::<Header>() as u64);
    header.e_shoff.set(LE, section_table);
    header.e_ehsize.set(LE, size_of::<Header>() as u16);
    header.e_phentsize.set(LE, size_of::<Segment>() as u16);
    header.e_phnum.set(LE, SEGMENTS as u16);
    header.e_shentsize.set(LE, size_of::<Section>() as u16);
    header.e_shnum.set(LE, SECTION_NAMES.len() as u16);
    header.e_shstrndx.set(LE, elf::SymbolSection(SHSTRTAB as u16));
    pod::bytes_of(&header).to_vec()
}

/// `strings` is the section with a symbol table's names, and else 0.
fn section(
    index: u64,
    kind: elf::SectionType,
    flags: u64,
    at: &Range<u64>,
    alignment: u64,
    strings: u64,
) -> Vec<u8> {
    let name = SECTION_NAMES.iter().take(index as usize).map(|name| name.len() as u64 + 1).sum();
    let address = if flags == 0 { 0 } else { at.start };
    let (first_global, entry_size) = if strings == 0 { (0, 0) } else { (1, size_of::<Sym>() as u64) };
    let place =
        [(4, name), (4, kind.0.into()), (8, flags), (8, address), (8, at.start), (8, at.end - at.start)];
    [pack(&place), pack(&[(4, strings), (4, first_global), (8, alignment), (8, entry_size)])].concat()
}
