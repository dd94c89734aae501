//! The `HIPSHIM_*` variables. [`TABLE`] lists them once, for the library, the command and the manual.
#![forbid(unsafe_code)]

mod bytes;
mod filter;
mod masks;
mod path;
mod place;
mod table;
mod value;

use std::ffi::{OsStr, OsString};
use std::fmt;
use std::path::PathBuf;

pub use bytes::Bytes;
pub use masks::{clashing_masks, hip_mask};
pub use path::{PathPattern, rank};
pub use table::{Form, Setting, TABLE};
pub use value::BadValue;

/// The most modules that `HIPSHIM_KEEP` keeps. The driver's cost of one does not shrink with its size.
pub const MOST_KEPT_MODULES: usize = 1024;

const PREFIX: &str = "HIPSHIM_";
/// Not `hipshim`, which holds what `scripts/setup` unpacks.
const CACHE_DIRECTORY_NAME: &str = "hipshim-kernels";
const RUNTIME_SONAMES: [&str; 4] =
    ["libamdhip64.so.7", "libamdhip64.so.6", "libamdhip64.so.5", "libamdhip64.so"];

/// What the user asked for. [`TABLE`] gives the meaning of each field.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Settings {
    /// `None` leaves the choice to the library, which shares in all but the Tensile clients.
    pub share: Option<bool>,
    pub sticky: Sticky,
    pub keep: u64,
    pub lazy: Lazy,
    pub cache: CacheLocation,
    pub cache_size: u64,
    pub hold_back: bool,
    pub bad_launch: BadLaunch,
    pub fallback: bool,
    /// A filter that `env_logger` accepts whole. Its targets are `hipshim::MESSAGE-ID`.
    pub log: String,
    pub log_file: Option<PathPattern>,
    pub report: Option<ReportTo>,
    pub trace: Option<PathPattern>,
    pub dump: Option<PathPattern>,
    pub runtime: Option<PathPattern>,
    pub dlsym: bool,
    pub disable: bool,
}

/// What a kernel lookup does about an error that an earlier call left unread.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sticky {
    Off,
    Warn,
    Fail,
}

/// What becomes of a launch on which the runtime would crash.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BadLaunch {
    /// `<<<>>>` returns nothing, so a program that carried on could print wrong results and succeed.
    Abort,
    Error,
}

/// When a module's code goes to the device.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lazy {
    /// At the load.
    Off,
    /// At the first lookup of a symbol that it has.
    On,
    /// A large module goes by slices and working sets where that is safe, and any other at its load.
    Auto,
    /// As `On`, and by slices and working sets from a smaller size. Compiled-in kernels go that way too.
    Kernels,
}

/// Where the disk cache is. [`Settings::cache_directory`] gives the path.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum CacheLocation {
    Off,
    Default,
    Directory(PathPattern),
}

/// Where the report goes at exit.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ReportTo {
    /// The summary, for people.
    Stderr,
    /// JSON.
    Stdout,
    /// JSON.
    File(PathPattern),
}

impl Default for Settings {
    fn default() -> Self {
        Settings {
            share: None,
            sticky: Sticky::Warn,
            keep: 0,
            lazy: Lazy::Auto,
            cache: CacheLocation::Default,
            cache_size: 2 << 30,
            hold_back: true,
            bad_launch: BadLaunch::Abort,
            fallback: false,
            log: filter::DEFAULT.to_owned(),
            log_file: None,
            report: None,
            trace: None,
            dump: None,
            runtime: None,
            dlsym: true,
            disable: false,
        }
    }
}

impl Settings {
    /// Reads an environment. A variable that is empty or bad keeps its default.
    pub fn from_vars(vars: impl IntoIterator<Item = (OsString, OsString)>) -> (Settings, Vec<BadSetting>) {
        let mut settings = Settings::default();
        let mut mistakes = Vec::new();
        for (name, value) in vars {
            match TABLE.iter().find(|setting| name == setting.variable) {
                Some(setting) => match setting.apply(&mut settings, &value) {
                    Err(why) => mistakes.push(BadSetting::Value { setting, value, why }),
                    Ok(()) if setting.form == Form::Size => mistakes.extend(
                        value::size_without_unit(&value).map(|bytes| BadSetting::NoUnit { setting, bytes }),
                    ),
                    Ok(()) => {}
                },
                None => mistakes.extend(misspelling(name)),
            }
        }
        (settings, mistakes)
    }

    /// The message ids that the log filter names. Only the library can tell whether they exist.
    pub fn log_ids(&self) -> impl Iterator<Item = &str> {
        let directives = self.log.split('/').next().unwrap_or_default().split(',');
        directives.filter_map(|directive| directive.strip_prefix("hipshim::")?.split('=').next())
    }

    /// What to try, in order, when the process has no HIP runtime yet.
    pub fn runtime_candidates(&self) -> Vec<PathBuf> {
        if let Some(chosen) = &self.runtime {
            return vec![chosen.expand()];
        }
        let rocm =
            std::env::var_os("ROCM_PATH").map_or_else(|| "/opt/rocm".into(), PathBuf::from).join("lib");
        [PathBuf::new(), rocm]
            .iter()
            .flat_map(|directory| RUNTIME_SONAMES.map(|name| directory.join(name)))
            .collect()
    }

    /// The disk cache's directory, which need not exist yet. `None` if it is off, or the user has no home.
    pub fn cache_directory(&self) -> Option<PathBuf> {
        match &self.cache {
            CacheLocation::Off => None,
            CacheLocation::Directory(path) => Some(path.expand()),
            CacheLocation::Default => {
                let under_home = || Some(path::home().filter(|home| home.is_dir())?.join(".cache"));
                Some(path::absolute_in("XDG_CACHE_HOME").or_else(under_home)?.join(CACHE_DIRECTORY_NAME))
            }
        }
    }

    /// The paths that the library will write, where they depend on the working directory.
    pub fn outputs(&self) -> impl Iterator<Item = &PathPattern> {
        let report = match &self.report {
            Some(ReportTo::File(path)) => Some(path),
            _ => None,
        };
        let cache = match &self.cache {
            CacheLocation::Directory(path) => Some(path),
            _ => None,
        };
        let paths = [self.log_file.as_ref(), report, self.trace.as_ref(), self.dump.as_ref(), cache];
        paths.into_iter().flatten().filter(|path| path.is_relative())
    }
}

/// Each setting, with its value in an environment if that has a valid one.
pub fn given_values(
    vars: impl IntoIterator<Item = (OsString, OsString)>,
) -> Vec<(&'static Setting, Option<String>)> {
    let vars: Vec<_> =
        vars.into_iter().filter(|(name, _)| name.as_encoded_bytes().starts_with(PREFIX.as_bytes())).collect();
    let given = |setting: &Setting| {
        let (_, value) = vars.iter().rfind(|(name, _)| name == setting.variable)?;
        setting.apply(&mut Settings::default(), value).ok()?;
        Some(value.to_string_lossy().trim().to_owned()).filter(|value| !value.is_empty())
    };
    TABLE.iter().map(|setting| (setting, given(setting))).collect()
}

/// Checks a variable that is not a setting. Nearly all of them belong to someone else.
fn misspelling(name: OsString) -> Option<BadSetting> {
    let upper = name.to_string_lossy().to_ascii_uppercase();
    let rest = upper.strip_prefix(PREFIX)?;
    let names = TABLE.iter().map(Setting::name);
    // CMake reads hipshim_DIR and hipshim_ROOT, so a prefix in another case is ours only before a real name.
    if !name.as_encoded_bytes().starts_with(PREFIX.as_bytes()) && !names.clone().any(|known| known == rest) {
        return None;
    }
    let nearest = value::nearest(rest, names).and_then(|near| TABLE.iter().find(|s| s.name() == near));
    Some(BadSetting::Name { name, nearest })
}

/// A variable that was ignored, or is unlikely to be what was meant. It displays as one line, whatever the user wrote.
#[derive(Debug)]
pub enum BadSetting {
    Name { name: OsString, nearest: Option<&'static Setting> },
    Value { setting: &'static Setting, value: OsString, why: BadValue },
    NoUnit { setting: &'static Setting, bytes: u64 },
}

impl fmt::Display for BadSetting {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            BadSetting::Name { name, nearest } => {
                write!(f, "{} is not a setting and is ignored; ", escaped(name))?;
                match nearest {
                    Some(setting) => write!(f, "did you mean {}?", setting.variable),
                    None => f.write_str("`hipshim run --help` lists them"),
                }
            }
            BadSetting::Value { setting, value, why } => write!(
                f,
                "{}=\"{}\" is ignored, so it stays {}: {why}",
                setting.variable,
                escaped(value),
                setting.default
            ),
            BadSetting::NoUnit { setting, bytes } => write!(
                f,
                "{}={bytes} means {bytes} bytes, too little to hold any code; did you mean {bytes}M?",
                setting.variable
            ),
        }
    }
}

fn escaped(text: &OsStr) -> impl fmt::Display {
    text.as_encoded_bytes().escape_ascii()
}
