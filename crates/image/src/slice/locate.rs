//! Where each kernel's parts lie in its code object.

use std::ops::Range;

use object::read::elf::Sym as _;
use object::{LittleEndian as LE, elf};

use super::descriptor::Descriptor;
use super::unsliceable::Unsliceable;
use crate::checked::{range_in, require, slice, try_push};
use crate::damage::Flaw;
use crate::elf::write::ALIGNMENT;
use crate::elf::{Elf, Segment, Sym};
use crate::metadata::{KernelMetadata, Metadata};
use crate::symbols::{self, NameMap, name_hash};

/// The ranges here and in `KernelParts` index the code object's bytes.
pub(super) struct Located {
    pub hash: u64,
    pub name: Range<usize>,
    pub parts: Result<KernelParts, Unsliceable>,
}

pub(super) struct KernelParts {
    pub descriptor_name: Range<usize>,
    pub function_symbol: Sym,
    pub descriptor_symbol: Sym,
    pub descriptor: Descriptor,
    pub code: Range<usize>,
    /// Its metadata document before the list of kernels, its own record, and the document after the list.
    pub metadata: [Range<usize>; 3],
}

/// The kernels in order of their names' hashes. `elf` must have passed `eager::check`, which checks its segments.
pub(super) fn kernels(elf: &Elf, metadata: &Metadata) -> Result<Vec<Located>, Flaw> {
    let layout = Layout::read(elf)?;
    let mut kernels = Vec::new();
    for kernel in &metadata.kernels {
        let (hash, name) = (name_hash(kernel.name), range_in(elf.bytes, kernel.name));
        try_push(&mut kernels, Located { hash, name, parts: layout.parts(kernel) })?;
    }
    kernels.sort_unstable_by_key(|kernel| kernel.hash);
    for same_hash in kernels.chunk_by_mut(|a, b| a.hash == b.hash).filter(|run| run.len() > 1) {
        same_hash.iter_mut().for_each(|kernel| kernel.parts = Err(Unsliceable::NoSuchKernel));
    }
    Ok(kernels)
}

/// The lists are sorted by address.
struct Layout<'a> {
    elf: Elf<'a>,
    /// `None` for a name that is there twice.
    symbols: NameMap<'a, Option<&'a Sym>>,
    read_only: Vec<&'a Segment>,
    /// Where functions and variables start, local ones too.
    starts: Vec<u64>,
    /// Where each descriptor points.
    entries: Vec<u64>,
    relocations: Vec<u64>,
}

impl<'a> Layout<'a> {
    fn read(elf: &Elf<'a>) -> Result<Self, Flaw> {
        let mut layout = Self {
            elf: *elf,
            symbols: NameMap::default(),
            read_only: elf.segments_of(elf::PT_LOAD).collect(),
            starts: Vec::new(),
            entries: Vec::new(),
            relocations: Vec::new(),
        };
        layout.read_only.retain(|segment| !segment.p_flags.get(LE).contains(elf::PF_W));
        for symbol in symbols::dynamic(elf)? {
            let symbol = symbol?;
            layout.symbols.try_reserve(1).map_err(|_| Flaw::TooLarge)?;
            layout.symbols.entry(symbol.name).and_modify(|found| *found = None).or_insert(Some(symbol.raw));
            if let Some((_, entry)) =
                symbol.name.ends_with(b".kd").then(|| layout.descriptor(symbol.raw)).flatten()
            {
                try_push(&mut layout.entries, entry)?;
            }
        }
        for table in
            [elf::SHT_DYNSYM, elf::SHT_SYMTAB].map(|kind| elf.sections_of(kind).next()).iter().flatten()
        {
            for symbol in elf.records::<Sym>(table).ok_or(Flaw::Symbols)? {
                if matches!(symbol.st_type(), elf::STT_FUNC | elf::STT_OBJECT) {
                    try_push(&mut layout.starts, symbol.st_value.get(LE))?;
                }
            }
        }
        for (section, relocations) in elf.relocations()? {
            // The others are for debuggers, or were applied by the linker.
            if section.sh_flags.get(LE).contains(elf::SHF_ALLOC) || section.sh_info.get(LE) == 0 {
                for relocation in relocations {
                    try_push(&mut layout.relocations, relocation.r_offset.get(LE))?;
                }
            }
        }
        for list in [&mut layout.starts, &mut layout.entries, &mut layout.relocations] {
            list.sort_unstable();
        }
        Ok(layout)
    }

    /// The bytes that the loader puts at these addresses, if they are read-only.
    fn bytes_at(&self, addresses: &Range<u64>) -> Option<&'a [u8]> {
        let after = self.read_only.partition_point(|segment| segment.p_vaddr.get(LE) <= addresses.start);
        let segment = self.read_only.get(after.checked_sub(1)?)?;
        let bytes = slice(self.elf.bytes, segment.p_offset.get(LE), segment.p_filesz.get(LE))?;
        slice(
            bytes,
            addresses.start.checked_sub(segment.p_vaddr.get(LE))?,
            addresses.end.checked_sub(addresses.start)?,
        )
    }

    /// The descriptor, and the address of the code that it points to.
    fn descriptor(&self, symbol: &Sym) -> Option<(Descriptor, u64)> {
        let address = symbol.st_value.get(LE);
        let bytes = self.bytes_at(&(address..address.checked_add(Descriptor::BYTES as u64)?))?;
        let descriptor = Descriptor(*bytes.first_chunk()?);
        Some((descriptor, address.wrapping_add(descriptor.entry_offset())))
    }

    fn symbol(&self, name: &[u8], kind: elf::SymbolType) -> Result<&'a Sym, Unsliceable> {
        let symbol = self.symbols.get(name).copied().flatten();
        symbol
            .filter(|symbol| symbol.st_type() == kind && !symbol.is_undefined(LE))
            .ok_or(Unsliceable::NoSuchKernel)
    }

    /// Hand-written kernels have no size, and run to the next symbol or the end of their section.
    fn addresses_of(&self, function: &Sym) -> Result<Range<u64>, Unsliceable> {
        let (start, size) = (function.st_value.get(LE), function.st_size.get(LE));
        let section = self.elf.sections.get(usize::from(function.st_shndx.get(LE).0));
        let section = section.ok_or(Unsliceable::IrregularEntry)?;
        let section_end = section.sh_addr.get(LE).saturating_add(section.sh_size.get(LE));
        let next = self.starts.get(self.starts.partition_point(|&other| other <= start));
        let limit = next.map_or(section_end, |&next| next.min(section_end));
        let end = if size == 0 { limit } else { start.saturating_add(size) };
        require(end <= limit && count_within(&self.entries, start..end) <= 1, Unsliceable::SharedEntry)?;
        Ok(start..end)
    }

    fn parts(&self, kernel: &KernelMetadata) -> Result<KernelParts, Unsliceable> {
        let function_symbol = self.symbol(kernel.name, elf::STT_FUNC)?;
        let descriptor_symbol = self.symbol(kernel.symbol, elf::STT_OBJECT)?;
        let (descriptor, entry) = self.descriptor(descriptor_symbol).ok_or(Unsliceable::IrregularEntry)?;
        let is_regular = entry == function_symbol.st_value.get(LE) && entry.is_multiple_of(ALIGNMENT as u64);
        require(
            is_regular && kernel.symbol.strip_suffix(b".kd") == Some(kernel.name),
            Unsliceable::IrregularEntry,
        )?;
        let addresses = self.addresses_of(function_symbol)?;
        let code = self.bytes_at(&addresses).ok_or(Unsliceable::IrregularEntry)?;

        let descriptor_address = descriptor_symbol.st_value.get(LE);
        for part in [addresses, descriptor_address..descriptor_address + Descriptor::BYTES as u64] {
            // A relocation writes up to eight bytes.
            let touching = count_within(&self.relocations, part.start.saturating_sub(7)..part.end);
            require(touching == 0, Unsliceable::Relocation)?;
        }
        let range = |part| range_in(self.elf.bytes, part);
        Ok(KernelParts {
            descriptor_name: range(kernel.symbol),
            function_symbol: *function_symbol,
            descriptor_symbol: *descriptor_symbol,
            descriptor,
            code: range(code),
            metadata: [kernel.before_list, kernel.record, kernel.after_list].map(range),
        })
    }
}

fn count_within(sorted: &[u64], range: Range<u64>) -> usize {
    let below = |limit| sorted.partition_point(|&address| address < limit);
    below(range.end).saturating_sub(below(range.start))
}
