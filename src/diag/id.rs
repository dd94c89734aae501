//! Each message's stable id, and its usual level.

use std::fmt;

use log::Level;

use crate::hip::SymbolKind;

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
    GpusHidden Warn "gpus-hidden",
    Inactive Warn "inactive",
    InternalError Warn "internal-error",
    InvalidImage Warn "invalid-image",
    KernelNotFound Info "kernel-not-found",
    LaunchLimit Warn "launch-limit",
    LazyLoadFailed Warn "lazy-load-failed",
    LoadFailed Info "load-failed",
    NameClash Warn "name-clash",
    NoAtomics Warn "no-atomics",
    NoRuntime Warn "no-runtime",
    NotAKernel Warn "not-a-kernel",
    NullKernel Warn "null-kernel",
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

impl Id {
    pub fn of_missing(kind: SymbolKind) -> Self {
        if kind == SymbolKind::Kernel { Self::KernelNotFound } else { Self::VariableNotFound }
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
