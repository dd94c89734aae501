//! What the shim has to say. A [`Cause`] is why something failed, a [`Message`] tells people of a failed call, and
//! a `Record` is something that happened, for the report, the timeline and the debug log.

#![forbid(unsafe_code)]

mod cause;
mod debug_log;
mod destination;
mod dump;
mod id;
mod launch;
mod logger;
mod message;
mod miss;
mod origin;
pub mod recent;
pub mod recorder;
mod text;

use std::panic;
use std::time::Instant;

pub use cause::Cause;
pub use dump::dump;
use hipshim_image::Escaped;
use hipshim_report::record::Record;
pub use id::Id;
pub use launch::{LaunchCause, LaunchLimit};
pub(crate) use logger::log_line;
pub use logger::{is_new, wants, write_line};
pub use message::{CallResult, Message};
pub use miss::{Miss, MissCause, best_likeness, near_names};
pub use origin::{Origin, Source};
use scopeguard::ScopeGuard;
pub use text::{Name, path_text, record_error, record_text};

use crate::config;
use crate::os::catch_panic;

/// False if no line was written.
pub fn say(message: &Message) -> bool {
    if message.is_problem() {
        let text = || record_text(message.to_string().as_bytes()).into_owned().into();
        record(|| Record::Problem { id: message.id().to_string().into(), text: text() });
    }
    write_line(message.id(), Some(message.level()), format_args!("{message}"))
}

/// Says why the current call fails, and keeps that for `hipshim_last_message`.
pub fn fail(message: Message) {
    say(&message);
    recent::remember(message);
}

/// Called once, on the process's first HIP call.
pub fn start() {
    panic::set_hook(Box::new(|panic| {
        let what = panic.to_string();
        log_line!(
            InternalError,
            "{}; this is a bug in hipshim, so please report it",
            Escaped(what.as_bytes())
        );
    }));
    config::starting_directory();
    config::mistakes().iter().for_each(|mistake| log_line!(BadSetting, "{mistake}"));
    for id in config::settings().log_ids().filter(|id| !logger::has_id(id)) {
        let known = Id::ALL.iter().map(Id::to_string);
        let nearest = known.min_by_key(|known| strsim::osa_distance(id, known)).unwrap_or_default();
        log_line!(BadSetting, "HIPSHIM_LOG names \"{id}\", which is no message id; the nearest is {nearest}");
    }
}

/// The start of something that a record will time.
pub fn clock() -> Option<Instant> {
    recorder::is_wanted().then(Instant::now)
}

/// Makes a record only if anything reads it. Never call this with the table locked.
#[inline]
pub fn record<'a>(record: impl FnOnce() -> Record<'a>) {
    record_timed(None, record);
}

#[inline]
pub fn record_timed<'a>(started: Option<Instant>, record: impl FnOnce() -> Record<'a>) {
    if recorder::is_wanted() {
        // The time is taken first, so that no call is charged for the making of its record.
        let now = Instant::now();
        let _ = catch_panic(|| recorder::add(record(), started, now));
    }
}

/// Records a `Record::Began` now and its end when the result is dropped, in case the process dies in between.
pub fn activity<'a>(began: impl FnOnce() -> Record<'a>) -> ScopeGuard<bool, fn(bool)> {
    let is_recorded = recorder::is_wanted();
    record(began);
    scopeguard::guard(is_recorded, |is_recorded| {
        if is_recorded {
            record(|| Record::Finished);
        }
    })
}
