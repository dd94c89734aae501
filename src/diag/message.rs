//! Every message: its stable id, its level and its wording.

use std::path::PathBuf;
use std::{fmt, io};

use hipshim_image::{Escaped, Unreadable};
use hipshim_settings::BadSetting;
use log::Level;

use super::compiled_in::{CallResult, Cause, Unusable};
use super::explanation::how_to_rebuild;
use super::origin::text;
use super::{Miss, MissCause, Name};
use crate::failure::LoadCause;
use crate::hip::{Device, Error, Handle};
use crate::module::{Origin, Wanted};

macro_rules! ids {
    ($($variant:ident $level:ident $id:literal,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Id { $($variant,)* }

        impl Id {
            pub const ALL: &[Id] = &[$(Id::$variant,)*];
            pub const COUNT: usize = Id::ALL.len();

            pub fn level(self) -> Level {
                match self { $(Id::$variant => Level::$level,)* }
            }

            /// What `HIPSHIM_LOG` filters on.
            pub fn target(self) -> &'static str {
                match self { $(Id::$variant => concat!("hipshim::", $id),)* }
            }
        }

        impl fmt::Display for Id {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str(match self { $(Id::$variant => $id,)* })
            }
        }
    };
}

// What a correct program can cause is never a warning.
ids! {
    Active Info "active",
    AttributeConflict Warn "attribute-conflict",
    BadHandle Info "bad-handle",
    BadSetting Warn "bad-setting",
    BadTempDir Warn "bad-temp-dir",
    CacheProblem Warn "cache-problem",
    CallFailed Info "call-failed",
    CodeTooNew Info "code-too-new",
    DoubleUnload Warn "double-unload",
    Inactive Warn "inactive",
    InternalError Warn "internal-error",
    InvalidImage Warn "invalid-image",
    KernelNotFound Info "kernel-not-found",
    LazyLoadFailed Warn "lazy-load-failed",
    LoadFailed Info "load-failed",
    NameClash Warn "name-clash",
    NoRuntime Warn "no-runtime",
    NotAKernel Warn "not-a-kernel",
    OutOfModules Warn "out-of-modules",
    PastLimit Info "past-limit",
    StaleBuffer Info "stale-buffer",
    StickyError Warn "sticky-error",
    TruncatedImage Warn "truncated-image",
    TwoRuntimes Warn "two-runtimes",
    UnloadInCapture Info "unload-in-capture",
    VariableNotFound Info "variable-not-found",
    WriteFailed Warn "write-failed",
    WrongArch Info "wrong-arch",
    WrongDevice Warn "wrong-device",
}

pub enum Message {
    Active { runtime: PathBuf },
    AttributeConflict { kernel: Name, attribute: String, old: i32, new: i32, handles: u64 },
    BadHandle { call: &'static str, handle: Handle },
    BadSetting { mistake: &'static BadSetting },
    BadTempDir { variable: &'static str, path: PathBuf },
    CacheProblem { problem: String },
    CallFailed { call: &'static str, code: Error },
    DoubleUnload { handle: Handle },
    Inactive { runtime: PathBuf },
    InternalError { what: String },
    LazyLoadFailed { origin: Origin, code: Error },
    LoadFailed { origin: Origin, cause: LoadCause },
    Missed(Miss),
    NameClash { library: PathBuf, variable: Name },
    NoRuntime { why: String },
    NotAKernel { name: Name, origin: Origin },
    PastLimit { origin: Origin, why: String },
    Rejected { call: &'static str, why: &'static str },
    StickyError { code: Error, left_by: Option<String>, kernel: Name, refused: bool },
    TwoRuntimes { used: PathBuf, other: PathBuf },
    UnknownLogId { id: &'static str },
    UnloadInCapture { origin: Origin },
    Unusable(Box<Unusable>),
    WriteFailed { what: &'static str, path: PathBuf, error: io::Error },
    WrongDevice { name: Name, origin: Origin, current: Device, home: Device },
}

impl Message {
    pub fn id(&self) -> Id {
        match self {
            Self::Active { .. } => Id::Active,
            Self::AttributeConflict { .. } => Id::AttributeConflict,
            Self::BadHandle { .. } => Id::BadHandle,
            Self::BadSetting { .. } | Self::UnknownLogId { .. } => Id::BadSetting,
            Self::BadTempDir { .. } => Id::BadTempDir,
            Self::CacheProblem { .. } => Id::CacheProblem,
            Self::CallFailed { .. } | Self::Rejected { .. } => Id::CallFailed,
            Self::DoubleUnload { .. } => Id::DoubleUnload,
            Self::Inactive { .. } => Id::Inactive,
            Self::InternalError { .. } => Id::InternalError,
            Self::LazyLoadFailed { .. } => Id::LazyLoadFailed,
            Self::LoadFailed { cause, .. } => cause.id(),
            Self::Missed(Miss { cause: MissCause::StaleBuffer, .. }) => Id::StaleBuffer,
            Self::Missed(Miss { wanted: Wanted::Kernel, .. }) => Id::KernelNotFound,
            Self::Missed(_) => Id::VariableNotFound,
            Self::NameClash { .. } => Id::NameClash,
            Self::NoRuntime { .. } => Id::NoRuntime,
            Self::NotAKernel { .. } => Id::NotAKernel,
            Self::PastLimit { .. } => Id::PastLimit,
            Self::StickyError { .. } => Id::StickyError,
            Self::TwoRuntimes { .. } => Id::TwoRuntimes,
            Self::UnloadInCapture { .. } => Id::UnloadInCapture,
            Self::Unusable(unusable) => match unusable.cause {
                Cause::WrongArch { .. } | Cause::OtherDevice { .. } | Cause::KpackLacksCode { .. } => {
                    Id::WrongArch
                }
                Cause::Missing { .. } if unusable.is_kernel => Id::KernelNotFound,
                Cause::Missing { .. } => Id::VariableNotFound,
                Cause::Truncated { .. } => Id::TruncatedImage,
                Cause::Invalid(Unreadable::Damaged(damage)) if damage.is_truncation() => Id::TruncatedImage,
                Cause::Invalid(_) | Cause::UnknownWrapper(_) => Id::InvalidImage,
                Cause::TooNew { .. } | Cause::UnknownCompression(_) | Cause::KpackUnsupported(_) => {
                    Id::CodeTooNew
                }
                Cause::NotLoaded { .. } => Id::LoadFailed,
            },
            Self::WriteFailed { .. } => Id::WriteFailed,
            Self::WrongDevice { .. } => Id::WrongDevice,
        }
    }

    pub fn level(&self) -> Level {
        match self {
            Self::LoadFailed { cause: LoadCause::WrongArch { refused: true, .. }, .. } => Level::Warn,
            Self::Unusable(unusable) if unusable.result == CallResult::Answer => Level::Info,
            Self::Unusable(_) => Level::Warn,
            _ => self.id().level(),
        }
    }
}

impl LoadCause {
    fn id(&self) -> Id {
        match self {
            Self::Truncated { .. } => Id::TruncatedImage,
            Self::Damaged { damage, .. } if damage.is_truncation() => Id::TruncatedImage,
            Self::Damaged { .. } | Self::Misleading { .. } | Self::BadCompressedHeader(_) => Id::InvalidImage,
            Self::WrongArch { .. } | Self::Mislabelled { .. } => Id::WrongArch,
            Self::TooNew { .. } => Id::CodeTooNew,
            Self::DeviceFull { .. } => Id::OutOfModules,
            Self::File { .. } | Self::Opaque { .. } | Self::Other { .. } => Id::LoadFailed,
        }
    }
}

impl fmt::Display for Message {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Active { runtime } => {
                write!(f, "hipshim {} is in front of {}", env!("CARGO_PKG_VERSION"), text(runtime))
            }
            Self::AttributeConflict { kernel, attribute, old, new, handles } => write!(
                f,
                "{attribute} of {kernel} changed from {old} to {new}, but {handles} handles share that kernel \
                 and all get the new value; set HIPSHIM_SHARE=off if they need their own"
            ),
            Self::BadHandle { call, handle } => {
                write!(f, "{call} was given {:#x}, which is not a loaded module; was it unloaded?", handle.0)
            }
            Self::BadSetting { mistake } => mistake.fmt(f),
            Self::BadTempDir { variable, path } => write!(
                f,
                "{variable} names {}, which is no directory; HIP may crash or fail to load code, since it \
                 compiles and decompresses there; create it, or unset {variable}",
                text(path)
            ),
            Self::CacheProblem { problem } => f.write_str(problem),
            Self::CallFailed { call, code } => write!(f, "{call} failed with {code}"),
            Self::DoubleUnload { handle } => write!(
                f,
                "module {:#x} was already unloaded, or never loaded; unload each handle exactly once",
                handle.0
            ),
            Self::Inactive { runtime } => write!(
                f,
                "hipshim does nothing in this process, since {} was loaded before it; \
                 preload hipshim, or link it before libamdhip64",
                text(runtime)
            ),
            Self::NameClash { library, variable } => write!(
                f,
                "{} has global variables with the names of HIP functions, such as {variable}, which hipshim's \
                 functions displace; hipshim has given them back, but any other library that uses them will crash, \
                 so build it with -fvisibility=hidden",
                text(library)
            ),
            Self::InternalError { what } => {
                write!(f, "{}; this is a bug in hipshim, so please report it", Escaped(what.as_bytes()))
            }
            Self::LazyLoadFailed { origin, code } => write!(
                f,
                "the deferred load of {origin} failed with {code}, so this lookup fails; \
                 set HIPSHIM_LAZY=off to get that error from the load call"
            ),
            Self::LoadFailed {
                origin,
                cause: cause @ (LoadCause::Truncated { .. } | LoadCause::Damaged { .. }),
            } => {
                write!(f, "{origin} {cause}; {}", how_to_rebuild(origin))
            }
            Self::LoadFailed { origin, cause } => write!(f, "{origin} {cause}"),
            Self::Missed(miss) => miss.fmt(f),
            Self::Rejected { call, why } => write!(f, "{call} failed, as {why}"),
            Self::NoRuntime { why } => write!(
                f,
                "a HIP function was called, but this process has no HIP runtime and {}; \
                 install ROCm, or set HIPSHIM_RUNTIME to the path of libamdhip64.so",
                Escaped(why.as_bytes())
            ),
            Self::NotAKernel { name, origin } => write!(
                f,
                "{name} in {origin} is a device function, which cannot be launched; declare it __global__"
            ),
            Self::PastLimit { origin, why } => write!(f, "{origin} is neither examined nor shared, as {why}"),
            Self::StickyError { code, left_by, kernel, refused } => write!(
                f,
                "{code} from {} was already pending before the lookup or first launch of {kernel}{}; \
                 call hipGetLastError after handling a failure",
                left_by.as_deref().unwrap_or("an earlier HIP call"),
                if *refused { ", which returns it" } else { "" }
            ),
            Self::TwoRuntimes { used, other } => write!(
                f,
                "this process has two HIP runtimes, {} and {}; hipshim serves only the first, and neither knows \
                 the other's memory, streams or kernels, so make everything use one",
                text(used),
                text(other)
            ),
            Self::UnknownLogId { id } => {
                let nearest = Id::ALL.iter().min_by_key(|known| strsim::osa_distance(id, &known.to_string()));
                write!(f, "HIPSHIM_LOG names \"{id}\", which is no message id")?;
                nearest.map_or(Ok(()), |nearest| write!(f, "; the nearest is {nearest}"))
            }
            Self::UnloadInCapture { origin } => write!(
                f,
                "{origin} was unloaded during a stream capture; it stays on the device for as long as the graph"
            ),
            Self::Unusable(unusable) => unusable.fmt(f),
            Self::WriteFailed { what, path, error } => {
                write!(f, "cannot write {what} to {}: {error}", text(path))
            }
            Self::WrongDevice { name, origin, current, home } => write!(
                f,
                "{name} looked up with device {current} current, but {origin} was loaded on device {home}; \
                 load it once per device"
            ),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Id;

    #[test]
    fn the_manual_explains_every_id() {
        let manual = include_str!("../../docs/messages.md");
        for id in Id::ALL {
            let row = format!("| `{id}` | {}", id.level().as_str().to_lowercase());
            assert!(manual.contains(&row), "docs/messages.md lacks the row {row}");
        }
    }
}
