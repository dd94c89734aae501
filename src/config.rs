//! This process's settings, read from the environment on first use.

use std::collections::BTreeMap;
use std::env;
use std::path::{Path, PathBuf};

use hipshim_settings::{BadSetting, PathPattern, Setting, Settings, given_values};
use once_cell::race::OnceBox;

/// These load one file many times on purpose, to time kernels with a cold instruction cache.
const WANT_DISTINCT_COPIES: [&str; 2] = ["tensilelite-client", "tensile_client"];

struct Parsed {
    settings: Settings,
    mistakes: Vec<BadSetting>,
    given: Vec<(&'static Setting, Option<String>)>,
}

impl Parsed {
    fn values(&self) -> BTreeMap<String, String> {
        let value = |(setting, given): &(&Setting, Option<String>)| {
            (setting.variable.into(), given.as_deref().unwrap_or(setting.default).into())
        };
        self.given.iter().map(value).collect()
    }
}

static FIXED: OnceBox<Parsed> = OnceBox::new();

fn parse() -> Box<Parsed> {
    let vars: Vec<_> = env::vars_os().collect();
    let (settings, mistakes) = Settings::from_vars(vars.iter().cloned());
    Box::new(Parsed { settings, mistakes, given: given_values(vars) })
}

/// The first call fixes them for the life of the process.
pub fn settings() -> &'static Settings {
    &FIXED.get_or_init(parse).settings
}

/// The settings, without fixing them. Constructors run before `main`, which may still set variables.
pub fn provisional_settings() -> &'static Settings {
    static EARLY: OnceBox<Parsed> = OnceBox::new();
    &FIXED.get().unwrap_or_else(|| EARLY.get_or_init(parse)).settings
}

/// The variables that were ignored.
pub fn mistakes() -> &'static [BadSetting] {
    &FIXED.get_or_init(parse).mistakes
}

/// Each variable with its value as it was given, or else its default.
pub fn values_in_force() -> BTreeMap<String, String> {
    FIXED.get_or_init(parse).values()
}

/// What [`settings`] and [`values_in_force`] would be if they were fixed now.
pub fn from_current_environment() -> (Settings, BTreeMap<String, String>) {
    let parsed = parse();
    let values = parsed.values();
    (parsed.settings, values)
}

/// The working directory at the first HIP call. A program may leave it before it exits.
pub fn starting_directory() -> &'static PathBuf {
    static DIRECTORY: OnceBox<PathBuf> = OnceBox::new();
    DIRECTORY.get_or_init(|| Box::new(env::current_dir().unwrap_or_default()))
}

/// The path that a setting names, for this process.
pub fn resolve(pattern: &PathPattern) -> PathBuf {
    starting_directory().join(pattern.expand())
}

/// `HIPSHIM_SHARE`, or this program's default.
pub fn shares() -> bool {
    let wants_copies = |program: &Path| WANT_DISTINCT_COPIES.iter().any(|name| program.ends_with(name));
    settings().share.unwrap_or_else(|| {
        let names = [env::args_os().next().map(PathBuf::from), env::current_exe().ok()];
        !names.iter().flatten().any(|program| wants_copies(program))
    })
}
