//! Reads the settings that take a path. Words such as `off`, `1` and `-` are never taken as file names.

use std::ffi::OsStr;
use std::path::Path;

use crate::path::{self, PathPattern};
use crate::value::{self, BadValue};

/// What the value of a path setting names.
pub enum Place {
    Off,
    On,
    Stdout,
    Stderr,
    Path(PathPattern),
}

impl Place {
    pub fn parse(text: &OsStr) -> Result<Place, BadValue> {
        Ok(match (value::word(text).as_str(), value::switch(text)) {
            ("none", _) | (_, Ok(false)) => Place::Off,
            (_, Ok(true)) => Place::On,
            ("-" | "stdout", _) => Place::Stdout,
            ("stderr", _) => Place::Stderr,
            _ => Place::Path(with_home(Path::new(text))?),
        })
    }

    /// For a file that is written, where a standard stream will do.
    pub fn file(self) -> Result<Option<PathPattern>, BadValue> {
        match self {
            Place::Stdout => Ok(Some(PathPattern::new("/dev/stdout"))),
            Place::Stderr => Ok(Some(PathPattern::new("/dev/stderr"))),
            other => other.path(),
        }
    }

    /// For a directory or a library.
    pub fn path(self) -> Result<Option<PathPattern>, BadValue> {
        match self {
            Place::Off => Ok(None),
            Place::Path(path) => Ok(Some(path)),
            _ => Err(expected("a path or off; if that is the path, put ./ before it")),
        }
    }
}

/// A shell leaves the `~` of `--report=~/r.json` as it is, and so do Dockerfiles and job scripts that quote.
fn with_home(text: &Path) -> Result<PathPattern, BadValue> {
    if let Ok(rest) = text.strip_prefix("~") {
        let home = path::home().ok_or(expected("a path without ~, since HOME is not set"))?;
        return Ok(PathPattern::under_home(home, rest.as_os_str()));
    }
    match text.as_os_str().as_encoded_bytes() {
        [b'~', rest @ ..] if rest.contains(&b'/') => Err(expected("the full path in place of ~USER")),
        _ => Ok(PathPattern::new(text)),
    }
}

fn expected(expected: &'static str) -> BadValue {
    BadValue { expected, nearest: None }
}
