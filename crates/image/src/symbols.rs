//! The names that the runtime's lookups know: the functions and objects in `.dynsym`.

use object::read::elf::Sym as _;
use object::{LittleEndian as LE, elf};

use crate::damage::Flaw;
use crate::elf::{Elf, Sym};
use crate::{limits, metadata, try_push};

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

/// One record of `.dynsym`.
pub(crate) struct Dynamic<'a> {
    pub name: &'a [u8],
    pub raw: &'a Sym,
}

impl Dynamic<'_> {
    pub fn is_undefined(&self) -> bool {
        self.raw.is_undefined(LE)
    }

    /// The symbol table alone cannot tell a kernel from another function.
    pub fn kind(&self) -> Option<SymbolKind> {
        match self.raw.st_type() {
            elf::STT_FUNC => Some(SymbolKind::Function),
            elf::STT_OBJECT if self.name.ends_with(b".kd") => Some(SymbolKind::Descriptor),
            elf::STT_OBJECT | elf::STT_COMMON | elf::STT_TLS => Some(SymbolKind::Variable),
            _ => None,
        }
    }
}

/// The records of `.dynsym` after the null one.
pub(crate) fn dynamic<'a>(
    elf: &Elf<'a>,
) -> Result<impl Iterator<Item = Result<Dynamic<'a>, Flaw>> + use<'a>, Flaw> {
    let (symbols, strings) = elf.symbol_table()?;
    let mut budget = elf.bytes.len() as u64 * limits::OVERLAP;
    Ok(symbols.iter().skip(1).map(move |raw| {
        let tail = strings.get(raw.st_name.get(LE) as usize..).ok_or(Flaw::Symbols)?;
        let len = memchr::memchr(0, tail).ok_or(Flaw::Symbols)?;
        budget = budget.checked_sub(len as u64).ok_or(Flaw::Symbols)?;
        Ok(Dynamic { name: &tail[..len], raw })
    }))
}

pub(crate) fn list<'a>(elf: &Elf<'a>) -> Result<Vec<Symbol<'a>>, Flaw> {
    let mut kernels = Names::default();
    metadata::for_each_kernel(elf, |kernel| kernels.insert(kernel.name))?;

    let mut list = Vec::new();
    for symbol in dynamic(elf)? {
        let symbol = symbol?;
        let kind = match symbol.kind() {
            Some(SymbolKind::Function) if kernels.contains(symbol.name) => SymbolKind::Kernel,
            Some(kind) if !symbol.is_undefined() => kind,
            _ => continue,
        };
        try_push(&mut list, Symbol { name: symbol.name, kind, size: symbol.raw.st_size.get(LE) })?;
    }
    Ok(list)
}

/// A set of names. Tuned kernels have names of hundreds of bytes, on which XXH3 is far the quicker hash.
#[derive(Default)]
pub(crate) struct Names<'a>(std::collections::HashSet<&'a [u8], std::hash::BuildHasherDefault<NameHasher>>);

impl<'a> Names<'a> {
    pub fn insert(&mut self, name: &'a [u8]) -> Result<(), Flaw> {
        self.0.try_reserve(1).map_err(|_| Flaw::TooLarge)?;
        self.0.insert(name);
        Ok(())
    }

    pub fn contains(&self, name: &[u8]) -> bool {
        self.0.contains(name)
    }
}

#[derive(Default)]
struct NameHasher(u64);

impl std::hash::Hasher for NameHasher {
    fn write(&mut self, bytes: &[u8]) {
        self.0 ^= xxhash_rust::xxh3::xxh3_64(bytes);
    }

    fn finish(&self) -> u64 {
        self.0
    }
}
