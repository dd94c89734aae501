//! What the shim has to say: messages for people, and events for the report and the timeline.

pub mod compiled_in;
mod destination;
mod dump;
mod event;
mod explanation;
mod logger;
mod message;
mod origin;
pub mod recent;
pub mod recorder;
mod translate;

use std::panic;
use std::time::Instant;

pub use event::{Activity, BinaryInfo, Event};
pub use explanation::{Miss, MissCause, Name, best_likeness, near_names};
pub use logger::{say, wants};
pub use message::{Id, Message};
pub use origin::text as path_text;

use crate::config;
use crate::os::catch_panic;

/// Says why the current call fails, and keeps that for `hipshim_last_message`.
pub fn fail(message: Message) {
    say(&message);
    recent::remember(message);
}

/// Called once, on the process's first HIP call.
pub fn start() {
    panic::set_hook(Box::new(|panic| _ = say(&Message::InternalError { what: panic.to_string() })));
    config::starting_directory();
    for mistake in config::mistakes() {
        say(&Message::BadSetting { mistake });
    }
    for id in config::settings().log_ids().filter(|id| !logger::has_id(id)) {
        say(&Message::UnknownLogId { id });
    }
}

/// Whether anything reads events. If not, they are not made.
pub fn is_recording() -> bool {
    recorder::is_wanted() || config::settings().dump.is_some() || logger::wants_events()
}

/// The start of something that an event will time.
pub fn clock() -> Option<Instant> {
    is_recording().then(Instant::now)
}

/// Notes what this thread is doing until the result is dropped, in case the process dies of it.
pub fn activity<'a>(what: impl FnOnce() -> Activity<'a>) -> impl Drop {
    let began = recorder::is_wanted() && catch_panic(|| recorder::begin(&what())).is_ok();
    scopeguard::guard(began, |began| {
        if began {
            let _ = catch_panic(recorder::end_activity);
        }
    })
}

/// Never call this with the table locked.
#[inline]
pub fn record<'a>(event: impl FnOnce() -> Event<'a>) {
    if is_recording() {
        let _ = catch_panic(|| deliver(&event()));
    }
}

#[cold]
fn deliver(event: &Event) {
    recorder::record(event);
    if logger::wants_events() {
        logger::log_event(event);
    }
}
