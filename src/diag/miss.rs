//! A failed lookup in words, with the names that may have been meant.

use std::fmt::{self, Display};

use super::origin::Origin;
use super::text::{Name, list};
use crate::hip::SymbolKind;

const NEAREST_NAMES: usize = 3;

/// A name that a module was asked for and does not have.
pub struct Miss {
    pub wanted: SymbolKind,
    pub name: Name,
    pub origin: Origin,
    pub cause: MissCause,
}

pub enum MissCause {
    StaleBuffer,
    Absent {
        /// `None` if the module's names cannot be read.
        near: Option<Near>,
        /// The origin of each other image that has the name.
        elsewhere: Vec<Origin>,
        /// The same, where entries of a bundle disagree on whether it is a kernel.
        ambiguous: Vec<Origin>,
        is_rotated: bool,
    },
}

#[derive(Debug, PartialEq, Eq)]
pub struct Near {
    mangled: Option<Name>,
    nearest: Vec<Name>,
}

/// Those of `names` that someone who asked for `wanted` may have meant.
pub fn near_names<'a>(wanted: &[u8], names: impl Iterator<Item = &'a [u8]>) -> Near {
    let wanted = String::from_utf8_lossy(wanted);
    let mut ranked: Vec<_> = names.map(|name| (String::from_utf8_lossy(name), name)).collect();
    let mangled = ranked.iter().filter(|(text, _)| mangles(&wanted, text)).map(|&(_, name)| name).min();
    ranked.retain(|&(_, name)| Some(name) != mangled);
    ranked.sort_by_cached_key(|(text, name)| (std::cmp::Reverse(likeness(&wanted, text)), *name));
    let nearest = ranked.iter().take(NEAREST_NAMES).map(|(_, name)| Name(name.to_vec())).collect();
    Near { mangled: mangled.map(|name| Name(name.to_vec())), nearest }
}

/// How close the best of `names` comes to `wanted`. Only the order of the results means anything.
pub fn best_likeness<'a>(wanted: &[u8], names: impl Iterator<Item = &'a [u8]>) -> u32 {
    let wanted = String::from_utf8_lossy(wanted);
    let score = |name: &str| if mangles(&wanted, name) { u32::MAX } else { likeness(&wanted, name) };
    names.map(|name| score(&String::from_utf8_lossy(name))).max().unwrap_or(0)
}

/// Pairs of letters rank in linear time, which counts with thousands of names of 500 letters.
fn likeness(wanted: &str, name: &str) -> u32 {
    (strsim::sorensen_dice(wanted, name) * 1e6) as u32
}

/// Whether `symbol` looks like the C++ name of `plain`, which may be written as `space::kernel<T>(int)`.
fn mangles(plain: &str, symbol: &str) -> bool {
    let qualified = plain.split(['<', '(']).next().unwrap_or_default();
    let last = qualified.rsplit([':', ' ']).next().unwrap_or_default();
    symbol.starts_with("_Z") && !last.is_empty() && symbol.contains(&format!("{}{last}", last.len()))
}

impl Display for Miss {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kind = self.wanted;
        write!(f, "no {kind} {} in {}", self.name, self.origin)?;
        let MissCause::Absent { near, elsewhere, ambiguous, is_rotated } = &self.cause else {
            return f.write_str(
                "; that address now holds different code, which has it and was never loaded; \
                 a cache keyed by address probably skipped the load, so key it by content",
            );
        };
        match elsewhere.as_slice() {
            [] => {}
            all if *is_rotated => write!(f, "; it is in {}, so add that to the rotation", list(all))?,
            [only] if self.wanted == SymbolKind::Kernel && ambiguous.is_empty() => {
                write!(f, "; {only} has it, so ask that module or set HIPSHIM_FALLBACK=on")?;
            }
            several => write!(f, "; it is in {}, so ask the one that you mean", list(several))?,
        }
        if !ambiguous.is_empty() {
            write!(
                f,
                "; it may be in {}, whose entries disagree on whether it is a kernel",
                list(ambiguous)
            )?;
        }
        let Some(Near { mangled, nearest }) = near else {
            return f.write_str("; its other names cannot be read any more, or not in this format");
        };
        if let Some(mangled) = mangled {
            write!(f, "; it has the C++ name {mangled}, so ask for that or declare it extern \"C\"")?;
        }
        match nearest.is_empty() {
            false => write!(f, "; nearest: {}", list(nearest)),
            true if mangled.is_none() => write!(f, "; it has no {kind}s"),
            true => Ok(()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn near(wanted: &str, names: &[&str]) -> Near {
        near_names(wanted.as_bytes(), names.iter().map(|name| name.as_bytes()))
    }

    #[test]
    fn a_typo_ranks_first() {
        let near = near("gemm_f61", &["softmax", "gemm_f16", "reduce", "gemv", "copy"]);
        assert_eq!(near.nearest.len(), NEAREST_NAMES);
        assert_eq!(near.nearest[0], Name(b"gemm_f16".to_vec()));
    }

    #[test]
    fn a_mangled_name_is_found_however_it_was_spelt() {
        let symbol = "_ZN4blas5scaleIfEEvPT_";
        for wanted in ["scale", "blas::scale", "void blas::scale<float>(float*)"] {
            assert_eq!(near(wanted, &["other", symbol]).mangled, Some(Name(symbol.into())), "{wanted}");
        }
        assert_eq!(near("scal", &[symbol]).mangled, None);
    }
}
