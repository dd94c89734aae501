//! What the probe process has learnt so far. It prints all of it again after each step.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

/// Starts each line of findings, since the runtime may print too.
pub const MARK: &str = "findings ";
/// The last [`Findings::doing`].
pub const DONE: &str = "done";

/// What the probe does after it has listed the devices.
#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Task {
    Devices,
    Share,
    Slice,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Findings {
    /// What the probe is about to do, for the message if it crashes or hangs.
    pub doing: String,
    pub shim_version: Option<String>,
    pub runtime: Option<Runtime>,
    /// The copies of comgr, HIP's compiler library, that the process has.
    pub compilers: Vec<PathBuf>,
    pub devices: Vec<Device>,
    pub trial: Option<Trial>,
    /// Of a kernel that was not sliced.
    pub is_plain_result_wrong: bool,
    pub slicing: Option<Slicing>,
    pub problem: Option<Problem>,
}

#[derive(Serialize, Deserialize)]
pub struct Runtime {
    pub path: String,
    pub version: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub struct Device {
    pub index: i32,
    pub name: String,
    pub target: String,
    pub memory_bytes: u64,
    /// `None` if the runtime does not say.
    pub host_atomics: Option<bool>,
}

/// The shim's counters after one module was loaded twice.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Trial {
    pub loads: u64,
    pub real_loads: u64,
    /// Whether a program that uses `dlopen` and `dlsym` reaches the shim too.
    pub through_dlsym: bool,
}

/// What happened when a few kernels of a large module were run as slices, and then as a working set.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Slicing {
    pub kernels: u64,
    pub kernels_run: u64,
    pub right_results: u64,
    pub module_bytes: u64,
    /// What the slices put on the device.
    pub loaded_bytes: u64,
    /// The load call, which takes the reserve.
    pub reserve: LoadCost,
    /// The last of them, since the first also reads the module.
    pub slice: LoadCost,
    pub working_set: WorkingSet,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct WorkingSet {
    pub right_results: u64,
    pub real_loads: u64,
    pub cost: LoadCost,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct LoadCost {
    pub ns: u64,
    /// How much less memory `hipMemGetInfo` reported as free afterwards.
    pub reported_bytes: u64,
}

#[derive(Serialize, Deserialize)]
pub struct Problem {
    pub id: ProblemId,
    pub text: String,
    pub remedy: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum ProblemId {
    NoLibrary,
    NoRuntime,
    NoGpu,
    RuntimeFailed,
    RuntimeCrashed,
    RuntimeHung,
    UnknownTarget,
    NotActive,
    BadTempDir,
    GfxOverride,
    MixedGpus,
    NoBlasFiles,
    SecondRuntime,
    WrongResult,
    SlicingFailed,
    NotSliced,
    NoAtomics,
    MixedInstalls,
    BadPreload,
    BadCache,
}

impl ProblemId {
    pub fn because(self, text: impl Into<String>) -> Problem {
        Problem { id: self, text: text.into(), remedy: None }
    }

    pub fn name(self) -> String {
        serde_json::to_value(self).ok().and_then(|name| name.as_str().map(String::from)).unwrap_or_default()
    }
}

impl Problem {
    pub fn with_remedy(self, remedy: impl Into<String>) -> Self {
        Self { remedy: Some(remedy.into()), ..self }
    }
}
