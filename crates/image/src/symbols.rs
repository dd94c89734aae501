//! The names that the runtime's lookups know: the functions and objects in `.dynsym`.

use std::collections::HashMap;
use std::hash::{BuildHasherDefault, Hasher};

use object::read::elf::Sym as _;
use object::{LittleEndian as LE, elf};

use crate::checked::try_push;
use crate::damage::Flaw;
use crate::elf::{Elf, Sym};
use crate::limits;
use crate::metadata::Metadata;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Symbol<'a> {
    pub name: &'a [u8],
    pub kind: SymbolKind,
    pub size: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SymbolKind {
    Kernel,
    /// A function that the metadata does not name as a kernel. `hipModuleGetFunction` aborts on it.
    Function,
    Variable,
    /// A kernel's `NAME.kd`. `hipModuleGetGlobal` aborts on it.
    Descriptor,
}

/// The prefix of the byte that Clang adds to mark a translation unit. Nothing reads or writes it.
pub(crate) const UNIT_ID: &[u8] = b"__hip_cuid_";
/// The prefix of the empty objects behind `threadIdx.x` and the like in older HIP headers.
const COORDINATE: &[u8] = b"_ZN17__HIP_Coordinates";

impl Symbol<'_> {
    /// Whether it is a variable, and not just a placeholder that the compiler added.
    pub fn is_program_variable(&self) -> bool {
        let is_placeholder =
            self.size == 1 && (self.name.starts_with(UNIT_ID) || self.name.starts_with(COORDINATE));
        self.kind == SymbolKind::Variable && !is_placeholder
    }
}

/// One record of `.dynsym`.
pub(crate) struct Dynamic<'a> {
    pub name: &'a [u8],
    pub raw: &'a Sym,
}

impl<'a> Dynamic<'a> {
    pub fn is_undefined(&self) -> bool {
        self.raw.is_undefined(LE)
    }

    /// Kernels are returned as `Function` too, since only the metadata says which functions are kernels.
    pub fn export(&self) -> Option<Symbol<'a>> {
        let kind = match self.raw.st_type() {
            _ if self.is_undefined() => return None,
            elf::STT_FUNC => SymbolKind::Function,
            elf::STT_OBJECT if self.name.ends_with(b".kd") => SymbolKind::Descriptor,
            elf::STT_OBJECT | elf::STT_COMMON | elf::STT_TLS => SymbolKind::Variable,
            _ => return None,
        };
        Some(Symbol { name: self.name, kind, size: self.raw.st_size.get(LE) })
    }
}

/// The records of `.dynsym` after the null one.
pub(crate) fn dynamic<'a>(
    elf: &Elf<'a>,
) -> Result<impl Iterator<Item = Result<Dynamic<'a>, Flaw>> + use<'a>, Flaw> {
    let (symbols, strings) = elf.symbol_table()?;
    let mut budget = elf.bytes.len() as u64 * limits::OVERLAP;
    Ok(symbols.iter().skip(1).map(move |raw| {
        let name = name_of(raw, strings)?;
        budget = budget.checked_sub(name.len() as u64).ok_or(Flaw::Symbols)?;
        Ok(Dynamic { name, raw })
    }))
}

/// The first undefined symbol that a relocation uses. Others, which every Tensile file has, do nothing.
pub(crate) fn undefined<'a>(elf: &Elf<'a>) -> Result<Option<&'a [u8]>, Flaw> {
    for (section, relocations) in elf.relocations()? {
        let indices = relocations.iter().map(|relocation| (relocation.r_info.get(LE) >> 32) as usize);
        for index in indices.filter(|&index| index != 0) {
            let table = elf.sections.get(section.sh_link.get(LE) as usize).ok_or(Flaw::Relocations)?;
            let (symbols, strings) = elf.symbols_in(table)?;
            let symbol = symbols.get(index).ok_or(Flaw::Relocations)?;
            if symbol.is_undefined(LE) {
                return name_of(symbol, strings).map(Some);
            }
        }
    }
    Ok(None)
}

fn name_of<'a>(symbol: &Sym, strings: &'a [u8]) -> Result<&'a [u8], Flaw> {
    let tail = strings.get(symbol.st_name.get(LE) as usize..).ok_or(Flaw::Symbols)?;
    memchr::memchr(0, tail).and_then(|len| tail.get(..len)).ok_or(Flaw::Symbols)
}

/// Adds the exported symbols to `list`.
pub(crate) fn append<'a>(elf: &Elf<'a>, metadata: &Metadata, list: &mut Vec<Symbol<'a>>) -> Result<(), Flaw> {
    let mut kernels = Names::default();
    metadata.kernels.iter().try_for_each(|kernel| kernels.insert(kernel.name))?;
    for symbol in dynamic(elf)? {
        let Some(mut symbol) = symbol?.export() else { continue };
        if symbol.kind == SymbolKind::Function && kernels.contains(symbol.name) {
            symbol.kind = SymbolKind::Kernel;
        }
        try_push(list, symbol)?;
    }
    Ok(())
}

/// XXH3-64. Tuned kernels have names of hundreds of bytes, on which it is by far the quickest hash.
#[inline]
pub fn name_hash(name: &[u8]) -> u64 {
    xxhash_rust::xxh3::xxh3_64(name)
}

pub(crate) type NameMap<'a, T> = HashMap<&'a [u8], T, BuildHasherDefault<NameHasher>>;

#[derive(Default)]
pub(crate) struct Names<'a>(NameMap<'a, ()>);

impl<'a> Names<'a> {
    pub fn insert(&mut self, name: &'a [u8]) -> Result<(), Flaw> {
        self.0.try_reserve(1).map_err(|_| Flaw::TooLarge)?;
        self.0.insert(name, ());
        Ok(())
    }

    pub fn contains(&self, name: &[u8]) -> bool {
        self.0.contains_key(name)
    }
}

#[derive(Default)]
pub(crate) struct NameHasher(u64);

impl Hasher for NameHasher {
    fn write(&mut self, bytes: &[u8]) {
        self.0 ^= name_hash(bytes);
    }

    fn finish(&self) -> u64 {
        self.0
    }
}
