//! Where the log, the report, the timeline and the dumps go.

use std::env;
use std::io::{self, Write};
use std::path::PathBuf;

use hipshim_settings::PathPattern;
use once_cell::race::OnceBox;

use super::{Message, say};
use crate::os;

/// The working folder at the first HIP call. A program may leave it before it exits.
pub fn starting_folder() -> &'static PathBuf {
    static FOLDER: OnceBox<PathBuf> = OnceBox::new();
    FOLDER.get_or_init(|| Box::new(env::current_dir().unwrap_or_default()))
}

pub fn resolve(pattern: &PathPattern) -> PathBuf {
    starting_folder().join(pattern.expand())
}

/// A failure costs a warning and nothing more.
pub fn write(what: &'static str, path: PathBuf, fill: &dyn Fn(&mut dyn Write) -> io::Result<()>) {
    if let Err(error) = os::write_whole(&path, fill) {
        say(&Message::WriteFailed { what, path, error });
    }
}
