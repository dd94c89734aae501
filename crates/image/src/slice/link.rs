//! Lays self-contained kernels out for a new code object: descriptors in `.rodata`, and code in `.text`.

use std::collections::BTreeMap;

use object::elf;
use object::write::elf::{FileHeader, Sym};

use super::descriptor::Descriptor;
use super::isa::{Family, S_CODE_END, S_NOP, is_padding};
use crate::elf::write::{ALIGNMENT, Contents, Section};

/// Each symbol comes with its name. Its section and its address are filled in here.
#[derive(Clone)]
pub(crate) struct Kernel<'a> {
    pub function: (&'a [u8], Sym),
    pub code: &'a [u8],
    pub descriptor_symbol: (&'a [u8], Sym),
    pub descriptor: Descriptor,
    /// Its metadata document before the list of kernels, its own record, and the document after the list.
    pub metadata: [&'a [u8]; 3],
}

impl Kernel<'_> {
    /// What it adds to a code object's size on the device.
    pub fn device_bytes(&self) -> usize {
        let symbols =
            2 * size_of::<crate::elf::Sym>() + self.function.0.len() + self.descriptor_symbol.0.len();
        self.code.len().next_multiple_of(ALIGNMENT) + Descriptor::BYTES + self.metadata[1].len() + symbols
    }
}

/// A code object with these kernels. `None` if there is no memory.
pub(super) fn code_object(header: &FileHeader, family: Family, kernels: &[Kernel]) -> Option<Vec<u8>> {
    // Kernels whose documents differ outside the list keep separate ones, as a linker leaves them.
    let mut lists = BTreeMap::<_, Vec<_>>::new();
    for &Kernel { metadata: [before, record, after], .. } in kernels {
        lists.entry((before, after)).or_default().push(record);
    }
    let documents = lists.into_iter().map(|((before, after), records)| {
        let mut document = before.to_vec();
        rmp::encode::write_array_len(&mut document, records.len() as u32).ok()?;
        records.iter().chain([&after]).for_each(|bytes| document.extend_from_slice(bytes));
        Some(document)
    });
    link(family, kernels)?.write(header, &documents.collect::<Option<Vec<_>>>()?)
}

/// `None` if there is no memory.
pub(crate) fn link<'a>(family: Family, kernels: &[Kernel<'a>]) -> Option<Contents<'a>> {
    let (mut rodata, mut text, mut symbols) = (Vec::new(), Vec::new(), Vec::new());
    let size = |kernel: &Kernel| kernel.code.len().max(kernel.descriptor.prefetch_bytes(family)) + ALIGNMENT;
    text.try_reserve_exact(kernels.iter().map(size).sum::<usize>() + 2048).ok()?;
    let rodata_to_text = (Descriptor::BYTES * kernels.len()).next_multiple_of(ALIGNMENT);
    let mut prefetch_end = 0;
    for kernel in kernels {
        let (at, entry) = (rodata.len(), text.len().next_multiple_of(ALIGNMENT));
        text.resize(entry, 0);
        text.extend(kernel.code);
        rodata.extend(kernel.descriptor.with_entry_offset((rodata_to_text + entry - at) as u64).0);
        prefetch_end = prefetch_end.max(entry + kernel.descriptor.prefetch_bytes(family));
        let places = [(&kernel.function, 1, entry), (&kernel.descriptor_symbol, 0, at)];
        for ((name, symbol), section, offset) in places {
            symbols.push((*name, Sym { section: Some(section), st_value: offset as u64, ..*symbol }));
        }
    }
    pad_code(&mut text, family, prefetch_end);

    let (flags, permissions) = (elf::SHF_ALLOC | elf::SHF_EXECINSTR, elf::PF_R | elf::PF_X);
    let sections = vec![
        Section { name: ".rodata", flags: elf::SHF_ALLOC, permissions: elf::PF_R, bytes: rodata },
        Section { name: ".text", flags, permissions, bytes: text },
    ];
    Some(Contents { sections, symbols, bss_bytes: 0 })
}

/// The GPU prefetches past the last instruction, so Clang pads the code with this many cache lines.
fn pad_code(text: &mut Vec<u8>, family: Family, at_least: usize) {
    let (filler, line, lines) =
        family.pick([(S_NOP, 64, 16), (S_CODE_END, 64, 3), (S_CODE_END, 128, 3), (S_CODE_END, 128, 3)]);
    // A kernel with no stated size brings its padding along, and must not grow each time that it is linked.
    let code_end =
        4 * text.as_chunks().0.iter().rposition(|&word| !is_padding(word)).map_or(0, |last| last + 1);
    let end = code_end.max(at_least).next_multiple_of(line) + lines * line;
    text.extend(filler.to_le_bytes().into_iter().cycle().take(end.saturating_sub(text.len())));
}
