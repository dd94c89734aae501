//! Formats numbers, tables, and names that came from outside, for people to read.

use std::borrow::Cow;
use std::fmt::{self, Write};

use cpp_demangle::{DemangleOptions, ParseOptions, Symbol};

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

/// As [`text_from_bytes`], of the first `limit` bytes, and without a copy where possible.
pub fn clipped(bytes: &[u8], limit: usize) -> Cow<'_, str> {
    match bytes.split_at_checked(limit) {
        Some((start, [_, ..])) => (text_from_bytes(start) + "...").into(),
        _ => str::from_utf8(bytes).map_or_else(|_| text_from_bytes(bytes).into(), Cow::Borrowed),
    }
}

/// How much of a C++ name [`demangled`] spells out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Spelling {
    /// `gemm<float>`
    Name,
    /// `void gemm<float>(float*)`
    Signature,
}

/// It keeps the demangler within 80 KiB of stack. The kernels of ROCm's libraries nest less deeply.
const MAX_NESTING: u32 = 64;

/// A C++ symbol as its source has it. Any other name, or one that nests too deeply, stays as it is.
pub fn demangled(symbol: &str, spelling: Spelling) -> Cow<'_, str> {
    let parsing = ParseOptions::default().recursion_limit(MAX_NESTING);
    let options = DemangleOptions::new().recursion_limit(MAX_NESTING);
    let options = match spelling {
        Spelling::Name => options.no_params().no_return_type(),
        Spelling::Signature => options,
    };
    // Without the prefix, a kernel named `f` would read as the type `float`.
    let parsed = symbol.starts_with("_Z").then(|| Symbol::new_with_options(symbol, &parsing).ok()).flatten();
    parsed.and_then(|parsed| parsed.demangle_with_options(&options).ok()).map_or(symbol.into(), Cow::Owned)
}

/// The lines of a table. The columns in `numeric`, each given with its least width, are aligned to the right.
pub fn table<const N: usize>(rows: &[[String; N]], numeric: &[(usize, usize)]) -> Vec<String> {
    let widest = |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
    let widths: [usize; N] = std::array::from_fn(widest);
    let pad = |(column, cell): (usize, &String)| match numeric.iter().find(|(index, _)| *index == column) {
        Some(&(_, least)) => format!("{cell:>0$}", widths[column].max(least)),
        None if column == N - 1 => cell.clone(),
        None => format!("{cell:<0$}", widths[column]),
    };
    rows.iter().map(|row| row.iter().enumerate().map(pad).collect::<Vec<_>>().join("  ")).collect()
}

/// Displays text with newlines and terminal control characters escaped.
pub struct Plain<'a>(pub &'a str);

impl fmt::Display for Plain<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.chars().try_for_each(|c| match c {
            '"' | '\'' | '\\' => f.write_char(c),
            _ => write!(f, "{}", c.escape_debug()),
        })
    }
}

/// Plain text of at most `width` characters. Generated names differ at either end, so the middle is cut.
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
pub fn listed(items: impl ExactSizeIterator<Item = String>, limit: usize) -> String {
    let more = items.len().saturating_sub(limit);
    let shown = items.take(limit).collect::<Vec<_>>().join(", ");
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
    fn only_cpp_names_are_demangled() {
        assert_eq!(demangled("_Z4gemmIfEvPT_", Spelling::Name), "gemm<float>");
        assert_eq!(demangled("_Z4gemmIfEvPT_", Spelling::Signature), "void gemm<float>(float*)");
        assert_eq!(["f", "_Z"].map(|name| demangled(name, Spelling::Signature)), ["f", "_Z"]);
    }

    #[test]
    fn a_deeply_nested_name_does_not_overflow_the_stack() {
        // Unoptimised frames are many times larger than those of a release build.
        let stack = if cfg!(debug_assertions) { 2 << 20 } else { 128 << 10 };
        let work = || {
            for (open, close) in
                [("P", ""), ("1aI", "E"), ("PF", "vE"), ("A1_", ""), ("N1aI", "EE"), ("DTng", "E")]
            {
                let name = |depth| format!("_Z1f{}i{}", open.repeat(depth), close.repeat(depth));
                (1..200).for_each(|depth| drop(demangled(&name(depth), Spelling::Signature)));
                assert_eq!(demangled(&name(100_000), Spelling::Signature), name(100_000));
            }
        };
        std::thread::Builder::new().stack_size(stack).spawn(work).unwrap().join().unwrap();
    }

    #[test]
    fn counts_have_separators_and_plurals() {
        assert_eq!([count(1, "load"), count(1_002_030, "process")], ["1 load", "1,002,030 processes"]);
        assert_eq!([count(1, "binary"), count(0, "binary")], ["1 binary", "0 binaries"]);
    }

    #[test]
    fn long_names_keep_both_ends() {
        assert_eq!(shortened("Cijk_Ailk_Bljk_MT64x64", 13), "Cijk_...64x64");
        assert_eq!(shortened("größe", 13), "größe");
    }
}
