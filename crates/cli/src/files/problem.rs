//! What is wrong with a file.

use std::fmt::Display;
use std::io;
use std::path::Path;

use hipshim_image::{Damage, Opaque, Unreadable, Unsupported};
use hipshim_report::{Plain, text_from_bytes};
use serde::Serialize;

use crate::output::{self, BAD};

/// What is wrong with a file, under the id that the library's message would have.
#[derive(Clone, Serialize)]
pub struct Fault {
    id: &'static str,
    message: String,
    /// The file may be a valid file of some other format.
    #[serde(skip)]
    pub is_other_format: bool,
}

/// A [`Fault`] and the file that has it.
#[derive(Serialize)]
pub struct FileProblem {
    pub path: String,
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
        // A file of under four bytes may start like an image by chance.
        Self { is_other_format: has < 4, ..Self::new("truncated-image", message) }
    }

    pub fn other_format(message: impl Display) -> Self {
        Self { is_other_format: true, ..Self::invalid(message) }
    }

    /// For a file that looks like GPU code, or stands for it. Under a library's name it is an error.
    pub fn mistaken(what: &str, path: &Path) -> Self {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let is_library = name.ends_with(".so") || name.contains(".so.") || name.ends_with(".a");
        Self { is_other_format: !is_library, ..Self::invalid(what) }
    }

    pub fn empty() -> Self {
        Self { is_other_format: true, ..Self::new("truncated-image", "the file is empty") }
    }

    /// Says which part of the file has the fault. The file's own format is then known.
    pub fn within(self, part: impl Display) -> Self {
        Self::new(self.id, format!("in {part}, {}", self.message))
    }

    pub fn at(self, path: &Path) -> FileProblem {
        FileProblem { path: path_text(path), fault: self }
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

impl FileProblem {
    pub fn is_about(&self, real_path: &Path) -> bool {
        Path::new(&self.path).canonicalize().is_ok_and(|path| path == real_path)
    }

    pub fn print(&self) {
        let (path, Fault { id, message, .. }) = (Plain(&self.path), &self.fault);
        output::to_stderr(format_args!("{BAD}error[{id}]:{BAD:#} {path}: {}", Plain(message)));
    }
}

pub fn path_text(path: &Path) -> String {
    text_from_bytes(path.as_os_str().as_encoded_bytes())
}
