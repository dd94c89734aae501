//! The report's data. Field names are the JSON format, which every later release must read:
//! add fields with a default, and never rename one or change its meaning.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// One process's report, or the sum of several. Sizes are image bytes and times are nanoseconds.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Report {
    pub processes: Vec<Process>,

    /// Load calls that succeeded.
    pub loads: u64,
    /// Times that the runtime put a module on a device.
    pub real_loads: u64,
    /// Loads answered with a module that was live or kept.
    pub shared_loads: u64,
    pub failed_loads: u64,
    pub unloads: u64,
    pub real_unloads: u64,
    pub live_handles: u64,
    pub live_modules: u64,
    pub live_bytes: u64,
    pub kept_modules: u64,
    pub kept_bytes: u64,
    pub evictions: u64,
    pub pinned_modules: u64,
    pub fallbacks: u64,
    pub sticky_errors: u64,

    pub real_load_bytes: u64,
    pub real_load_ns: u64,
    pub bytes_saved: u64,
    /// An estimate: each shared load counts as the fastest real load of its code, less its own time.
    pub time_saved_ns: u64,

    /// Real loads that made a module in which no lookup found a symbol.
    pub unused: Cost,
    /// The part of `unused` that `HIPSHIM_LAZY` would have kept off the device.
    pub lazy_would_save: Cost,
    /// What `HIPSHIM_LAZY` did keep off the device.
    pub never_on_device: Cost,
    /// Real loads of just-unloaded code that `HIPSHIM_KEEP` would have spared.
    pub reloads: Cost,
    /// The least `HIPSHIM_KEEP` that spares all of `reloads`.
    pub keep_needed_bytes: u64,
    /// Other real loads of code that the device had had before, by [`reason`].
    pub unshared: BTreeMap<String, Cost>,

    pub modules: Vec<Module>,
    pub callers: Vec<Caller>,
    pub missing_kernels: Vec<MissingKernel>,
    pub load_errors: Vec<ErrorCount>,
    pub unread_errors: Vec<ErrorCount>,
    /// Events that count in the totals but are in no row, because a table was full.
    pub dropped_events: u64,
}

/// The keys of [`Report::unshared`]. Readers must expect others.
pub mod reason {
    pub const SHARING_OFF: &str = "sharing-off";
    pub const PRIVATE: &str = "private";
    pub const HAS_STATE: &str = "has-state";
    pub const ATTRIBUTES_CHANGED: &str = "attributes-changed";
    pub const UNKNOWN_FORMAT: &str = "unknown-format";
    pub const PAST_LIMIT: &str = "past-limit";
    pub const LONG_UNLOADED: &str = "long-unloaded";
    pub const RACED: &str = "raced";
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Process {
    pub program: String,
    pub host: String,
    pub pid: u32,
    pub rank: Option<u32>,
    /// Unix time of the first module call. With `host` and `pid` it identifies the process.
    pub started_ms: u64,
    /// The path of the HIP runtime.
    pub runtime: String,
    pub hipshim_version: String,
}

/// A number of loads, with their size and the time that the runtime took over them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Cost {
    pub loads: u64,
    pub bytes: u64,
    pub ns: u64,
}

/// One content, on all devices.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Module {
    /// The content key's 32 hex digits; empty for images of unknown format, which share one row.
    pub key: String,
    pub bytes: u64,
    /// The first path that it was loaded from.
    pub path: Option<String>,
    /// The first symbol that was found in it.
    pub kernel: Option<String>,
    /// The first file whose code loaded it.
    pub caller: String,
    pub loads: u64,
    pub real_loads: u64,
    pub real_load_ns: u64,
    /// Whether any lookup found a symbol in it.
    pub used: bool,
    /// Why a repeat was not shared: a [`reason`].
    pub unshared: Option<String>,
}

/// The program or library that made load calls.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Caller {
    pub path: String,
    pub loads: u64,
    pub real_loads: u64,
    pub real_load_bytes: u64,
    pub real_load_ns: u64,
}

/// A name that a process asked for and never found in any module.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct MissingKernel {
    pub name: String,
    pub lookups: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct ErrorCount {
    pub code: i32,
    /// Such as `hipErrorFileNotFound`.
    pub name: String,
    /// The HIP function that gave the error, if the shim saw it.
    pub call: Option<String>,
    pub count: u64,
}
