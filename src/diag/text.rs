//! Turning names, paths and lists from the program into text.

use std::borrow::Cow;
use std::fmt::{self, Display};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use hipshim_image::Escaped;
use hipshim_report::record::{HipError, LONGEST_TEXT};
use hipshim_report::{Spelling, clipped, demangled, listed};

use crate::hip::Error;

const LISTED_ITEMS: usize = 8;

/// A symbol's name. It displays in quotes, on one line, whatever its bytes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Name(pub Vec<u8>);

impl Name {
    /// A C++ symbol as its source has it.
    pub fn demangled(symbol: &[u8]) -> Self {
        /// The demangler recurses, and the program's thread may have a small stack.
        const STACK_BYTES: usize = 256 << 10;
        let demangle =
            |text| stacker::grow(STACK_BYTES, || demangled(text, Spelling::Signature).as_bytes().into());
        Self(str::from_utf8(symbol).map_or_else(|_| symbol.into(), demangle))
    }
}

impl Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "\"{}\"", Escaped(&self.0))
    }
}

pub fn path_text(path: &Path) -> Escaped<'_> {
    Escaped(path.as_os_str().as_bytes())
}

pub fn record_text(bytes: &[u8]) -> Cow<'_, str> {
    clipped(bytes, LONGEST_TEXT)
}

pub fn record_error(code: Error) -> HipError<'static> {
    HipError { code: code.number(), name: code.name().unwrap_or("HIP error").into() }
}

/// The first few items, with commas.
pub(super) fn list(items: &[impl Display]) -> String {
    listed(items.iter().map(ToString::to_string), LISTED_ITEMS)
}
