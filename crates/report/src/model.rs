//! The report's data, and the one list of its counters. Field names are the JSON format, which every later
//! release must read: add fields, and never rename one or change its meaning.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::merge::{Merge, join, mergeable};

mergeable! {
    /// One process's report, or the sum of several. Sizes are image bytes and times are nanoseconds.
    pub struct Report {
        /// Why calls failed, or why a process died before it loaded anything.
        pub problems: Vec<Problem>,
        pub processes: Vec<Process>,

        /// Load calls that succeeded.
        pub loads: u64,
        /// Times that the runtime put a module, or some of its kernels, on a device.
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
        /// Load calls that made no real load, and the shim's own time in them.
        pub shared_or_deferred: Cost,
        /// The total size of all shared loads.
        pub bytes_saved: u64,
        /// The most module code that one process had on its devices at once.
        pub peak_bytes: u64 => greatest,
        /// How much higher that peak would be on the bare runtime, which makes a whole copy for each handle and
        /// holds no reserve. It counts only the bytes that reach a device.
        pub peak_bytes_saved: u64 => greatest,

        /// Real loads that made a module in which no lookup found a symbol.
        pub unused: Cost,
        /// Modules that `HIPSHIM_LAZY` kept off the device.
        pub never_on_device: Cost,
        /// Real loads of just-unloaded code that `HIPSHIM_KEEP` would have spared.
        pub reloads: Cost,
        /// The least `HIPSHIM_KEEP` that spares all of `reloads`.
        pub keep_needed_bytes: u64 => greatest,
        /// Other real loads of code that had been on the device before, by [`reason`].
        pub unshared: BTreeMap<String, Cost>,
        /// Modules that were loaded whole, with 256 KiB or more for each kernel that was found in them.
        pub barely_used: Cost,
        /// The kernels that were found in those.
        pub barely_used_kernels: u64,
        /// The time of registrations and first uses of compiled-in kernels, where `HIPSHIM_LAZY` was not `kernels`.
        pub whole_binaries_ns: u64,

        /// Real loads of one kernel.
        pub slices: Cost,
        /// Real loads of the kernels that earlier runs used, and how many kernels they brought.
        pub working_sets: Cost,
        pub working_set_kernels: u64,
        /// The most that one process held on its devices for kernels that it had not loaded yet.
        pub reserve_bytes: u64 => greatest,
        /// The kernels of the modules that are sliced.
        pub kernels_available: u64,
        /// Sliced modules that had to be loaded whole after all.
        pub loaded_whole: Cost,
        pub cache_hits: u64,
        pub cache_misses: u64,

        pub modules: Vec<Module>,
        pub callers: Vec<Caller>,
        pub libraries: Vec<Library>,
        pub missing_kernels: Vec<MissingKernel>,
        pub load_errors: Vec<ErrorCount>,
        pub unread_errors: Vec<ErrorCount>,
        /// Events that count in the totals but are in no row, because a table was full.
        pub dropped_events: u64,

        // These are 0 in a new report. A stored one keeps the estimates that it was written with.
        pub time_saved_ns: u64,
        pub lazy_would_save: Cost,
        pub defer_would_save: Cost,
    }

    /// A message of the library, or a finding of `hipshim doctor`.
    pub struct Problem {
        pub id: String => first,
        pub text: String => first,
        /// How often it was said.
        pub count: u64,
    }

    /// A number of loads, with their size and the time that they took.
    #[derive(Copy)]
    pub struct Cost {
        pub loads: u64,
        pub bytes: u64,
        pub ns: u64,
        /// Their part of a process's `peak_bytes`.
        pub peak_bytes: u64 => greatest,
    }

    /// All loads of equal bytes, on all devices.
    pub struct Module {
        /// The content key's 32 hex digits; empty for images of unknown format, which share one row.
        pub key: String => first,
        pub bytes: u64 => first,
        /// The first path that it was loaded from.
        pub path: Option<String>,
        /// The first symbol that was found in it.
        pub kernel: Option<String>,
        /// The first file whose code loaded it.
        pub caller: String => first,
        pub loads: u64,
        pub real_loads: u64,
        pub real_load_ns: u64,
        /// Whether any lookup found a symbol in it.
        pub used: bool,
        /// Why a repeat was not shared: a [`reason`].
        pub unshared: Option<String>,
    }

    /// The program or library that made load calls.
    pub struct Caller {
        pub path: String => first,
        pub loads: u64,
        pub real_loads: u64,
        pub real_load_bytes: u64,
        pub real_load_ns: u64,
    }

    /// A program or library with compiled-in kernels. Bytes are those of its fat binaries, decompressed.
    pub struct Library {
        pub path: String => first,
        pub binaries: u64,
        pub bytes: u64,
        pub used_binaries: u64,
        pub used_bytes: u64,
        /// Held back and never used, so that the runtime never saw them.
        pub spared_binaries: u64,
        pub spared_bytes: u64,
        /// The time that the runtime spent in registrations and first uses.
        pub ns: u64,
    }

    /// A name that a process asked for and never found in any module.
    pub struct MissingKernel {
        pub name: String => first,
        pub lookups: u64,
    }

    pub struct ErrorCount {
        pub code: i32 => first,
        /// Such as `hipErrorFileNotFound`.
        pub name: String => first,
        /// The HIP function that gave the error, if the shim saw it.
        pub call: Option<String>,
        pub count: u64,
    }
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
    /// Unix time of its first event.
    pub started_ms: u64,
    /// The path of the HIP runtime.
    pub runtime: String,
    pub hipshim_version: String,
    /// Those of the GPUs that it used or loaded code for, each once.
    pub targets: Vec<String>,
    /// Each `HIPSHIM_*` variable with its value as it was given, or else its default.
    pub settings: BTreeMap<String, String>,
    /// Recording began after the first HIP call, so earlier loads are not counted.
    pub partial: bool,
    /// It is known only under `hipshim run`.
    pub ended: Option<Ending>,
    /// The calls that its threads had begun and not finished.
    pub unfinished: Vec<Activity>,
    /// The last kernel that it found or used for the first time.
    pub newest_kernel: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "how", rename_all = "kebab-case")]
pub enum Ending {
    Exit {
        code: i32,
    },
    Signal {
        signal: i32,
    },
    Exec,
    /// It ran its exit handlers, and its exit status is not known.
    Normal,
    /// It ran no exit handlers, and its exit status is not known.
    Abrupt,
    /// It outlived the program that `hipshim run` started.
    Running,
    #[serde(other)]
    Unknown,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Activity {
    /// The first use of a compiled-in kernel or variable, as opposed to a module's load.
    pub first_use: bool,
    /// The module's file.
    pub path: Option<String>,
    pub kernel: Option<String>,
    /// The file that made the load call, or that the kernel is compiled into.
    pub caller: String,
}

impl Report {
    /// Adds reports up, joins the rows that describe one thing, and puts the costliest first.
    pub fn sum(reports: impl IntoIterator<Item = Report>) -> Report {
        let mut sum = Report::default();
        reports.into_iter().for_each(|report| sum.merge(report));
        join(&mut sum.modules, |row| (row.key.clone(), row.bytes), |row| row.real_load_ns);
        join(&mut sum.problems, |row| row.text.clone(), |_| 0);
        join(&mut sum.callers, |row| row.path.clone(), |row| row.real_load_ns);
        // Size orders those that took no time.
        join(&mut sum.libraries, |row| row.path.clone(), |row| row.ns.saturating_add(row.bytes >> 20));
        join(&mut sum.missing_kernels, |row| row.name.clone(), |row| row.lookups);
        for errors in [&mut sum.load_errors, &mut sum.unread_errors] {
            join(errors, |row| (row.code, row.call.clone()), |row| row.count);
        }
        sum
    }

    /// The sum of `libraries`.
    pub fn compiled_in(&self) -> Library {
        let mut total = Library::default();
        self.libraries.iter().for_each(|library| total.merge(library.clone()));
        total
    }
}
