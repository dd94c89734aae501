//! Hands events to the report, the timeline and the dump, and writes the first two at exit.
//!
//! Its lock is a leaf: the table's is never held with it, except across `fork`.

use std::path::PathBuf;
use std::time::{Instant, UNIX_EPOCH};

use hipshim_report::{Process, text_from_bytes};

use super::report::{self, Tally};
use super::timeline::Timeline;
use super::{Event, destination, dump};
use crate::stats::Stats;
use crate::{config, os};

/// `None` until this process does something with a module.
static RECORDS: os::Mutex<Option<Records>> = os::Mutex::new(None);

pub struct Records {
    started_ms: u64,
    tally: Option<Tally>,
    timeline: Option<Timeline>,
}

#[inline]
pub fn is_wanted() -> bool {
    let settings = config::settings();
    settings.report.is_some() || settings.trace.is_some() || settings.dump.is_some()
}

pub fn record(event: &Event) {
    // Taken first, so that no call is charged for the wait for the lock.
    let now = Instant::now();
    let _whole = os::Uncancellable::begin();
    if let Event::NewImage { image, key } = *event {
        return config::settings().dump.iter().for_each(|folder| dump::save(folder, image, key));
    }
    let mut records = RECORDS.lock();
    let Records { tally, timeline, .. } = records.get_or_insert_with(Records::new);
    tally.iter_mut().for_each(|tally| tally.add(event, now));
    timeline.iter_mut().for_each(|timeline| timeline.add(event, now));
}

/// Writes what was asked for, if this process has used a module.
pub fn finish(stats: Stats, runtime: Option<PathBuf>) {
    let _whole = os::Uncancellable::begin();
    let records = RECORDS.lock().take();
    let Some(Records { started_ms, tally, timeline }) = records else { return };
    let (settings, process) = (config::settings(), this_process(started_ms, runtime));
    if let Some((path, timeline)) = settings.trace.as_ref().zip(timeline) {
        destination::write("the timeline", destination::resolve(path), &|out| {
            timeline.write_json(&process, out)
        });
    }
    if let Some((to, tally)) = settings.report.as_ref().zip(tally) {
        report::deliver(&tally.into_report(process, stats), to);
    }
}

/// For the fork handlers. A child starts with no records, so that it reports its own work alone.
pub fn lock_for_fork() -> &'static os::Mutex<Option<Records>> {
    &RECORDS
}

impl Records {
    fn new() -> Self {
        destination::starting_folder();
        let settings = config::settings();
        Records {
            started_ms: UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as u64,
            tally: settings.report.as_ref().map(|_| Tally::default()),
            timeline: settings.trace.as_ref().map(|_| Timeline::default()),
        }
    }
}

fn this_process(started_ms: u64, runtime: Option<PathBuf>) -> Process {
    let host = std::fs::read("/proc/sys/kernel/hostname").unwrap_or_default();
    Process {
        program: report::text(&std::env::current_exe().unwrap_or_default()),
        host: text_from_bytes(host.trim_ascii()),
        pid: std::process::id(),
        rank: hipshim_settings::rank(),
        started_ms,
        runtime: report::text(&runtime.unwrap_or_default()),
        hipshim_version: env!("CARGO_PKG_VERSION").into(),
    }
}
