//! What a process records: one [`Start`], then a [`TimedRecord`] for each event. Reports and timelines
//! are made from these alone, since a process that is killed leaves nothing else.
//!
//! They pass only between a library and a command of the same version, so their format can change freely.

use std::borrow::Cow;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use hipshim_settings::{PathPattern, ReportTo, Settings};
use serde::{Deserialize, Serialize};

use crate::model::Process;

/// The most bytes of a name or a path in a record.
pub const LONGEST_TEXT: usize = 4096;
/// The most bytes of a kernel's name that a report or a timeline keeps.
pub(crate) const MAX_NAME_BYTES: usize = 1024;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Start {
    pub process: Process,
    /// The process has HIP, and has not called it yet. If it does, it starts another journal.
    pub is_provisional: bool,
    /// The variables for which [`shapes_hip`] holds.
    pub environment: Vec<(OsString, OsString)>,
    /// Whether `HIPSHIM_LAZY` is `kernels`.
    pub is_kernels_mode: bool,
    /// What the process's settings ask for, with its own id, rank and working directory filled in.
    pub outputs: Vec<Output>,
}

/// Whether a variable decides which ROCm and which GPUs a process gets.
pub fn shapes_hip(variable: &OsStr) -> bool {
    const NAMES: [&str; 5] = ["LD_LIBRARY_PATH", "ROCM_PATH", "VIRTUAL_ENV", "CONDA_PREFIX", "TMPDIR"];
    let name = variable.to_string_lossy();
    NAMES.contains(&&*name)
        || name.starts_with("HSA_")
        || name.ends_with("_VISIBLE_DEVICES")
        || name.ends_with("_TENSILE_LIBPATH")
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Output {
    Timeline(OsString),
    Json(OsString),
    Summary,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TimedRecord<'a> {
    pub thread: i32,
    /// Unix time.
    pub end_ns: u64,
    /// It is 0 for an event that is not timed.
    pub took_ns: u64,
    pub record: Record<'a>,
}

/// A program or library, by the order of the [`Record::File`]s. `None` is for code in no file.
pub type FileIndex = Option<usize>;

/// One copy of a module on one device. Several handles may share it.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct ModuleCopy {
    /// Never reused.
    pub id: u64,
    pub device: i32,
    /// The content's hash, if the image could be sized.
    pub key: Option<u128>,
    pub bytes: u64,
    /// Those that reach the device, which leaves out symbols, debug information and entries for other GPUs.
    pub code_bytes: u64,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Binary {
    /// Never reused.
    pub id: u64,
    pub library: FileIndex,
    pub bytes: u64,
}

/// A load call: who made it, and the path if the image was not in memory.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Call<'a> {
    pub caller: FileIndex,
    pub path: Option<Cow<'a, str>>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct HipError<'a> {
    pub code: i32,
    pub name: Cow<'a, str>,
}

/// How a load call was served.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Outcome {
    /// The call made a real load.
    Loaded,
    /// `HIPSHIM_LAZY` left the real load to the first lookup.
    Lazy,
    /// Another handle already had the code loaded.
    Shared,
    /// `HIPSHIM_KEEP` had kept the code after its last unload.
    Reused,
}

/// What a real load brought of its module.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Part {
    Whole,
    Slice,
    WorkingSet { kernels: u64 },
}

/// Something that happened in the library. It holds names, since addresses mean nothing to another process.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Record<'a> {
    /// Gives the next [`FileIndex`] its path.
    File(Cow<'a, str>),
    Runtime(Cow<'a, str>),
    /// A kind of GPU that the process uses.
    Target(Cow<'a, str>),
    /// The runtime put a module, or a part of it, on a device. `symbol` is the lookup that needed it, if the load
    /// was lazy.
    RealLoad {
        module: ModuleCopy,
        call: Call<'a>,
        bytes: u64,
        part: Part,
        symbol: Option<Cow<'a, str>>,
    },
    /// A load call succeeded. If it made a real load, that record came first.
    Loaded {
        module: ModuleCopy,
        call: Call<'a>,
        outcome: Outcome,
        /// A [`crate::reason`].
        unshared: Option<Cow<'a, str>>,
        /// How many kernels it has, if it is a new module whose kernels are loaded one at a time.
        sliced_kernels: Option<u64>,
    },
    LoadFailed {
        call: Call<'a>,
        error: HipError<'a>,
    },
    /// The first lookup of each kernel in a module, and each lookup of any other symbol.
    Found {
        module: ModuleCopy,
        name: Cow<'a, str>,
    },
    Missed {
        name: Cow<'a, str>,
    },
    /// `HIPSHIM_FALLBACK` answered a lookup.
    Fallback,
    CacheLookup {
        hit: bool,
    },
    /// The device's reserve has this size from now on.
    Reserve {
        device: i32,
        bytes: u64,
    },
    Unloaded(ModuleCopy),
    Kept(ModuleCopy),
    Pinned(ModuleCopy),
    Removed {
        module: ModuleCopy,
        evicted: bool,
    },
    /// A kernel lookup found an error that an earlier call had left unread.
    Sticky {
        error: HipError<'a>,
        left_by: Option<Cow<'a, str>>,
    },
    BinaryRegistered {
        binary: Binary,
        held_back: bool,
    },
    BinaryUsed {
        binary: Binary,
        symbol: Cow<'a, str>,
        /// How many of its kernels can be loaded one at a time.
        sliced_kernels: u64,
    },
    /// The runtime was given the binary with this id, a slice of it, or the working set of its library.
    BinaryPart {
        binary: u64,
        part: Part,
        bytes: u64,
    },
    /// A message about a call that failed.
    Problem {
        id: Cow<'a, str>,
        text: Cow<'a, str>,
    },
    /// The thread enters a call that the process may not survive. Such calls can nest.
    Began {
        first_use: bool,
        call: Call<'a>,
        symbol: Option<Cow<'a, str>>,
    },
    Finished,
    /// All exit handlers have run.
    Exit,
}

/// The paths that a [`FileIndex`] stands for.
#[derive(Clone, Default)]
pub(crate) struct Files(pub Vec<String>);

impl Files {
    pub fn path(&self, file: FileIndex) -> &str {
        file.and_then(|index| self.0.get(index)).map_or("(unknown)", String::as_str)
    }
}

impl ModuleCopy {
    pub(crate) fn key_text(&self) -> Option<String> {
        self.key.map(|hash| format!("{hash:032x}"))
    }
}

impl Output {
    pub fn path(&self) -> &Path {
        match self {
            Output::Timeline(path) | Output::Json(path) => Path::new(path),
            Output::Summary => Path::new("/dev/stderr"),
        }
    }

    /// What `settings` ask for, with each path expanded by `resolve`.
    pub fn all(settings: &Settings, resolve: impl Fn(&PathPattern) -> PathBuf) -> Vec<Output> {
        let report = settings.report.as_ref().map(|to| match to {
            ReportTo::Stderr => Output::Summary,
            ReportTo::Stdout => Output::Json("/dev/stdout".into()),
            ReportTo::File(path) => Output::Json(resolve(path).into()),
        });
        settings.trace.iter().map(|path| Output::Timeline(resolve(path).into())).chain(report).collect()
    }
}
