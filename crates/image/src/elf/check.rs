//! The faults in an ELF file that crash HIP or the loader beneath it.
//!
//! What the runtime rejects cleanly, such as another machine or a missing note, is left to it, so
//! that the program sees the runtime's own code.

use object::{LittleEndian as LE, elf};

use super::Elf;
use crate::damage::Flaw;

pub(crate) fn check(bytes: &[u8]) -> Result<Elf<'_>, Flaw> {
    let elf = Elf::parse(bytes)?;
    let (contents, runtime) = elf.ends();
    let (needs, has) = (contents.max(runtime), bytes.len() as u64);
    if needs > has {
        return Err(Flaw::Truncated { needs, has });
    }
    if elf.header.e_type.get(LE).0 > elf::ET_DYN.0 {
        return Err(Flaw::FileType);
    }
    check_sections(&elf)?;
    check_symbols(&elf)?;
    elf.for_each_note(|_, _, _| Ok(()))?;
    Ok(elf)
}

fn check_sections(elf: &Elf) -> Result<(), Flaw> {
    if elf.sections.is_empty() {
        return Err(Flaw::SectionTable);
    }
    let names = elf.strings(elf.header.e_shstrndx.get(LE).0.into()).ok_or(Flaw::SectionNames)?;
    if let Some(index) = elf.section_over_table() {
        return Err(Flaw::Section(index, "overlaps the section table"));
    }

    let mut has_strtab = false;
    for (index, section) in elf.sections.iter().enumerate() {
        let name = names.get(section.sh_name.get(LE) as usize..).filter(|name| !name.is_empty());
        has_strtab |= name.ok_or(Flaw::Section(index, "has a name out of range"))?.starts_with(b".strtab\0");
        if section.sh_link.get(LE) as usize >= elf.sections.len() {
            return Err(Flaw::Section(index, "links to a section that does not exist"));
        }
    }
    match has_strtab {
        true => Ok(()),
        false if elf.header.e_machine.get(LE) == elf::EM_AMDGPU => Err(Flaw::Stripped),
        false => Err(Flaw::NotForGpu),
    }
}

fn check_symbols(elf: &Elf) -> Result<(), Flaw> {
    let (symbols, names) = elf.symbol_table()?;
    let valid = symbols.iter().all(|symbol| {
        let section = symbol.st_shndx.get(LE).0;
        (symbol.st_name.get(LE) as usize) < names.len()
            && (usize::from(section) < elf.sections.len() || section >= SHN_LORESERVE)
    });
    if valid { Ok(()) } else { Err(Flaw::Symbols) }
}

/// From here up, section indices have special meanings.
const SHN_LORESERVE: u16 = 0xff00;
