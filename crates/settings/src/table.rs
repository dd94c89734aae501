//! The one list of settings.

use std::ffi::OsStr;

use crate::place::Place;
use crate::value::{self, BadValue};
use crate::{CacheLocation, PREFIX, ReportTo, Settings, filter};

/// One variable, which is also a flag of `hipshim run`.
#[derive(Debug)]
pub struct Setting {
    pub variable: &'static str,
    pub form: Form,
    /// The default, as the manual words it.
    pub default: &'static str,
    pub meaning: &'static str,
    store: fn(&mut Settings, &OsStr) -> Result<(), BadValue>,
}

/// The kind of value that a setting takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    Switch,
    /// A switch with further modes. The list has every word.
    Modes(&'static [&'static str]),
    Choice(&'static [&'static str]),
    Size,
    Filter,
    /// A file that the library writes.
    File,
    /// `stderr`, or a file that the library writes.
    StderrOrFile,
    /// A directory that the library writes into.
    Directory,
    /// A path or a soname for `dlopen`.
    Library,
}

impl Form {
    /// Whether the flag alone, with no value, means `on`.
    pub fn is_switch(self) -> bool {
        matches!(self, Form::Switch | Form::Modes(_))
    }

    /// What stands for the value in `--help` and the manual.
    pub fn placeholder(self) -> String {
        match self {
            Form::Switch => "on|off".into(),
            Form::Modes(words) | Form::Choice(words) => words.join("|"),
            Form::Size => "SIZE".into(),
            Form::Filter => "FILTER".into(),
            Form::File => "FILE".into(),
            Form::StderrOrFile => "stderr|FILE".into(),
            Form::Directory => "DIR".into(),
            Form::Library => "LIBRARY".into(),
        }
    }
}

impl Setting {
    /// The variable without its prefix: `LOG_FILE`.
    pub fn name(&self) -> &'static str {
        self.variable.trim_start_matches(PREFIX)
    }

    /// The flag of `hipshim run`, without its dashes: `log-file`.
    pub fn flag(&self) -> String {
        self.name().to_ascii_lowercase().replace('_', "-")
    }

    /// Stores `value` in `settings`. A blank or bad value changes nothing.
    pub fn apply(&self, settings: &mut Settings, value: &OsStr) -> Result<(), BadValue> {
        if value.as_encoded_bytes().trim_ascii().is_empty() { Ok(()) } else { (self.store)(settings, value) }
    }
}

pub static TABLE: &[Setting] = &[
    Setting {
        variable: "HIPSHIM_SHARE",
        form: Form::Switch,
        default: "on",
        meaning: "Load equal stateless code once. Off by default in tensilelite-client and tensile_client",
        store: |to, text| value::switch(text).map(|on| to.share = Some(on)),
    },
    Setting {
        variable: "HIPSHIM_STICKY",
        form: Form::Choice(value::STICKY_MODES),
        default: "warn",
        meaning: "What a kernel lookup does about an error left unread: nothing, warn, or return that error",
        store: |to, text| value::sticky(text).map(|mode| to.sticky = mode),
    },
    Setting {
        variable: "HIPSHIM_KEEP",
        form: Form::Size,
        default: "0",
        meaning: "Keep this much unloaded stateless code for reuse, least recently used out first",
        store: |to, text| value::size(text).map(|bytes| to.keep = bytes),
    },
    Setting {
        variable: "HIPSHIM_LAZY",
        form: Form::Modes(value::LAZY_MODES),
        default: "auto",
        meaning: "With auto, load only the kernels that are used of a large module. With on, load any module whole at its first lookup. With kernels, do both, and slice compiled-in kernels too",
        store: |to, text| value::lazy(text).map(|mode| to.lazy = mode),
    },
    Setting {
        variable: "HIPSHIM_CACHE",
        form: Form::Directory,
        default: "on",
        meaning: "The disk cache of working sets, or off. On is hipshim-kernels in XDG_CACHE_HOME or ~/.cache",
        store: |to, text| {
            to.cache = match Place::parse(text)? {
                Place::On => CacheLocation::Default,
                other => other.path()?.map_or(CacheLocation::Off, CacheLocation::Directory),
            };
            Ok(())
        },
    },
    Setting {
        variable: "HIPSHIM_CACHE_SIZE",
        form: Form::Size,
        default: "2G",
        meaning: "The disk cache's limit, least recently used out first. With 0 it is only read",
        store: |to, text| value::size(text).map(|bytes| to.cache_size = bytes),
    },
    Setting {
        variable: "HIPSHIM_DEFER",
        form: Form::Switch,
        default: "on",
        meaning: "Hold back the compressed kernels of a library that is opened after HIP has started, until their first use",
        store: |to, text| value::switch(text).map(|on| to.hold_back = on),
    },
    Setting {
        variable: "HIPSHIM_BAD_LAUNCH",
        form: Form::Choice(value::BAD_LAUNCH_MODES),
        default: "abort",
        meaning: "What follows the message about a launch on which HIP would crash: an abort, or an error code",
        store: |to, text| value::bad_launch(text).map(|mode| to.bad_launch = mode),
    },
    Setting {
        variable: "HIPSHIM_FALLBACK",
        form: Form::Switch,
        default: "off",
        meaning: "Take a missing kernel from another live module on the device, if exactly one content has it",
        store: |to, text| value::switch(text).map(|on| to.fallback = on),
    },
    Setting {
        variable: "HIPSHIM_LOG",
        form: Form::Filter,
        default: filter::DEFAULT,
        meaning: "Which messages to print: off, warn, info or debug, and ID=LEVEL for one message",
        store: |to, text| filter::checked(text).map(|filter| to.log = filter),
    },
    Setting {
        variable: "HIPSHIM_LOG_FILE",
        form: Form::StderrOrFile,
        default: "stderr",
        meaning: "Where messages go. A file is appended to",
        store: |to, text| {
            to.log_file = match Place::parse(text)? {
                Place::On | Place::Stderr => None,
                other => other.file()?,
            };
            Ok(())
        },
    },
    Setting {
        variable: "HIPSHIM_REPORT",
        form: Form::StderrOrFile,
        default: "none",
        meaning: "At exit, print a summary to stderr or write a JSON report",
        store: |to, text| {
            to.report = match Place::parse(text)? {
                Place::Off => None,
                Place::On | Place::Stderr => Some(ReportTo::Stderr),
                Place::Stdout => Some(ReportTo::Stdout),
                Place::Path(path) => Some(ReportTo::File(path)),
            };
            Ok(())
        },
    },
    Setting {
        variable: "HIPSHIM_TRACE",
        form: Form::File,
        default: "none",
        meaning: "At exit, write a timeline of loads and unloads that Perfetto opens",
        store: |to, text| Place::parse(text)?.file().map(|path| to.trace = path),
    },
    Setting {
        variable: "HIPSHIM_DUMP",
        form: Form::Directory,
        default: "none",
        meaning: "Save each image in this directory, named by its key, before it is loaded",
        store: |to, text| Place::parse(text)?.path().map(|path| to.dump = path),
    },
    Setting {
        variable: "HIPSHIM_RUNTIME",
        form: Form::Library,
        default: "none",
        meaning: "The HIP runtime to open if the process has none",
        store: |to, text| Place::parse(text)?.path().map(|path| to.runtime = path),
    },
    Setting {
        variable: "HIPSHIM_DLSYM",
        form: Form::Switch,
        default: "on",
        meaning: "Also catch programs that reach HIP through dlsym",
        store: |to, text| value::switch(text).map(|on| to.dlsym = on),
    },
    Setting {
        variable: "HIPSHIM_DISABLE",
        form: Form::Switch,
        default: "off",
        meaning: "Forward every call untouched",
        store: |to, text| value::switch(text).map(|on| to.disable = on),
    },
];
