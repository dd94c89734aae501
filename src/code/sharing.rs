//! Why equal code is sometimes loaded twice.

use hipshim_image::{State, Unreadable};
use hipshim_report::reason;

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

impl Unshared {
    /// What a report calls it.
    pub fn reason(self) -> &'static str {
        match self {
            Self::Off => reason::SHARING_OFF,
            Self::Private => reason::PRIVATE,
            Self::HasState(_) => reason::HAS_STATE,
            Self::AttributesChanged => reason::ATTRIBUTES_CHANGED,
            Self::UnknownFormat => reason::UNKNOWN_FORMAT,
            Self::PastLimit => reason::PAST_LIMIT,
            Self::Raced => reason::RACED,
        }
    }
}

impl From<Unreadable> for Unshared {
    fn from(why: Unreadable) -> Self {
        match why {
            Unreadable::PastLimit(_) | Unreadable::OutOfMemory => Self::PastLimit,
            Unreadable::Damaged(_) | Unreadable::Unsupported(_) => Self::UnknownFormat,
        }
    }
}
