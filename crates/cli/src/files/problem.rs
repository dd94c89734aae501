//! What is wrong with a file.

use std::fmt::Display;
use std::io::{self, Write};
use std::path::Path;

use hipshim_image::{Damage, Opaque, Unreadable, Unsupported};
use hipshim_report::{Plain, text_from_bytes};
use serde::Serialize;

use crate::output::{BAD, STRONG};

/// What is wrong with a file, under the id that the library's message would have.
#[derive(Serialize)]
pub struct Fault {
    id: &'static str,
    message: String,
    /// The file may be a valid file of some other format.
    #[serde(skip)]
    pub is_other_format: bool,
}

#[derive(Serialize)]
pub struct Problem {
    path: String,
    #[serde(flatten)]
    fault: Fault,
}

impl Fault {
    pub fn new(id: &'static str, message: impl Display) -> Self {
        Self { id, message: message.to_string(), is_other_format: false }
    }

    pub fn invalid(message: impl Display) -> Self {
        Self::new("invalid-image", message)
    }

    pub fn truncated(needs: u64, has: u64) -> Self {
        let message = format!("the headers claim at least {needs} bytes but the file has only {has}");
        // A byte or two of a magic number prove nothing.
        Self { is_other_format: has < 4, ..Self::new("truncated-image", message) }
    }

    pub fn other_format(message: impl Display) -> Self {
        Self { is_other_format: true, ..Self::invalid(message) }
    }

    pub fn empty() -> Self {
        Self { is_other_format: true, ..Self::new("truncated-image", "the file is empty") }
    }

    /// The fault of one part of a file, whose format is therefore not in doubt.
    pub fn within(self, part: impl Display) -> Self {
        Self::new(self.id, format!("in {part}, {}", self.message))
    }

    pub fn at(self, path: &Path) -> Problem {
        Problem { path: path_text(path), fault: self }
    }
}

impl From<io::Error> for Fault {
    fn from(error: io::Error) -> Self {
        Self::new("cannot-read", error)
    }
}

impl From<Damage> for Fault {
    fn from(damage: Damage) -> Self {
        Self::new(if damage.is_truncation() { "truncated-image" } else { "invalid-image" }, damage)
    }
}

impl From<Unreadable> for Fault {
    fn from(why: Unreadable) -> Self {
        match why {
            Unreadable::Damaged(damage) => damage.into(),
            Unreadable::PastLimit(_) | Unreadable::OutOfMemory => Self::new("past-limit", why),
            Unreadable::Unsupported(Unsupported::Format(Opaque::UnknownFormat)) => Self::other_format(why),
            Unreadable::Unsupported(Unsupported::Format(_)) => Self::new("unknown-format", why),
            Unreadable::Unsupported(_) => Self::new("invalid-image", why),
        }
    }
}

impl Problem {
    pub fn is_about(&self, real_path: &Path) -> bool {
        Path::new(&self.path).canonicalize().is_ok_and(|path| path == real_path)
    }

    pub fn print(&self) {
        let (path, Fault { id, message, .. }) = (Plain(&self.path), &self.fault);
        let message = Plain(message);
        // With stderr gone there is nowhere left to complain.
        let _ = writeln!(
            anstream::stderr(),
            "{STRONG}hipshim:{STRONG:#} {BAD}error[{id}]:{BAD:#} {path}: {message}"
        );
    }
}

pub fn path_text(path: &Path) -> String {
    text_from_bytes(path.as_os_str().as_encoded_bytes())
}
