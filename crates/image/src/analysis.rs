//! What a load needs to know of an image on one device, in a form that can be cached.

use std::ptr;

use crate::code_object::CodeObject;
use crate::index::SymbolIndex;
use crate::metadata::Metadata;
use crate::sharing::{self, State};
use crate::{eager, symbols};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Analysis {
    pub symbols: SymbolIndex,
    pub sharing: Result<(), State>,
    /// The code object version, if every runtime chooses the same object and it can be loaded lazily.
    pub lazy_version: Option<u8>,
}

/// The last byte of the encoding. A change of rules is covered by [`crate::RULES_VERSION`].
const FORMAT: u8 = 1;

/// Stored as an index into this.
const SHARING: [Result<(), State>; 6] = [
    Ok(()),
    Err(State::WritableData),
    Err(State::InitOrFini),
    Err(State::ExportedVariable),
    Err(State::UndefinedSymbol),
    Err(State::NotMachineCode),
];

impl Analysis {
    pub(crate) fn of<'a>(
        candidates: impl Iterator<Item = CodeObject<'a>>,
        chosen: Option<CodeObject>,
    ) -> Option<Self> {
        let mut candidates = candidates.peekable();
        candidates.peek()?;
        let (mut all_symbols, mut sharing, mut lazy_version) = (Vec::new(), Ok(()), None);
        for object in candidates {
            // Older versions describe their kernels in other ways.
            let version = object.version().filter(|&version| version >= 4)?;
            let elf = object.elf().ok()?;
            let metadata = Metadata::read(&elf).ok()?;
            symbols::append(&elf, &metadata, &mut all_symbols).ok()?;
            sharing = sharing.and_then(|()| sharing::check(&elf, Some(&metadata)));
            if chosen.is_some_and(|chosen| ptr::eq(chosen.bytes(), object.bytes())) {
                lazy_version = eager::check(&elf, Ok(&metadata)).ok().map(|()| version);
            }
        }
        Some(Self { symbols: SymbolIndex::new(&all_symbols)?, sharing, lazy_version })
    }

    /// The symbol index, then three bytes: sharing, version and format.
    pub fn to_bytes(&self) -> Vec<u8> {
        let sharing = SHARING.iter().position(|known| *known == self.sharing).unwrap_or(SHARING.len());
        [self.symbols.as_bytes(), &[sharing as u8, self.lazy_version.unwrap_or(0), FORMAT]].concat()
    }

    /// Takes constant time and copies nothing. Any bytes are safe, but only a checksum can tell altered ones.
    pub fn from_bytes(mut bytes: Vec<u8>) -> Option<Self> {
        let (index, &[sharing, version, FORMAT]) = bytes.split_last_chunk()? else { return None };
        bytes.truncate(index.len());
        Some(Self {
            symbols: SymbolIndex::from_bytes(bytes)?,
            sharing: *SHARING.get(usize::from(sharing))?,
            lazy_version: (version != 0).then_some(version),
        })
    }
}
