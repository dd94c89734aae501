//! What happened in the table, for whoever keeps a record.

use std::fmt;
use std::time::Instant;

use hipshim_image::{ContentKey, Escaped, State};

use super::Origin;
use crate::hip::{Code, Device};

/// The module that an event is about.
#[derive(Clone, Copy, Debug)]
pub struct Subject {
    /// One for each copy of the code, never reused.
    pub id: u64,
    pub device: Device,
    /// `None` for an image that could not be sized, or is past a limit.
    pub key: Option<ContentKey>,
    /// The size of the image, inflated if it is compressed.
    pub bytes: u64,
}

/// How a load call was served.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Arrival {
    /// By a real load, which an [`Event::Placed`] has told of.
    Placed,
    /// By a new module that is not on the device yet.
    Deferred,
    /// By a module that has other holders, or is pinned.
    Shared,
    /// By a module that `HIPSHIM_KEEP` kept.
    Revived,
}

/// Why a module takes no further holders, or why a load could not join one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Unshared {
    Off,
    Private,
    HasState(State),
    AttributesChanged,
    UnknownFormat,
    PastLimit,
    /// Another thread's load of the same bytes took too long, or other bytes have the same key.
    Raced,
}

pub enum Event<'a> {
    /// An image is about to be screened and loaded. One that is cut off comes as far as it is readable.
    Offered {
        image: &'a [u8],
        key: Option<ContentKey>,
    },
    /// A real load succeeded: during a load call, or later for a deferred module.
    Placed {
        module: Subject,
        started: Option<Instant>,
        was_deferred: bool,
    },
    /// A load call succeeded.
    Loaded {
        module: Subject,
        origin: &'a Origin,
        arrival: Arrival,
        /// As far as it is known. The table examines every new module while a report is wanted.
        unshared: Option<Unshared>,
        could_defer: bool,
        started: Option<Instant>,
    },
    LoadFailed {
        origin: &'a Origin,
        code: Code,
        started: Option<Instant>,
    },
    /// The program used a module: the first lookup of each kernel in it, and each lookup of anything else.
    Found {
        module: Subject,
        name: &'a [u8],
    },
    /// A kernel lookup missed, and no fallback answered it.
    Missed {
        module: Subject,
        name: &'a [u8],
    },
    /// An unload call succeeded.
    Unloaded {
        module: Subject,
        started: Option<Instant>,
    },
    /// A module left the table, by a real unload if it was on the device.
    Removed {
        module: Subject,
        was_on_device: bool,
        evicted: bool,
    },
    /// The first time that a lookup finds this code pending.
    Sticky {
        code: Code,
        left_by: Option<&'a str>,
    },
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
            Self::Raced => "another thread's load of it took too long",
        })
    }
}

impl fmt::Display for Subject {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "module {} ({} bytes, device {}", self.id, self.bytes, self.device)?;
        self.key.map_or(Ok(()), |key| write!(f, ", key {key}"))?;
        f.write_str(")")
    }
}

impl fmt::Display for Event<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let took = |f: &mut fmt::Formatter<'_>, started: &Option<Instant>| {
            started.map_or(Ok(()), |started| write!(f, " in {} us", started.elapsed().as_micros()))
        };
        match self {
            Self::Offered { image, key: Some(key) } => {
                write!(f, "new image of {} bytes, key {key}", image.len())
            }
            Self::Offered { key: None, .. } => f.write_str("new image of unknown size"),
            Self::Placed { module, started, was_deferred } => {
                write!(f, "{} load of {module}", if *was_deferred { "late real" } else { "real" })?;
                took(f, started)
            }
            Self::Loaded { module, origin, arrival, unshared, could_defer, started } => {
                let how = match arrival {
                    Arrival::Placed if *could_defer => "loaded, though it could have waited,",
                    Arrival::Placed => "loaded",
                    Arrival::Deferred => "deferred",
                    Arrival::Shared => "shared",
                    Arrival::Revived => "reused",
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
            Self::Unloaded { module, started } => {
                write!(f, "a holder let go of {module}")?;
                took(f, started)
            }
            Self::Removed { module, evicted: true, .. } => write!(f, "{module} evicted"),
            Self::Removed { module, was_on_device: true, .. } => write!(f, "real unload of {module}"),
            Self::Removed { module, .. } => write!(f, "{module} dropped without reaching the device"),
            Self::Sticky { code, left_by } => {
                write!(f, "{code} left by {}", left_by.unwrap_or("an unseen call"))
            }
        }
    }
}
