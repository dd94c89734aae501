//! The messages that explain a failed call. They are kept, and worded only if someone reads them.

use std::fmt;
use std::path::PathBuf;

use hipshim_image::Escaped;
use log::Level;

use super::cause::Cause;
use super::id::Id;
use super::launch::LaunchCause;
use super::miss::{Miss, MissCause};
use super::origin::Origin;
use super::text::{Name, path_text};
use crate::hip::{Error, Handle, SymbolKind};

/// What becomes of a call that names a compiled-in symbol which cannot be used.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum CallResult {
    /// It fails, but it is the call by which a correct program asks whether a kernel can run.
    Answer,
    Error,
    Abort,
}

pub enum Message {
    BadHandle {
        call: &'static str,
        handle: Handle,
    },
    CallFailed {
        call: &'static str,
        code: Error,
    },
    DoubleUnload {
        handle: Handle,
    },
    GpusHidden {
        cause: String,
        remedy: String,
    },
    LaunchFailed {
        kernel: Option<Name>,
        code: Error,
        cause: LaunchCause,
    },
    LazyLoadFailed {
        origin: Origin,
        code: Error,
    },
    LoadFailed {
        origin: Origin,
        cause: Cause,
    },
    Missed(Miss),
    NoRuntime {
        why: String,
    },
    NotAKernel {
        name: Name,
        origin: Origin,
    },
    Rejected {
        call: &'static str,
        why: &'static str,
    },
    StickyError {
        code: Error,
        left_by: Option<String>,
        kernel: Name,
        refused: bool,
    },
    /// A compiled-in kernel or variable.
    Unusable {
        kind: SymbolKind,
        name: Name,
        library: Option<PathBuf>,
        cause: Cause,
        result: CallResult,
    },
}

impl Message {
    pub fn id(&self) -> Id {
        match self {
            Self::BadHandle { .. } => Id::BadHandle,
            Self::CallFailed { .. } | Self::Rejected { .. } => Id::CallFailed,
            Self::DoubleUnload { .. } => Id::DoubleUnload,
            Self::GpusHidden { .. } => Id::GpusHidden,
            Self::LaunchFailed { cause, .. } => cause.id(),
            Self::LazyLoadFailed { .. } => Id::LazyLoadFailed,
            // Programs try to load all sorts of files, but a compiler embeds only code.
            Self::Unusable { cause: Cause::Unreadable { .. }, .. } => Id::InvalidImage,
            Self::LoadFailed { cause, .. } | Self::Unusable { cause, .. } => cause.id(),
            Self::Missed(Miss { cause: MissCause::StaleBuffer, .. }) => Id::StaleBuffer,
            Self::Missed(miss) => Id::of_missing(miss.wanted),
            Self::NoRuntime { .. } => Id::NoRuntime,
            Self::NotAKernel { .. } => Id::NotAKernel,
            Self::StickyError { .. } => Id::StickyError,
        }
    }

    pub fn level(&self) -> Level {
        match self {
            Self::LoadFailed { cause: Cause::WrongArch { would_abort: true, .. }, .. } => Level::Warn,
            Self::Unusable { result: CallResult::Answer, .. } => Level::Info,
            Self::Unusable { .. } => Level::Warn,
            _ => self.id().level(),
        }
    }

    /// Whether a report opens with it. Sticky errors have a list of their own there.
    pub(super) fn is_problem(&self) -> bool {
        matches!(self, Self::Unusable { .. }) || self.level() == Level::Warn && self.id() != Id::StickyError
    }
}

impl Cause {
    fn id(&self) -> Id {
        match self {
            Self::Truncated { .. } => Id::TruncatedImage,
            Self::Damaged { damage, .. } if damage.is_truncation() => Id::TruncatedImage,
            Self::Damaged { .. }
            | Self::MistakenForElf { .. }
            | Self::BadCompressedHeader(_)
            | Self::UnknownWrapper { .. } => Id::InvalidImage,
            Self::WrongArch { .. } | Self::OtherDevice { .. } | Self::Mislabelled { .. } => Id::WrongArch,
            Self::KpackLacksCode { .. } | Self::KpackOfOtherDevice { .. } => Id::WrongArch,
            Self::TooNew { .. } | Self::UnknownCompression { .. } | Self::KpackUnsupported { .. } => {
                Id::CodeTooNew
            }
            Self::LacksSymbol { kind, .. } => Id::of_missing(*kind),
            Self::DeviceFull { .. } => Id::OutOfModules,
            Self::Unreadable { .. } | Self::Other { .. } => Id::LoadFailed,
        }
    }
}

impl fmt::Display for Message {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::BadHandle { call, handle } => {
                write!(f, "{call} was given {:#x}, which is not a loaded module; was it unloaded?", handle.0)
            }
            Self::CallFailed { call, code } => write!(f, "{call} failed with {code}"),
            Self::DoubleUnload { handle } => write!(
                f,
                "module {:#x} was already unloaded, or never loaded; unload each handle exactly once",
                handle.0
            ),
            Self::GpusHidden { cause, remedy } => write!(f, "{cause}; {remedy}"),
            Self::LaunchFailed { kernel, code, cause } => {
                let ((cause, remedy), of_kernel) =
                    (cause.clauses(), kernel.as_ref().map(|name| format!(" of {name}")));
                write!(
                    f,
                    "{cause}, so the launch{} failed with {code}; {remedy}",
                    of_kernel.unwrap_or_default()
                )
            }
            Self::LazyLoadFailed { origin, code } => write!(
                f,
                "the lazy load of {origin} failed with {code}, so this lookup fails; \
                 set HIPSHIM_LAZY=off to get that error from the load call"
            ),
            Self::LoadFailed { origin, cause } if cause.is_damage() => {
                write!(f, "{origin} {cause}; {}", origin.how_to_rebuild())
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
            Self::StickyError { code, left_by, kernel, refused } => write!(
                f,
                "{code} from {} was already pending before the lookup or first launch of {kernel}{}; \
                 call hipGetLastError after handling a failure",
                left_by.as_deref().unwrap_or("an earlier HIP call"),
                if *refused { ", which returns it" } else { "" }
            ),
            Self::Unusable { kind, name, library, cause, result } => {
                let library =
                    library.as_deref().map_or("a fat binary".into(), |it| path_text(it).to_string());
                let text = cause.to_string();
                let (cause, remedy) = text.split_once("; ").unwrap_or((&text, "reinstall or rebuild it"));
                let aborting = match result {
                    CallResult::Abort => {
                        ", and hipshim is aborting where HIP would crash (HIPSHIM_BAD_LAUNCH=error returns an error)"
                    }
                    _ => "",
                };
                write!(f, "{library} {cause}, so {kind} {name} cannot be used{aborting}; {remedy}")
            }
        }
    }
}
