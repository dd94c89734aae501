//! The names that the runtime's lookups know: the functions and objects in `.dynsym`.

use std::collections::HashSet;
use std::hash::{BuildHasherDefault, Hasher};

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

/// The prefix of the byte that Clang adds to mark a translation unit. Nothing reads or writes it.
pub(crate) const UNIT_ID: &[u8] = b"__hip_cuid_";
/// The prefix of the empty objects behind `threadIdx.x` and its kin in older HIP headers.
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

    /// Every function comes as `Function`: only the metadata can tell a kernel.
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
        let Some(mut symbol) = symbol?.export() else { continue };
        if symbol.kind == SymbolKind::Function && kernels.contains(symbol.name) {
            symbol.kind = SymbolKind::Kernel;
        }
        try_push(&mut list, symbol)?;
    }
    Ok(list)
}

/// A set of names. Tuned kernels have names of hundreds of bytes, on which XXH3 is far the quicker hash.
#[derive(Default)]
pub(crate) struct Names<'a>(HashSet<&'a [u8], BuildHasherDefault<NameHasher>>);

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

impl Hasher for NameHasher {
    fn write(&mut self, bytes: &[u8]) {
        self.0 ^= xxhash_rust::xxh3::xxh3_64(bytes);
    }

    fn finish(&self) -> u64 {
        self.0
    }
}
