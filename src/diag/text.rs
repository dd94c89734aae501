//! Turning names, paths and lists from the program into text.

use std::borrow::Cow;
use std::fmt::{self, Display};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use hipshim_image::Escaped;
use hipshim_report::record::{HipError, LONGEST_TEXT};
use hipshim_report::{Spelling, clipped, demangled, listed, shortened};

use crate::hip::Error;

const LISTED_ITEMS: usize = 8;

/// A symbol's name. It displays in quotes, on one line, whatever its bytes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Name(pub Vec<u8>);

impl Name {
    /// A C++ symbol as its source has it. A long one loses its parameters, and then its middle.
    pub fn short(symbol: &[u8]) -> Self {
        /// The demangler recurses, and the program's thread may have a small stack.
        const STACK_BYTES: usize = 256 << 10;
        const WIDTH: usize = 72;
        let shorten = |text| match demangled(text, Spelling::Signature) {
            whole if whole.len() <= WIDTH => whole.as_bytes().into(),
            _ => shortened(&demangled(text, Spelling::Name), WIDTH).into(),
        };
        Self(
            str::from_utf8(symbol)
                .map_or_else(|_| symbol.into(), |text| stacker::grow(STACK_BYTES, || shorten(text))),
        )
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
