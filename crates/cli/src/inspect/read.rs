//! Reading one image from a file, and saying what is wrong with it.

use std::fmt::Display;
use std::fs::File;
use std::io::{self, Read, Write};
use std::path::Path;

use hipshim_image::{Damage, Extent, Limit, Opaque, Unreadable, Unsupported, extent, is_host_elf, limits};
use hipshim_report::{Plain, text_from_bytes};
use serde::Serialize;

use crate::output::{BAD, STRONG};

/// What is wrong with a file, under the id that the library's message would have.
#[derive(Serialize)]
pub struct Fault {
    id: &'static str,
    message: String,
    /// The file may be perfectly good at being something else.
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
    fn new(id: &'static str, message: impl Display) -> Self {
        Self { id, message: message.to_string(), is_other_format: false }
    }

    fn other_format(message: impl Display) -> Self {
        Self { is_other_format: true, ..Self::new("invalid-image", message) }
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
    pub fn print(&self) {
        let (path, Fault { id, message, .. }) = (Plain(&self.path), &self.fault);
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

/// Enough to tell the format, so that other files cost one small read.
const FIRST_READ: u64 = 64;

/// Exactly the bytes of the image at the start of a file. It reads no more than the headers ask for.
pub fn image_bytes(path: &Path) -> Result<Vec<u8>, Fault> {
    let mut file = File::open(path)?;
    let metadata = file.metadata()?;
    let mut bytes = Vec::new();
    (&mut file).take(FIRST_READ).read_to_end(&mut bytes)?;
    if is_host_elf(&bytes) {
        return Err(Fault::other_format("it is an ELF file for the host, not for an AMD GPU"));
    }
    if bytes.is_empty() {
        return Err(Fault { is_other_format: true, ..Fault::new("truncated-image", "the file is empty") });
    }

    loop {
        let needs = match extent(&bytes) {
            Extent::Exact { len, .. } if len <= bytes.len() as u64 => {
                bytes.truncate(len as usize);
                return Ok(bytes);
            }
            Extent::Exact { len, .. } | Extent::AtLeast(len) => len,
            Extent::Opaque(why) => return Err(Unreadable::from(why).into()),
        };
        let truncated = |has| {
            let message = format!("the headers claim at least {needs} bytes but the file has only {has}");
            // A byte or two of a magic number prove nothing.
            Fault { is_other_format: has < 4, ..Fault::new("truncated-image", message) }
        };
        if metadata.is_file() && needs > metadata.len() {
            return Err(truncated(metadata.len()));
        }
        if needs > limits::IMAGE_BYTES {
            return Err(Unreadable::PastLimit(Limit::ImageBytes).into());
        }
        (&mut file).take(needs - bytes.len() as u64).read_to_end(&mut bytes)?;
        if (bytes.len() as u64) < needs {
            return Err(truncated(bytes.len() as u64));
        }
    }
}
