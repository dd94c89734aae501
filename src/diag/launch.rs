//! Why the runtime refused a launch.

use std::path::Path;
use std::sync::Arc;

use super::id::Id;
use super::text::path_text;
use crate::hip::Device;

#[derive(Clone, Copy, Hash)]
pub enum LaunchLimit {
    DeviceThreads,
    KernelThreads,
    DeviceSharedBytes,
    KernelSharedBytes,
    GridThreads,
}

pub enum LaunchCause {
    PastLimit { limit: LaunchLimit, value: u64, most: u64 },
    NullKernel { caller: Option<Arc<Path>> },
    NoAtomics { device: Device },
}

impl LaunchCause {
    /// What two causes have in common if they differ only in their numbers.
    pub fn kind(&self) -> (Option<LaunchLimit>, Option<&Path>) {
        match self {
            Self::PastLimit { limit, .. } => (Some(*limit), None),
            Self::NullKernel { caller } => (None, caller.as_deref()),
            Self::NoAtomics { .. } => (None, None),
        }
    }

    pub(super) fn id(&self) -> Id {
        match self {
            Self::PastLimit { .. } => Id::LaunchLimit,
            Self::NullKernel { .. } => Id::NullKernel,
            Self::NoAtomics { .. } => Id::NoAtomics,
        }
    }

    /// The cause, and what to do about it.
    pub(super) fn clauses(&self) -> (String, &'static str) {
        match self {
            Self::PastLimit { limit, value, most } => {
                const THREADS: &str = "threads in a block";
                const BYTES: &str = "bytes of dynamic shared memory";
                let (what, whose, remedy) = match limit {
                    LaunchLimit::DeviceThreads => (THREADS, "the device's", "use smaller blocks"),
                    LaunchLimit::KernelThreads => {
                        (THREADS, "the kernel's", "use smaller blocks, or raise its __launch_bounds__")
                    }
                    LaunchLimit::DeviceSharedBytes => {
                        (BYTES, "the device's", "ask for less, as with smaller tiles")
                    }
                    LaunchLimit::KernelSharedBytes => {
                        (BYTES, "the kernel's", "ask for less, or raise it with hipFuncSetAttribute")
                    }
                    LaunchLimit::GridThreads => (
                        "threads along one side of a grid",
                        "HIP's",
                        "use fewer blocks, and loop in the kernel",
                    ),
                };
                (format!("{value} {what} are more than {whose} limit of {most}"), remedy)
            }
            Self::NullKernel { caller } => (
                format!(
                    "{} passed a null kernel",
                    caller.as_deref().map_or("the program".into(), |it| path_text(it).to_string())
                ),
                "a later call may be blamed for that error; the caller probably found no code for this GPU, so run \
                 `hipshim check` on its package",
            ),
            Self::NoAtomics { device } => (
                format!(
                    "device {device} has no PCIe atomics, which assert, printf and malloc need in a kernel"
                ),
                "compile it with -DNDEBUG and -mprintf-kind=buffered, or enable PCIe atomics for this machine or VM",
            ),
        }
    }
}
