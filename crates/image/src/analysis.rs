//! What a load needs to know of an image on one device, in a form that can be cached.

use std::ptr;

use object::LittleEndian as LE;
use object::elf::PT_LOAD;

use crate::code_object::CodeObject;
use crate::elf::{Elf, Segment};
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
    /// The size of that object.
    pub size: Option<ObjectSize>,
    /// A slice would lose it.
    pub has_debug_information: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ObjectSize {
    pub in_file: u32,
    pub on_device: u32,
}

/// The last byte of the encoding. A change of rules is covered by [`crate::RULES_VERSION`].
const FORMAT: u8 = 3;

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
        let (mut all_symbols, mut sharing) = (Vec::new(), Ok(()));
        let (mut lazy_version, mut size, mut has_debug_information) = (None, None, false);
        for object in candidates {
            // Older versions describe their kernels in other ways.
            let version = object.version().filter(|&version| version >= 4)?;
            let elf = object.elf().ok()?;
            let metadata = Metadata::read(&elf).ok()?;
            symbols::append(&elf, &metadata, &mut all_symbols).ok()?;
            sharing = sharing.and_then(|()| sharing::check(&elf, Some(&metadata)));
            if chosen.is_some_and(|chosen| ptr::eq(chosen.bytes(), object.bytes())) {
                lazy_version = eager::check(&elf, Ok(&metadata)).ok().map(|()| version);
                size = ObjectSize::of(&elf).filter(|_| lazy_version.is_some());
                has_debug_information = elf.has_debug_information();
            }
        }
        Some(Self {
            symbols: SymbolIndex::new(&all_symbols)?,
            sharing,
            lazy_version,
            size,
            has_debug_information,
        })
    }

    /// The symbol index, the two sizes or zeros, and four bytes: debug information, sharing, version and format.
    pub fn to_bytes(&self) -> Vec<u8> {
        let sharing = SHARING.iter().position(|known| *known == self.sharing).unwrap_or(SHARING.len());
        let sizes = self.size.map_or([0; 2], |size| [size.in_file, size.on_device]).map(u32::to_le_bytes);
        [
            self.symbols.as_bytes(),
            sizes.as_flattened(),
            &[self.has_debug_information.into(), sharing as u8, self.lazy_version.unwrap_or(0), FORMAT],
        ]
        .concat()
    }

    /// Takes constant time and copies nothing. Any bytes are safe, but only a checksum can tell altered ones.
    pub fn from_bytes(mut bytes: Vec<u8>) -> Option<Self> {
        let (rest, &[debug_information @ 0..=1, sharing, version, FORMAT]) = bytes.split_last_chunk()? else {
            return None;
        };
        let (rest, &on_device) = rest.split_last_chunk()?;
        let (index, &in_file) = rest.split_last_chunk()?;
        let [in_file, on_device] = [in_file, on_device].map(u32::from_le_bytes);
        bytes.truncate(index.len());
        Some(Self {
            symbols: SymbolIndex::from_bytes(bytes)?,
            sharing: *SHARING.get(usize::from(sharing))?,
            lazy_version: (version != 0).then_some(version),
            has_debug_information: debug_information != 0,
            size: (in_file != 0 || on_device != 0).then_some(ObjectSize { in_file, on_device }),
        })
    }
}

impl CodeObject<'_> {
    pub fn size(&self) -> Option<ObjectSize> {
        ObjectSize::of(&self.elf().ok()?)
    }
}

impl ObjectSize {
    fn of(elf: &Elf) -> Option<Self> {
        let end = |segment: &Segment| segment.p_vaddr.get(LE).saturating_add(segment.p_memsz.get(LE));
        let on_device = elf.segments_of(PT_LOAD).map(end).max()?;
        Some(Self { in_file: elf.bytes.len().try_into().ok()?, on_device: on_device.try_into().ok()? })
    }
}
