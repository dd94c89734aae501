//! Numbers and other people's text, as the summary and the advice word them.

use std::borrow::Cow;
use std::fmt::{self, Write};

pub const NAME_WIDTH: usize = 44;

/// A path or a name as text. Bytes that are not UTF-8 become `\xNN`.
pub fn text_from_bytes(bytes: &[u8]) -> String {
    let mut text = String::with_capacity(bytes.len());
    for chunk in bytes.utf8_chunks() {
        text.push_str(chunk.valid());
        text.extend(chunk.invalid().escape_ascii().map(char::from));
    }
    text
}

/// As [`text_from_bytes`], of the first `limit` bytes, and with no copy if it can be avoided.
pub fn clipped(bytes: &[u8], limit: usize) -> Cow<'_, str> {
    match bytes.split_at_checked(limit) {
        Some((start, [_, ..])) => (text_from_bytes(start) + "...").into(),
        _ => str::from_utf8(bytes).map_or_else(|_| text_from_bytes(bytes).into(), Cow::Borrowed),
    }
}

/// A C++ kernel's name without its parameters. Any other name stays as it is.
pub fn demangled(name: &str) -> String {
    let options = cpp_demangle::DemangleOptions::new().no_params().no_return_type();
    let symbol = name.starts_with("_Z").then(|| cpp_demangle::Symbol::new(name).ok()).flatten();
    symbol.and_then(|symbol| symbol.demangle_with_options(&options).ok()).unwrap_or_else(|| name.into())
}

/// Displays text with whatever could break the line or steer a terminal escaped.
pub struct Plain<'a>(pub &'a str);

impl fmt::Display for Plain<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.chars().try_for_each(|c| match c {
            '"' | '\'' | '\\' => f.write_char(c),
            _ => write!(f, "{}", c.escape_debug()),
        })
    }
}

/// Plain text of at most `width` characters. Generated names differ at either end, so the middle goes.
pub fn shortened(text: &str, width: usize) -> String {
    let plain: Vec<char> = Plain(text).to_string().chars().collect();
    if plain.len() <= width {
        return plain.into_iter().collect();
    }
    let tail = (width - 3) / 2;
    plain[..width - 3 - tail].iter().chain(&['.'; 3]).chain(&plain[plain.len() - tail..]).collect()
}

pub fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

pub fn short_file_name(path: &str) -> String {
    shortened(file_name(path), NAME_WIDTH)
}

/// `a, b and 3 more`
pub fn listed(items: impl ExactSizeIterator<Item = String>, most: usize) -> String {
    let more = items.len().saturating_sub(most);
    let shown = items.take(most).collect::<Vec<_>>().join(", ");
    if more == 0 { shown } else { format!("{shown} and {} more", number(more as u64)) }
}

/// `12,345`
pub fn number(value: u64) -> String {
    match value {
        0..1000 => value.to_string(),
        _ => format!("{},{:03}", number(value / 1000), value % 1000),
    }
}

/// `1 load`, `2 loads`
pub fn count(value: u64, noun: &str) -> String {
    let (stem, ending) = match noun.strip_suffix("ry") {
        _ if value == 1 => (noun, ""),
        Some(stem) => (stem, "ries"),
        None if noun.ends_with('s') => (noun, "es"),
        None => (noun, "s"),
    };
    format!("{} {stem}{ending}", number(value))
}

/// `0.12 ms`, `8.4 ms`, `84 ms`, `1.3 s`
pub fn time(ns: u64) -> String {
    let rounded = |unit: u64| ns.saturating_add(unit / 2) / unit;
    match (rounded(10_000), rounded(100_000), rounded(1_000_000), rounded(100_000_000)) {
        _ if ns == 0 => "0 ms".into(),
        (hundredths @ 0..100, ..) => format!("0.{hundredths:02} ms"),
        (_, tenths @ 0..100, ..) => format!("{}.{} ms", tenths / 10, tenths % 10),
        (.., ms @ 0..1000, _) => format!("{ms} ms"),
        (.., tenths) => format!("{}.{} s", number(tenths / 10), tenths % 10),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times_round_into_the_next_unit() {
        let shown = [0, 123_000, 996_000, 9_960_000, 999_600_000, 61_240_000_000].map(time);
        assert_eq!(shown, ["0 ms", "0.12 ms", "1.0 ms", "10 ms", "1.0 s", "61.2 s"]);
    }

    #[test]
    fn counts() {
        assert_eq!([count(1, "load"), count(1_002_030, "process")], ["1 load", "1,002,030 processes"]);
        assert_eq!([count(1, "binary"), count(0, "binary")], ["1 binary", "0 binaries"]);
    }

    #[test]
    fn long_names_keep_both_ends() {
        assert_eq!(shortened("Cijk_Ailk_Bljk_MT64x64", 13), "Cijk_...64x64");
        assert_eq!(shortened("größe", 13), "größe");
    }
}
