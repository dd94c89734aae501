//! Why a kernel must be loaded with its whole module.

use std::fmt;

use crate::damage::Flaw;
use crate::eager::Eager;

/// Displays as a clause about the code object (the first four) or the kernel.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Unsliceable {
    NoCodeObject,
    UnknownProcessor,
    NeedsEagerLoad(Eager),
    OutOfMemory,
    NoSuchKernel,
    IrregularEntry,
    SharedEntry,
    Relocation,
    OutsideAddress,
    OutsideBranch,
    IndirectJump,
    RunsOffEnd,
    UnknownInstruction,
}

impl Unsliceable {
    /// Stable from release to release.
    pub fn id(self) -> &'static str {
        self.id_and_clause().0
    }

    fn id_and_clause(self) -> (&'static str, &'static str) {
        match self {
            Self::NoCodeObject => {
                ("no-code-object", "the runtime's choice of code for the device is not certain")
            }
            Self::UnknownProcessor => ("unknown-processor", "its processor's instruction set is not known"),
            Self::NeedsEagerLoad(_) => ("not-deferrable", "it cannot be loaded lazily"),
            Self::OutOfMemory => ("out-of-memory", "there is not enough memory"),
            Self::NoSuchKernel => ("no-such-kernel", "no single kernel has that name"),
            Self::IrregularEntry => ("irregular-entry", "its entry is misaligned or apart from its symbol"),
            Self::SharedEntry => ("shared-entry", "it shares code with another symbol"),
            Self::Relocation => ("relocation", "a relocation changes it"),
            Self::OutsideAddress => ("outside-address", "it computes an address in its module"),
            Self::OutsideBranch => ("outside-branch", "it branches outside its own instructions"),
            Self::IndirectJump => ("indirect-jump", "it jumps or calls through a pointer"),
            Self::RunsOffEnd => ("runs-off-end", "it can run past its end"),
            Self::UnknownInstruction => {
                ("unknown-instruction", "it has an instruction that is not known to be safe")
            }
        }
    }
}

impl fmt::Display for Unsliceable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NeedsEagerLoad(why) => why.fmt(f),
            _ => f.write_str(self.id_and_clause().1),
        }
    }
}

impl std::error::Error for Unsliceable {}

impl From<Flaw> for Unsliceable {
    fn from(flaw: Flaw) -> Self {
        if flaw == Flaw::TooLarge { Self::OutOfMemory } else { Self::NeedsEagerLoad(flaw.into()) }
    }
}
