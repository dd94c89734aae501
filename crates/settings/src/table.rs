//! The one list of settings.

use std::ffi::OsStr;

use crate::value::{self, BadValue};
use crate::{PREFIX, PathPattern, Settings, filter};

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
    Choice(&'static [&'static str]),
    Size,
    Filter,
    /// A file that the library writes.
    File,
    /// `stderr`, or a file that the library writes.
    StderrOrFile,
    /// A folder that the library writes into.
    Folder,
    /// A path or a soname for `dlopen`.
    Library,
}

impl Form {
    /// What stands for the value in `--help` and the manual.
    pub fn placeholder(self) -> String {
        match self {
            Form::Switch => "on|off".into(),
            Form::Choice(words) => words.join("|"),
            Form::Size => "SIZE".into(),
            Form::Filter => "FILTER".into(),
            Form::File => "FILE".into(),
            Form::StderrOrFile => "stderr|FILE".into(),
            Form::Folder => "FOLDER".into(),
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
        form: Form::Switch,
        default: "off",
        meaning: "Put a module on the device only when a symbol that it has is asked for",
        store: |to, text| value::switch(text).map(|on| to.lazy = on),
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
            to.log_file = (!value::is_stderr(text)).then(|| PathPattern::new(text));
            Ok(())
        },
    },
    Setting {
        variable: "HIPSHIM_REPORT",
        form: Form::StderrOrFile,
        default: "none",
        meaning: "At exit, print a summary to stderr or write a JSON report",
        store: |to, text| {
            to.report = value::report(text);
            Ok(())
        },
    },
    Setting {
        variable: "HIPSHIM_TRACE",
        form: Form::File,
        default: "none",
        meaning: "At exit, write a timeline of loads and unloads that Perfetto opens",
        store: |to, text| store_path(&mut to.trace, text),
    },
    Setting {
        variable: "HIPSHIM_DUMP",
        form: Form::Folder,
        default: "none",
        meaning: "Save each image in this folder, named by its key, before it is loaded",
        store: |to, text| store_path(&mut to.dump, text),
    },
    Setting {
        variable: "HIPSHIM_RUNTIME",
        form: Form::Library,
        default: "none",
        meaning: "The HIP runtime to open if the process has none",
        store: |to, text| store_path(&mut to.runtime, text),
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

fn store_path(field: &mut Option<PathPattern>, text: &OsStr) -> Result<(), BadValue> {
    *field = Some(PathPattern::new(text));
    Ok(())
}
