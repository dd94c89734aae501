//! Log lines: which are wanted, how often, and where they go.

use std::fmt::Arguments;
use std::hash::{BuildHasher, Hash};
use std::io;
use std::path::Path;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering};

use log::{Level, Log, Metadata, Record};
use once_cell::race::OnceBox;
use rustc_hash::FxBuildHasher;

use super::id::Id;
use super::text::path_text;
use crate::config;
use crate::os::{catch_panic, output};

const LINES_PER_ID: u32 = 20;
const TARGET_PREFIX: &str = "hipshim::";
const EVENTS: &str = "hipshim::event";

static SAID: [AtomicU32; Id::COUNT] = [const { AtomicU32::new(0) }; Id::COUNT];

/// Writes a message with this id, if it is wanted. The other arguments are those of `format!`.
macro_rules! log_line {
    ($id:ident, $($text:tt)*) => {
        _ = $crate::diag::write_line($crate::diag::Id::$id, None, format_args!($($text)*))
    };
}
pub(crate) use log_line;

/// `env_logger` decides which lines are wanted. Its writer is not used: it holds a lock that a forked child
/// could inherit, blocks on a full pipe, and raises SIGPIPE on a closed one.
#[inline]
fn logger() -> &'static env_logger::Logger {
    static LOGGER: OnceBox<env_logger::Logger> = OnceBox::new();
    LOGGER.get_or_init(|| Box::new(env_logger::Builder::new().parse_filters(&config::settings().log).build()))
}

#[inline]
fn is_enabled(level: Level, target: &str) -> bool {
    static MOST_DETAILED: OnceBox<log::LevelFilter> = OnceBox::new();
    level <= *MOST_DETAILED.get_or_init(|| Box::new(logger().filter()))
        && logger().enabled(&Metadata::builder().level(level).target(target).build())
}

/// Whether a message with this id would still be written, and so is worth working out.
#[inline]
pub fn wants(id: Id) -> bool {
    is_enabled(id.level(), id.target()) && said(id).load(Ordering::Relaxed) < LINES_PER_ID
}

/// Whether this is the first message about `subject`. It takes no lock, and is false once many have been seen.
pub fn is_new(subject: impl Hash) -> bool {
    static SEEN: [AtomicU64; 256] = [const { AtomicU64::new(0) }; 256];
    let hash = FxBuildHasher.hash_one(subject) | 1;
    let mut places =
        SEEN.iter().map(|place| place.compare_exchange(0, hash, Ordering::Relaxed, Ordering::Relaxed));
    places.find(|&found| found.is_ok() || found == Err(hash)).is_some_and(|found| found.is_ok())
}

/// `level` replaces the id's usual one. False if no line was written.
pub fn write_line(id: Id, level: Option<Level>, message: Arguments) -> bool {
    let level = level.unwrap_or(id.level());
    let say = || {
        // What a text filter drops does not count against the cap.
        if said(id).load(Ordering::Relaxed) >= LINES_PER_ID || !passes_filter(level, id.target(), message) {
            return false;
        }
        let count = |said| (said < LINES_PER_ID).then_some(said + 1);
        let Ok(said) = said(id).fetch_update(Ordering::Relaxed, Ordering::Relaxed, count) else {
            return false;
        };
        let last = if said + 1 == LINES_PER_ID { " (no more of these will be shown)" } else { "" };
        write(level, id.target(), format_args!("{message}{last}"));
        true
    };
    is_enabled(level, id.target()) && catch_panic(say) == Ok(true)
}

fn passes_filter(level: Level, target: &str, text: Arguments) -> bool {
    logger().matches(&Record::builder().level(level).target(target).args(text).build())
}

#[inline]
pub(super) fn wants_events() -> bool {
    is_enabled(Level::Debug, EVENTS)
}

pub(super) fn has_id(id: &str) -> bool {
    let mut targets = Id::ALL.iter().map(|id| id.target()).chain([EVENTS]);
    targets.any(|target| target.strip_prefix(TARGET_PREFIX) == Some(id))
}

pub(super) fn log_event(text: Arguments) {
    if passes_filter(Level::Debug, EVENTS, text) {
        write(Level::Debug, EVENTS, text);
    }
}

fn said(id: Id) -> &'static AtomicU32 {
    #[expect(clippy::indexing_slicing, reason = "there is a counter for each id")]
    &SAID[id as usize]
}

pub(super) fn cannot_write(what: &str, path: &Path, error: io::Error) -> String {
    format!("cannot write {what} to {}: {error}", path_text(path))
}

fn write(level: Level, target: &str, text: Arguments) {
    let (level, id) = (level.as_str().to_ascii_lowercase(), target.trim_start_matches(TARGET_PREFIX));
    let rank = hipshim_settings::rank().map(|rank| format!("rank {rank}: ")).unwrap_or_default();
    let line = format!("hipshim: {level}[{id}]: {rank}{text}\n");
    let Some(file) = &config::settings().log_file else { return output::to_stderr(line.as_bytes()) };
    let path = config::resolve(file);
    if let Err(error) = output::append(&path, line.as_bytes()) {
        if said(Id::WriteFailed).fetch_add(1, Ordering::Relaxed) == 0 {
            let why = cannot_write("the log", &path, error);
            output::to_stderr(format!("hipshim: warn[{}]: {why}\n", Id::WriteFailed).as_bytes());
        }
        output::to_stderr(line.as_bytes());
    }
}
