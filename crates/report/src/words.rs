//! Numbers and other people's text, as the summary and the advice word them.

use std::fmt::{self, Write};

/// A path or a name as text. Bytes that are not UTF-8 become `\xNN`.
pub fn text_from_bytes(bytes: &[u8]) -> String {
    let mut text = String::with_capacity(bytes.len());
    for chunk in bytes.utf8_chunks() {
        text.push_str(chunk.valid());
        text.extend(chunk.invalid().escape_ascii().map(char::from));
    }
    text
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

/// `12,345`
pub fn number(value: u64) -> String {
    match value {
        0..1000 => value.to_string(),
        _ => format!("{},{:03}", number(value / 1000), value % 1000),
    }
}

/// `1 load`, `2 loads`
pub fn count(value: u64, noun: &str) -> String {
    let ending = match value {
        1 => "",
        _ if noun.ends_with('s') => "es",
        _ => "s",
    };
    format!("{} {noun}{ending}", number(value))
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
    }

    #[test]
    fn long_names_keep_both_ends() {
        assert_eq!(shortened("Cijk_Ailk_Bljk_MT64x64", 13), "Cijk_...64x64");
        assert_eq!(shortened("größe", 13), "größe");
    }
}
