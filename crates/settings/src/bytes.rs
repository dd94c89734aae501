//! Sizes, as people write and read them. Every unit is a power of 1024.

use std::fmt;

/// Displays as `812 B`, `1.5 MiB` or `725 MiB`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Bytes(pub u64);

impl Bytes {
    /// Reads `4096`, `64m`, `64mb` or `1.5gib`.
    pub(crate) fn parse(text: &str) -> Option<Bytes> {
        let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
        let shift = match unit {
            "" | "b" => 0,
            "k" | "kb" | "kib" => 10,
            "m" | "mb" | "mib" => 20,
            "g" | "gb" | "gib" => 30,
            "t" | "tb" | "tib" => 40,
            _ => return None,
        };
        let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
        if shift == 0 && !fraction.is_empty() {
            return None;
        }
        let digits: u128 = format!("{whole}{fraction}").parse().ok()?;
        let scale = 10u128.checked_pow(fraction.len().try_into().ok()?)?;
        (digits.checked_mul(1 << shift)? / scale).try_into().ok().map(Bytes)
    }
}

impl fmt::Display for Bytes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.0 < 1024 {
            return f.pad(&format!("{} B", self.0));
        }
        let mut text = String::new();
        for (unit, shift) in [("KiB", 10), ("MiB", 20), ("GiB", 30), ("TiB", 40)] {
            let rounded = |scale: u128| (u128::from(self.0) * scale + (1 << (shift - 1))) >> shift;
            let (tenths, whole) = (rounded(10), rounded(1));
            text = match tenths {
                0..1000 => format!("{}.{} {unit}", tenths / 10, tenths % 10),
                _ => format!("{whole} {unit}"),
            };
            if whole < 1024 {
                break;
            }
        }
        f.pad(&text)
    }
}
