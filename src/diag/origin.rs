//! A module's origin, in words.

use std::fmt;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::Arc;

use hipshim_image::Escaped;

use crate::module::{Origin, Source};
use crate::os;

impl Origin {
    /// The program or library that made the load call.
    pub fn library(&self) -> Option<Arc<Path>> {
        os::file_mapped_at(self.caller)
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.source {
            Source::Memory(address) => write!(f, "the image at {address:#x}")?,
            Source::File(path) => text(path).fmt(f)?,
        }
        match self.library().as_deref().and_then(Path::file_name) {
            Some(library) => write!(f, " (from {})", Escaped(library.as_bytes())),
            None => Ok(()),
        }
    }
}

pub fn text(path: &Path) -> Escaped<'_> {
    Escaped(path.as_os_str().as_bytes())
}
