//! Log lines: which are wanted, how often, and where they go.

use std::sync::atomic::{AtomicU32, Ordering};

use log::{Level, Log, Metadata, Record};
use once_cell::race::OnceBox;

use super::event::Event;
use super::message::{Id, Message};
use crate::config;
use crate::os::{catch_panic, output};

const LINES_PER_ID: u32 = 20;
const TARGET_PREFIX: &str = "hipshim::";
const EVENTS: &str = "hipshim::event";

static SAID: [AtomicU32; Id::COUNT] = [const { AtomicU32::new(0) }; Id::COUNT];

/// `env_logger` decides which lines are wanted. Its writer is not used: it holds a lock that a forked child
/// could inherit, blocks on a full pipe, and raises SIGPIPE on a closed one.
struct Lines(env_logger::Logger);

#[inline]
fn logger() -> &'static Lines {
    static LOGGER: OnceBox<Lines> = OnceBox::new();
    LOGGER.get_or_init(|| {
        Box::new(Lines(env_logger::Builder::new().parse_filters(&config::settings().log).build()))
    })
}

#[inline]
fn is_enabled(level: Level, target: &str) -> bool {
    static MOST_DETAILED: OnceBox<log::LevelFilter> = OnceBox::new();
    level <= *MOST_DETAILED.get_or_init(|| Box::new(logger().0.filter()))
        && logger().enabled(&Metadata::builder().level(level).target(target).build())
}

/// Whether a message with this id would still be written, and so is worth working out.
#[inline]
pub fn wants(id: Id) -> bool {
    is_enabled(id.level(), id.target()) && said(id).load(Ordering::Relaxed) < LINES_PER_ID
}

/// False if no line was written.
pub fn say(message: &Message) -> bool {
    let (id, level) = (message.id(), message.level());
    let say = || {
        // What a text filter drops does not count against the cap.
        if said(id).load(Ordering::Relaxed) >= LINES_PER_ID
            || !passes_filter(level, id.target(), format_args!("{message}"))
        {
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

fn passes_filter(level: Level, target: &str, text: std::fmt::Arguments) -> bool {
    logger().0.matches(&Record::builder().level(level).target(target).args(text).build())
}

#[inline]
pub(super) fn wants_events() -> bool {
    is_enabled(Level::Debug, EVENTS)
}

pub(super) fn has_id(id: &str) -> bool {
    let mut targets = Id::ALL.iter().map(|id| id.target()).chain([EVENTS]);
    targets.any(|target| target.strip_prefix(TARGET_PREFIX) == Some(id))
}

pub(super) fn log_event(event: &Event) {
    write(Level::Debug, EVENTS, format_args!("{event}"));
}

fn said(id: Id) -> &'static AtomicU32 {
    #[expect(clippy::indexing_slicing, reason = "there is a counter for each id")]
    &SAID[id as usize]
}

fn write(level: Level, target: &str, text: std::fmt::Arguments) {
    logger().log(&Record::builder().level(level).target(target).args(text).build());
}

impl Log for Lines {
    fn enabled(&self, metadata: &Metadata) -> bool {
        self.0.enabled(metadata)
    }

    fn log(&self, record: &Record) {
        if !self.0.matches(record) {
            return;
        }
        let level = record.level().as_str().to_ascii_lowercase();
        let id = record.target().trim_start_matches(TARGET_PREFIX);
        let line = format!("hipshim: {level}[{id}]: {}\n", record.args());
        let Some(file) = &config::settings().log_file else { return output::to_stderr(line.as_bytes()) };
        let path = config::resolve(file);
        if let Err(error) = output::append(&path, line.as_bytes()) {
            if said(Id::WriteFailed).fetch_add(1, Ordering::Relaxed) == 0 {
                let why = Message::WriteFailed { what: "the log", path, error };
                output::to_stderr(format!("hipshim: warn[{}]: {why}\n", why.id()).as_bytes());
            }
            output::to_stderr(line.as_bytes());
        }
    }

    fn flush(&self) {}
}
