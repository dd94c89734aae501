//! Reads the values that people type. Case and spaces matter only in paths.

use std::ffi::OsStr;
use std::fmt;

use crate::{BadLaunch, Bytes, Lazy, Sticky};

pub const STICKY_MODES: &[&str] = &["off", "warn", "fail"];
pub const BAD_LAUNCH_MODES: &[&str] = &["abort", "error"];
pub const LAZY_MODES: &[&str] = &["off", "on", "auto", "kernels"];

/// Why a value was refused.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BadValue {
    pub(crate) expected: &'static str,
    pub(crate) nearest: Option<&'static str>,
}

impl fmt::Display for BadValue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "expected {}", self.expected)?;
        self.nearest.map_or(Ok(()), |word| write!(f, "; did you mean {word}?"))
    }
}

impl std::error::Error for BadValue {}

/// In lower case, without spaces.
pub fn folded(text: &str) -> String {
    text.chars().filter(|c| !c.is_whitespace()).map(|c| c.to_ascii_lowercase()).collect()
}

pub fn word(text: &OsStr) -> String {
    folded(&text.to_string_lossy())
}

/// The known word that `typed` misspells, abbreviates or extends.
pub fn nearest(typed: &str, known: impl IntoIterator<Item = &'static str>) -> Option<&'static str> {
    let scored = known.into_iter().map(|word| (strsim::osa_distance(typed, word), word));
    let close = |&(distance, word): &(usize, &str)| {
        distance <= word.len().div_ceil(3)
            || typed.starts_with(word)
            || typed.len() > 2 && word.starts_with(typed)
    };
    scored.filter(close).min().map(|(_, word)| word)
}

pub fn switch(text: &OsStr) -> Result<bool, BadValue> {
    match word(text).as_str() {
        "1" | "true" | "yes" | "on" => Ok(true),
        "0" | "false" | "no" | "off" => Ok(false),
        _ => Err(BadValue { expected: "on or off", nearest: None }),
    }
}

pub fn bad_launch(text: &OsStr) -> Result<BadLaunch, BadValue> {
    mode(text, BAD_LAUNCH_MODES, &[BadLaunch::Abort, BadLaunch::Error], "abort or error")
}

pub fn sticky(text: &OsStr) -> Result<Sticky, BadValue> {
    mode(text, STICKY_MODES, &[Sticky::Off, Sticky::Warn, Sticky::Fail], "off, warn or fail")
}

pub fn lazy(text: &OsStr) -> Result<Lazy, BadValue> {
    mode(text, LAZY_MODES, &[Lazy::Off, Lazy::On, Lazy::Auto, Lazy::Kernels], "auto, off, on or kernels")
}

/// The mode that `text` names. If the first is `off`, a switch's words stand for the first two.
fn mode<T: Copy>(
    text: &OsStr,
    names: &[&'static str],
    modes: &[T],
    expected: &'static str,
) -> Result<T, BadValue> {
    let (word, as_switch) = (word(text), switch(text).ok().filter(|_| names[0] == "off"));
    let index = as_switch.map(usize::from).or_else(|| names.iter().position(|name| *name == word));
    index
        .map(|index| modes[index])
        .ok_or_else(|| BadValue { expected, nearest: nearest(&word, names.iter().copied()) })
}

pub fn size(text: &OsStr) -> Result<u64, BadValue> {
    if switch(text) == Ok(false) || word(text) == "none" {
        return Ok(0);
    }
    let expected = "a size such as 512K, 64M or 1.5G";
    Bytes::parse(&word(text)).map(|bytes| bytes.0).ok_or(BadValue { expected, nearest: None })
}

/// The bytes that `text` gives, if it is so small a bare number that its unit was probably forgotten.
pub fn size_without_unit(text: &OsStr) -> Option<u64> {
    word(text).parse().ok().filter(|bytes| (1..=2048).contains(bytes))
}
