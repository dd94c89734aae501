//! The causes of failed loads and lookups, in words.

use std::fmt::{self, Display};

use hipshim_image::Escaped;
use hipshim_settings::Bytes;

use super::compiled_in::TargetOverride;
use crate::failure::LoadCause;
use crate::module::{Origin, Source, Wanted};

const NEAREST_NAMES: usize = 3;
const LISTED_ITEMS: usize = 8;

/// A symbol's name. It displays in quotes, on one line, whatever its bytes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Name(pub Vec<u8>);

impl Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "\"{}\"", Escaped(&self.0))
    }
}

/// It completes a sentence that starts with the image.
impl Display for LoadCause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Truncated { needs, has: Some(has) } if *needs < u64::MAX => {
                write!(f, "is truncated: its headers claim {needs} bytes, but there are {has}")
            }
            Self::Truncated { .. } => f.write_str("is truncated: its headers point past its end"),
            Self::Damaged { damage, is_size_known: false } if damage.is_truncation() => {
                f.write_str("is truncated: its headers point past its end")
            }
            Self::Damaged { damage, .. } => write!(f, "is damaged: {damage}"),
            Self::BadCompressedHeader(fault) => write!(f, "is a compressed bundle whose header {fault}"),
            Self::Mislabelled { label, code } => write!(
                f,
                "has a bundle entry whose label and code differ: it is labelled {label}, but its code is for {code}; \
                 compile it with --offload-arch={}",
                label.processor()
            ),
            Self::Misleading { is_compressed: true, runtime } => write!(
                f,
                "is a compressed bundle, which HIP {runtime} cannot read; build it without --offload-compress"
            ),
            Self::Misleading { runtime, .. } => {
                write!(f, "is no code object, and would crash HIP {runtime}; pass an ELF file or a bundle")
            }
            Self::WrongArch { targets, device, target, .. } if targets.is_empty() => {
                write!(f, "has no device code, and device {device} is {target}; compile with --offload-arch")
            }
            Self::WrongArch { targets, device, target, .. } => write!(
                f,
                "has code for {}, but device {device} is {target}; compile it with --offload-arch={}{TargetOverride}",
                List(targets),
                target.processor()
            ),
            Self::TooNew { version, newest, runtime } => write!(
                f,
                "has code object version {version}, but HIP {runtime} loads up to version {newest}; \
                 compile it with -mcode-object-version={newest}, or update ROCm"
            ),
            Self::DeviceFull { code, device, modules, bytes, loaders } => {
                write!(
                    f,
                    "failed to load with {code}, but its target matches, so device {device} is probably "
                )?;
                write!(f, "full: {modules} modules are live ({})", Bytes(*bytes))?;
                let loaders: Vec<_> =
                    loaders.iter().map(|(name, count)| format!("{count} from {name}")).collect();
                if !loaders.is_empty() {
                    write!(f, ", {}", List(&loaders))?;
                }
                f.write_str("; unload what is no longer used")
            }
            Self::File { code, error } => write!(f, "failed to load with {code}: {error}"),
            Self::Opaque { code, why } => write!(f, "failed to load with {code}: {why}"),
            Self::Other { code, detail: Some(detail) } => write!(f, "failed to load with {code}: {detail}"),
            Self::Other { code, detail: None } => write!(f, "failed to load with {code}"),
        }
    }
}

/// What to do about a truncated or damaged image, by the library that loaded it.
pub(super) fn how_to_rebuild(origin: &Origin) -> &'static str {
    const CACHES: [(&str, &str); 4] = [
        ("hip_utils", "delete Triton's cache, TRITON_CACHE_DIR or ~/.triton/cache"),
        ("/cupy", "delete CuPy's cache, CUPY_CACHE_DIR or ~/.cupy/kernel_cache"),
        ("libMIOpen", "delete MIOpen's cache, MIOPEN_CUSTOM_CACHE_DIR or ~/.cache/miopen"),
        ("libtorch", "delete PyTorch's caches, ~/.cache/torch/kernels and TORCHINDUCTOR_CACHE_DIR"),
    ];
    let library = origin.library();
    let known = CACHES
        .iter()
        .find(|(part, _)| library.as_ref().is_some_and(|it| it.to_string_lossy().contains(part)));
    match (&origin.source, known) {
        (Source::File(_), _) => "if it comes from a cache, delete that file so that it is built again",
        (Source::Memory(_), Some((_, advice))) => advice,
        (Source::Memory(_), None) => "if it comes from a cache, delete that entry so that it is built again",
    }
}

/// A name that a module was asked for and does not have.
pub struct Miss {
    pub wanted: Wanted,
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
        let kind = if self.wanted == Wanted::Kernel { "kernel" } else { "variable" };
        write!(f, "no {kind} {} in {}", self.name, self.origin)?;
        let MissCause::Absent { near, elsewhere, ambiguous, is_rotated } = &self.cause else {
            return f.write_str(
                "; that address now holds different code, which has it and was never loaded; \
                 a cache keyed by address probably skipped the load, so key it by content",
            );
        };
        match elsewhere.as_slice() {
            [] => {}
            all if *is_rotated => write!(f, "; it is in {}, so add that to the rotation", List(all))?,
            [only] if self.wanted == Wanted::Kernel && ambiguous.is_empty() => {
                write!(f, "; {only} has it, so ask that module or set HIPSHIM_FALLBACK=on")?;
            }
            several => write!(f, "; it is in {}, so ask the one that you mean", List(several))?,
        }
        if !ambiguous.is_empty() {
            write!(
                f,
                "; it may be in {}, whose entries disagree on whether it is a kernel",
                List(ambiguous)
            )?;
        }
        let Some(Near { mangled, nearest }) = near else {
            return f.write_str("; its other names cannot be read any more, or not in this format");
        };
        if let Some(mangled) = mangled {
            write!(f, "; it has the C++ name {mangled}, so ask for that or declare it extern \"C\"")?;
        }
        match nearest.is_empty() {
            false => write!(f, "; nearest: {}", List(nearest)),
            true if mangled.is_none() => write!(f, "; it has no {kind}s"),
            true => Ok(()),
        }
    }
}

struct List<'a, T>(&'a [T]);

impl<T: Display> Display for List<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (index, item) in self.0.iter().take(LISTED_ITEMS).enumerate() {
            write!(f, "{}{item}", if index == 0 { "" } else { ", " })?;
        }
        match self.0.len().saturating_sub(LISTED_ITEMS) {
            0 => Ok(()),
            more => write!(f, " and {more} more"),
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
