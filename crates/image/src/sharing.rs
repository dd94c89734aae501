//! Whether code has state of its own. Two loads that shared such code would see each other's changes.

use std::fmt;
use std::ops::Range;

use memchr::memmem;
use object::{LittleEndian as LE, elf};

use crate::checked::try_push;
use crate::damage::Flaw;
use crate::elf::{Elf, Segment};
use crate::metadata::{self, Metadata};
use crate::symbols::{self, UNIT_ID};

/// Why code cannot be shared.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum State {
    WritableData,
    InitOrFini,
    /// This includes constants: `hipModuleGetGlobal` gives its address, and the host may write there.
    ExportedVariable,
    /// A relocation uses a symbol that the code does not define.
    UndefinedSymbol,
    NotMachineCode,
}

impl From<Flaw> for State {
    fn from(_: Flaw) -> Self {
        Self::NotMachineCode
    }
}

impl fmt::Display for State {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::WritableData => "it has writable data",
            Self::InitOrFini => "it has device constructors or destructors",
            Self::ExportedVariable => "it exports a variable",
            Self::UndefinedSymbol => "it has an undefined symbol",
            Self::NotMachineCode => "it holds something other than readable AMDGPU machine code",
        })
    }
}

/// `metadata` saves a pass, if the caller has it.
pub(crate) fn check(elf: &Elf, metadata: Option<&Metadata>) -> Result<(), State> {
    if elf.segments_of(elf::PT_LOAD).next().is_none() || elf.sections_of(elf::SHT_DYNSYM).next().is_none() {
        return Err(State::NotMachineCode);
    }
    let has_such_kernel =
        metadata.map_or_else(|| has_init_or_fini_kernel(elf), |known| Ok(known.has_init_or_fini))?;
    if has_such_kernel || has_init_or_fini_array(elf) {
        return Err(State::InitOrFini);
    }

    // Writable memory is found by segment, since a function's static variable has no dynamic symbol.
    let mut stateless = Vec::new();
    for segment in elf.segments_of(elf::PT_GNU_RELRO).chain(elf.segments_of(elf::PT_DYNAMIC)) {
        try_push(&mut stateless, addresses(segment))?;
    }
    let mut by_symbols = symbols::undefined(elf)?.map_or(Ok(()), |_| Err(State::UndefinedSymbol));
    for symbol in symbols::dynamic(elf)? {
        let symbol = symbol?;
        if !symbol.is_undefined() && symbol.name.starts_with(UNIT_ID) && symbol.raw.st_size.get(LE) == 1 {
            let address = symbol.raw.st_value.get(LE);
            try_push(&mut stateless, address..address.saturating_add(1))?;
        } else if symbol.export().is_some_and(|symbol| symbol.is_program_variable()) {
            by_symbols = Err(State::ExportedVariable);
        }
    }

    let stateless = merged(stateless);
    let is_stateless = |range: Range<u64>| {
        let around = stateless.get(stateless.partition_point(|stateless| stateless.end < range.end));
        range.is_empty() || around.is_some_and(|stateless| stateless.start <= range.start)
    };
    let writable =
        elf.segments_of(elf::PT_LOAD).filter(|segment| segment.p_flags.get(LE).contains(elf::PF_W));
    if writable.map(addresses).all(is_stateless) { by_symbols } else { Err(State::WritableData) }
}

fn has_init_or_fini_kernel(elf: &Elf) -> Result<bool, Flaw> {
    // Few objects have a `.kind` at all, and searching for it is much quicker than reading each kernel.
    let mut mentions_kind = false;
    metadata::for_each_document(elf, |document| {
        mentions_kind |= memmem::find(document, b".kind").is_some();
        Ok(())
    })?;
    Ok(mentions_kind && Metadata::read(elf)?.has_init_or_fini)
}

pub(crate) fn has_init_or_fini_array(elf: &Elf) -> bool {
    let arrays = [elf::SHT_INIT_ARRAY, elf::SHT_FINI_ARRAY, elf::SHT_PREINIT_ARRAY];
    elf.sections.iter().any(|section| arrays.contains(&section.sh_type.get(LE)))
}

fn addresses(segment: &Segment) -> Range<u64> {
    let start = segment.p_vaddr.get(LE);
    start..start.saturating_add(segment.p_memsz.get(LE))
}

/// The same addresses, in order, as ranges that neither overlap nor touch.
fn merged(mut ranges: Vec<Range<u64>>) -> Vec<Range<u64>> {
    ranges.sort_unstable_by_key(|range| range.start);
    ranges.dedup_by(|next, kept| {
        let touches = next.start <= kept.end;
        if touches {
            kept.end = kept.end.max(next.end);
        }
        touches
    });
    ranges
}
