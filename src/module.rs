//! What the table, the operations and the diagnostics all say about a module.

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use hipshim_image::{ContentKey, Kinds, State, SymbolIndex};

use crate::hip::Device;

/// Where a load call got its image, and who made the call.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Origin {
    pub source: Source,
    /// The return address of the load call. It is given a name only when someone reads it.
    pub caller: usize,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Source {
    Memory(usize),
    File(Arc<Path>),
}

#[derive(Clone, Copy, Debug)]
pub struct ModuleInfo {
    /// One for each copy of the code, never reused.
    pub id: u64,
    pub device: Device,
    /// `None` for an image that could not be sized, or is past a limit.
    pub key: Option<ContentKey>,
    /// The size of the image, decompressed.
    pub bytes: u64,
}

/// How a load call was served.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LoadOutcome {
    /// By a real load.
    Loaded,
    /// By a new module that is not on the device yet.
    Deferred,
    /// By a module that has other handles, or is pinned.
    Shared,
    /// By a module that `HIPSHIM_KEEP` kept.
    Reused,
}

/// Why a module is not shared.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Unshared {
    Off,
    Private,
    HasState(State),
    AttributesChanged,
    UnknownFormat,
    PastLimit,
    /// Its bytes changed during the load, or other bytes have the same key.
    Raced,
}

/// The kind of symbol that a lookup asks for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Wanted {
    Kernel,
    Variable,
}

impl Wanted {
    /// Whether a name of these kinds is one, and is safe to ask for.
    pub fn is_among(self, kinds: Kinds) -> bool {
        match self {
            Self::Kernel => kinds.kernel && !kinds.function,
            Self::Variable => kinds.variable,
        }
    }

    pub fn names_in(self, symbols: &SymbolIndex) -> impl Iterator<Item = &[u8]> {
        symbols.iter().filter(move |&(_, kinds)| self.is_among(kinds)).map(|(name, _)| name)
    }
}

impl fmt::Display for Unshared {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Off => "sharing is off",
            Self::Private => "a private copy was asked for",
            Self::HasState(state) => return state.fmt(f),
            Self::AttributesChanged => "its function attributes were changed",
            Self::UnknownFormat => "its format is not understood",
            Self::PastLimit => "it is too large to examine",
            Self::Raced => "its bytes changed during the load",
        })
    }
}

impl fmt::Display for ModuleInfo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "module {} ({} bytes, device {}", self.id, self.bytes, self.device)?;
        self.key.map_or(Ok(()), |key| write!(f, ", key {key}"))?;
        f.write_str(")")
    }
}
