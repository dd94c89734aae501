//! What happened, for the report, the timeline and the debug log.

use std::fmt;
use std::time::Instant;

use hipshim_image::{ContentKey, Escaped};

use crate::hip::Error;
use crate::module::{LoadOutcome, ModuleInfo, Origin, Unshared};

pub enum Event<'a> {
    /// An image is about to be validated and loaded. A truncated one comes as far as it is readable.
    NewImage {
        image: &'a [u8],
        key: Option<ContentKey>,
    },
    /// The runtime loaded a whole module, or one slice of it.
    RealLoad {
        module: ModuleInfo,
        /// Of the handle on whose behalf it was loaded.
        origin: &'a Origin,
        /// What went to the device: `module.bytes`, or the size of the slice.
        bytes: u64,
        is_slice: bool,
        /// The symbol whose lookup needed it, if the load was deferred. It is empty for an enumeration.
        symbol: Option<&'a [u8]>,
        /// It includes the making of a slice.
        started: Option<Instant>,
    },
    /// A load call succeeded. If it made a real load, that event came first.
    Loaded {
        module: ModuleInfo,
        origin: &'a Origin,
        outcome: LoadOutcome,
        /// As far as it is known. A large image is examined only when it is loaded again.
        unshared: Option<Unshared>,
        /// How many kernels it has, if it is a new module whose kernels are loaded one at a time.
        sliced_kernels: Option<u64>,
        started: Option<Instant>,
    },
    LoadFailed {
        origin: &'a Origin,
        code: Error,
        started: Option<Instant>,
    },
    /// The program used a module: the first lookup of each kernel in it, and each lookup of anything else.
    Found {
        module: ModuleInfo,
        name: &'a [u8],
    },
    /// A kernel lookup missed, and no fallback answered it.
    Missed {
        module: ModuleInfo,
        name: &'a [u8],
    },
    /// `HIPSHIM_FALLBACK` answered a lookup.
    Fallback,
    /// The disk cache was asked for a symbol index or a slice.
    CacheLookup {
        hit: bool,
    },
    /// An unload call succeeded.
    Unloaded {
        module: ModuleInfo,
        started: Option<Instant>,
    },
    /// `HIPSHIM_KEEP` holds a module that has lost its last handle. It ends with a reuse or a removal.
    Kept {
        module: ModuleInfo,
    },
    /// A graph holds a module, or the runtime refused to unload it.
    Pinned {
        module: ModuleInfo,
    },
    /// A module left the table, with one real unload for each of its real loads.
    Removed {
        module: ModuleInfo,
        was_on_device: bool,
        evicted: bool,
    },
    /// The first time that this error is found pending.
    Sticky {
        code: Error,
        left_by: Option<&'a str>,
    },
    /// A constructor registered a fat binary. `started` times the runtime's work, if it was not deferred.
    BinaryRegistered {
        binary: BinaryInfo,
        deferred: bool,
        started: Option<Instant>,
    },
    /// The first use of one of a fat binary's kernels or variables. `started` times its real registration.
    BinaryUsed {
        binary: BinaryInfo,
        symbol: &'a [u8],
        started: Option<Instant>,
    },
}

/// A fat binary that was compiled into a program or library.
#[derive(Clone, Copy, Debug)]
pub struct BinaryInfo {
    /// Never reused.
    pub id: u64,
    /// Of its wrapper, which lies in that program or library.
    pub address: usize,
    /// Its size when decompressed, as its header gives it.
    pub bytes: u64,
}

/// A call into the runtime that may well be the last thing that a process does.
pub enum Activity<'a> {
    /// `symbol` is the one whose lookup needs a deferred load.
    Loading {
        origin: &'a Origin,
        symbol: Option<&'a [u8]>,
    },
    FirstUse {
        binary: BinaryInfo,
        symbol: &'a [u8],
    },
}

impl fmt::Display for Event<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let took = |f: &mut fmt::Formatter<'_>, started: &Option<Instant>| {
            started.map_or(Ok(()), |started| write!(f, " in {} us", started.elapsed().as_micros()))
        };
        match self {
            Self::NewImage { image, key: Some(key) } => {
                write!(f, "new image of {} bytes, key {key}", image.len())
            }
            Self::NewImage { key: None, .. } => f.write_str("new image of unknown size"),
            Self::RealLoad { module, bytes, is_slice, symbol, started, .. } => {
                match symbol {
                    Some(name) if *is_slice => {
                        write!(f, "real load of \"{}\" ({bytes} bytes) from {module}", Escaped(name))?
                    }
                    Some(_) => write!(f, "late real load of {module}")?,
                    None => write!(f, "real load of {module}")?,
                }
                took(f, started)
            }
            Self::Loaded { module, origin, outcome, unshared, started, .. } => {
                let how = match outcome {
                    LoadOutcome::Loaded => "loaded",
                    LoadOutcome::Deferred => "deferred",
                    LoadOutcome::Shared => "shared",
                    LoadOutcome::Reused => "reused",
                };
                write!(f, "{origin} {how} as {module}")?;
                took(f, started)?;
                unshared.map_or(Ok(()), |why| write!(f, "; not shared, as {why}"))
            }
            Self::LoadFailed { origin, code, started } => {
                write!(f, "{origin} failed with {code}")?;
                took(f, started)
            }
            Self::Found { module, name } => write!(f, "\"{}\" found in {module}", Escaped(name)),
            Self::Missed { module, name } => write!(f, "\"{}\" missed in {module}", Escaped(name)),
            Self::Fallback => f.write_str("a lookup was answered from another module"),
            Self::CacheLookup { hit } => write!(f, "disk cache {}", if *hit { "hit" } else { "miss" }),
            Self::Unloaded { module, started } => {
                write!(f, "a handle of {module} was unloaded")?;
                took(f, started)
            }
            Self::Kept { module } => write!(f, "{module} kept"),
            Self::Pinned { module } => write!(f, "{module} pinned"),
            Self::Removed { module, evicted: true, .. } => write!(f, "{module} evicted"),
            Self::Removed { module, was_on_device: true, .. } => write!(f, "real unload of {module}"),
            Self::Removed { module, .. } => write!(f, "{module} dropped without reaching the device"),
            Self::Sticky { code, left_by } => {
                write!(f, "{code} left by {}", left_by.unwrap_or("an unseen call"))
            }
            Self::BinaryRegistered { binary, deferred, started } => {
                let how = if *deferred { "held back" } else { "registered" };
                write!(f, "fat binary {} ({} bytes) {how}", binary.id, binary.bytes)?;
                took(f, started)
            }
            Self::BinaryUsed { binary, symbol, started } => {
                write!(f, "first use of fat binary {}, for \"{}\"", binary.id, Escaped(symbol))?;
                took(f, started)
            }
        }
    }
}
