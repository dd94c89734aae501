//! What the shim has to say: messages for people, and events for the report and the timeline.

mod destination;
mod dump;
mod event;
mod explanation;
mod logger;
mod message;
mod origin;
pub mod recent;
pub mod recorder;
mod report;
mod stats;
mod timeline;

use std::panic::{self, AssertUnwindSafe};
use std::time::Instant;

pub use event::{Arrival, Event, Subject, Unshared};
pub use explanation::{LoadCause, Miss, MissCause, Name, Wanted, best_likeness, near_names};
pub use logger::{say, wants};
pub use message::{Id, Message};
pub use origin::{Origin, Source};
pub use stats::Stats;

use crate::config;
use crate::hip::Code;

/// Runs work that makes no call into HIP, and turns a panic in it into an error.
///
/// Calls into HIP stay outside, because catching a C++ exception here would abort.
#[inline]
pub fn contain<T>(work: impl FnOnce() -> T) -> Result<T, Code> {
    panic::catch_unwind(AssertUnwindSafe(work)).map_err(|_| Code::UNKNOWN)
}

/// Says why the current call fails, and keeps that for `hipshim_last_message`.
pub fn fail(message: Message) {
    say(&message);
    recent::remember(recent::Failure::Explained(message));
}

/// Called once, on the process's first HIP call.
pub fn start() {
    panic::set_hook(Box::new(|panic| say(&Message::InternalError { what: panic.to_string() })));
    destination::starting_folder();
    for mistake in config::mistakes() {
        say(&Message::BadSetting { mistake });
    }
    for id in config::settings().log_ids().filter(|id| !logger::has_id(id)) {
        say(&Message::UnknownLogId { id });
    }
}

/// Whether anything reads events. If not, they are not made.
pub fn is_recording() -> bool {
    recorder::is_wanted() || logger::wants_events()
}

/// The start of something that an event will time.
pub fn clock() -> Option<Instant> {
    is_recording().then(Instant::now)
}

/// Never call this with the table locked.
#[inline]
pub fn record<'a>(event: impl FnOnce() -> Event<'a>) {
    if is_recording() {
        let _ = contain(|| deliver(&event()));
    }
}

#[cold]
fn deliver(event: &Event) {
    if recorder::is_wanted() {
        recorder::record(event);
    }
    if logger::wants_events() {
        logger::log_event(event);
    }
}
