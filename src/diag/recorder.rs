//! Hands events to this process's tally and timeline, and to its journal under `hipshim run`.
//!
//! Its lock is a leaf: the table's is never held with it, except across `fork`.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Instant, UNIX_EPOCH};
use std::{env, process};

use hipshim_journal::{Job, Writer};
use hipshim_report::record::{Output, Record, Start, TimedRecord};
use hipshim_report::{Process, Report, Tally, Timeline, text_from_bytes};
use hipshim_settings::Lazy;
use once_cell::race::OnceBox;

use super::event::{Activity, Event};
use super::translate::{Translator, path_text};
use super::{destination, dump};
use crate::{config, os};

/// `None` until this process has an event.
static RECORDS: os::Mutex<Option<Records>> = os::Mutex::new(None);
static HAS_RECORDS: AtomicBool = AtomicBool::new(false);
/// The program has asked for a report, so events are recorded whatever the settings say.
static WAS_ASKED: AtomicBool = AtomicBool::new(false);
/// It first asked after it had used HIP.
static BEGAN_LATE: AtomicBool = AtomicBool::new(false);
static RUNTIME: OnceBox<PathBuf> = OnceBox::new();

pub struct Records {
    start: Start,
    /// One moment, on the clock of events and as Unix time.
    epoch: (Instant, u64),
    translator: Translator,
    has_runtime: bool,
    tally: Tally,
    timeline: Option<Timeline>,
    job: Option<Job>,
    journal: Option<Writer>,
}

#[inline]
pub fn is_wanted() -> bool {
    let settings = config::settings();
    settings.report.is_some() || settings.trace.is_some() || WAS_ASKED.load(Ordering::Relaxed)
}

/// Whether [`finish`] may have something to do. It reads no settings and takes no lock.
pub fn has_records() -> bool {
    HAS_RECORDS.load(Ordering::Relaxed)
}

pub fn set_runtime(path: &Path) {
    RUNTIME.get_or_init(|| Box::new(path.into()));
}

pub fn record(event: &Event) {
    match *event {
        Event::NewImage { image, key } => dump::save(image, key),
        _ => add(|translator| translator.event(event)),
    }
}

pub fn begin(activity: &Activity) {
    add(|translator| Some((translator.activity(activity), None)));
}

pub fn end_activity() {
    add(|_| Some((Record::Finished, None)));
}

fn add<'a>(translate: impl FnOnce(&mut Translator) -> Option<(Record<'a>, Option<Instant>)>) {
    if !is_wanted() {
        return;
    }
    // Taken first, so that no call is charged for the wait for the lock.
    let now = Instant::now();
    let _whole = os::Uncancellable::begin();
    let mut guard = RECORDS.lock();
    let records = own(&mut guard).get_or_insert_with(Records::new);
    if let (false, Some(runtime)) = (records.has_runtime, RUNTIME.get()) {
        records.has_runtime = true;
        records.push(Record::Runtime(path_text(runtime)), None, now);
    }
    let Some((record, started)) = translate(&mut records.translator) else { return };
    if let Some(path) = records.translator.new_file.take() {
        records.push(Record::File(path.into()), None, now);
    }
    records.push(record, started, now);
}

/// A child reports its own work alone, and must not write to its parent's journal. The pid tells a child
/// however it was made.
fn own(records: &mut Option<Records>) -> &mut Option<Records> {
    // Freeing the parent's records would only copy their pages.
    std::mem::forget(records.take_if(|records| records.start.process.pid != process::id()));
    records
}

/// The report so far. From now on events are recorded, if they were not.
pub fn report_so_far() -> Report {
    if !is_wanted() {
        BEGAN_LATE.store(RUNTIME.get().is_some(), Ordering::Relaxed);
        WAS_ASKED.store(true, Ordering::Relaxed);
    }
    let _whole = os::Uncancellable::begin();
    // Until the first event, no fork handler may be there to protect the lock.
    let tally = has_records().then(|| own(&mut RECORDS.lock()).as_ref().map(|records| records.tally.clone()));
    tally.flatten().unwrap_or_else(|| Tally::new(&this_process())).into_report()
}

/// Writes what was asked for, unless `hipshim run` will.
pub fn finish() {
    let _whole = os::Uncancellable::begin();
    let mut guard = RECORDS.lock();
    let Some(records) = own(&mut guard) else { return };
    records.push(Record::Exit, None, Instant::now());
    if records.journal.as_ref().is_some_and(Writer::is_read) {
        return;
    }
    // Threads that are still running may record more.
    let (outputs, job) = (std::mem::take(&mut records.start.outputs), records.job.take());
    let (tally, timeline) = (records.tally.clone(), records.timeline.take().unwrap_or_default());
    drop(guard);
    let report = tally.into_report();
    outputs.iter().for_each(|output| destination::deliver(output, &report, &timeline, job.as_ref()));
}

pub fn lock_for_fork() -> &'static os::Mutex<Option<Records>> {
    &RECORDS
}

impl Records {
    fn new() -> Self {
        HAS_RECORDS.store(true, Ordering::Relaxed);
        let start = this_process();
        let job = env::var(Job::VARIABLE).ok().and_then(|value| Job::parse(&value));
        let can_write =
            |job: &Job| !start.outputs.is_empty() && start.outputs.iter().all(|to| job.can_write(to.path()));
        let journal = job.clone().filter(can_write).and_then(|job| {
            let mut journal = Writer::open(job).ok()?;
            journal.append(&start).ok().map(|()| journal)
        });
        Records {
            epoch: (Instant::now(), UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos() as u64),
            translator: Translator::default(),
            has_runtime: false,
            tally: Tally::new(&start),
            timeline: config::settings().trace.as_ref().map(|_| Timeline::default()),
            start,
            job,
            journal,
        }
    }

    fn push(&mut self, record: Record, started: Option<Instant>, now: Instant) {
        let ns = |from: Instant, to: Instant| (to - from).as_nanos() as u64;
        let (epoch, epoch_ns) = self.epoch;
        let end_ns = (epoch_ns + ns(epoch, now)).saturating_sub(ns(now, epoch));
        let took_ns = started.map_or(0, |started| ns(started, now));
        let entry = TimedRecord { thread: os::thread_id(), end_ns, took_ns, record };
        self.journal.take_if(|journal| journal.append(&entry).is_err());
        self.tally.add(&entry);
        self.timeline.iter_mut().for_each(|timeline| timeline.add(&entry));
    }
}

/// One that is started through the dynamic loader has the loader for its executable.
fn program() -> Option<PathBuf> {
    let is_loader = |path: &PathBuf| {
        path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"ld-linux"))
    };
    env::current_exe().ok().filter(|path| !is_loader(path)).or_else(|| env::args_os().next().map(Into::into))
}

fn this_process() -> Start {
    let (settings, host) =
        (config::settings(), std::fs::read("/proc/sys/kernel/hostname").unwrap_or_default());
    let process = Process {
        program: path_text(&program().unwrap_or_default()).into(),
        host: text_from_bytes(host.trim_ascii()),
        pid: process::id(),
        rank: hipshim_settings::rank(),
        started_ms: UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as u64,
        hipshim_version: env!("CARGO_PKG_VERSION").into(),
        partial: BEGAN_LATE.load(Ordering::Relaxed),
        ..Process::default()
    };
    Start {
        process,
        loads_slices: settings.lazy == Lazy::Kernels,
        most_kept_modules: config::MOST_KEPT_MODULES,
        outputs: Output::all(settings, config::resolve),
    }
}
