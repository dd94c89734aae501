//! Hands records to this process's tally, timeline and debug log, and to its journal under `hipshim run`.
//!
//! No other lock is taken while its own is held, nor held while its own is taken, except across `fork`.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Instant, UNIX_EPOCH};
use std::{env, process};

use hipshim_image::Target;
use hipshim_journal::{Job, Writer};
use hipshim_report::record::{FileIndex, LONGEST_TEXT, Output, Record, Start, TimedRecord, shapes_hip};
use hipshim_report::{Process, Report, Tally, Timeline, text_from_bytes};
use hipshim_settings::Lazy;
use once_cell::race::OnceBox;

use super::text::record_text;
use super::{debug_log, destination, logger};
use crate::{config, os};

const MOST_FILES: usize = 1024;

/// `None` until this process has a record.
static RECORDS: os::Mutex<Option<Records>> = os::Mutex::new(None);
static HAS_RECORDS: AtomicBool = AtomicBool::new(false);
/// The program has asked for a report, so records are made whatever the settings say.
static WAS_ASKED: AtomicBool = AtomicBool::new(false);
/// It first asked after it had used HIP.
static BEGAN_LATE: AtomicBool = AtomicBool::new(false);
static RUNTIME: OnceBox<PathBuf> = OnceBox::new();
/// The kinds of GPU that have been seen. Like the runtime, they may be known before records are made.
static TARGETS: [OnceBox<String>; 8] = [const { OnceBox::new() }; 8];

pub struct Records {
    start: Start,
    /// One moment, on the monotonic clock and as Unix time.
    epoch: (Instant, u64),
    /// The programs and libraries that records have named, by their index.
    files: Vec<Arc<Path>>,
    has_runtime: bool,
    /// How many of [`TARGETS`] it has.
    targets: usize,
    tally: Tally,
    timeline: Option<Timeline>,
    job: Option<Job>,
    journal: Option<Writer>,
}

#[inline]
pub fn is_wanted() -> bool {
    let settings = config::settings();
    settings.report.is_some()
        || settings.trace.is_some()
        || WAS_ASKED.load(Ordering::Relaxed)
        || logger::wants_events()
}

/// Whether [`finish`] may have something to do. It reads no settings and takes no lock.
pub fn has_records() -> bool {
    HAS_RECORDS.load(Ordering::Relaxed)
}

pub fn set_runtime(path: &Path) {
    if RUNTIME.set(Box::new(path.into())).is_ok() {
        announce_to_job(path);
    }
}

/// For a program that opens HIP itself, and may call only functions that hipshim does not export.
pub fn note_hip_lookup() {
    static IS_NOTED: AtomicBool = AtomicBool::new(false);
    if !IS_NOTED.swap(true, Ordering::Relaxed) && RUNTIME.get().is_none() {
        announce_to_job(Path::new(""));
    }
}

/// Tells `hipshim run` that this process has HIP, in case it dies before its first call. The settings are not fixed by it.
fn announce_to_job(runtime: &Path) -> Option<()> {
    let (job, _uncancellable) = (job().filter(|_| !has_records())?, os::Uncancellable::begin());
    let (settings, values) = config::from_current_environment();
    if settings.disable {
        return None;
    }
    let directory = env::current_dir().unwrap_or_default();
    let start = Start {
        process: Process { runtime: clipped_path(runtime).into(), ..this_process(values) },
        is_provisional: true,
        environment: environment(),
        outputs: Output::all(&settings, |pattern| directory.join(pattern.expand())),
        ..Start::default()
    };
    open_journal(job, &start).map(drop)
}

fn job() -> Option<Job> {
    Job::parse(&env::var(Job::VARIABLE).ok()?)
}

fn open_journal(job: Job, start: &Start) -> Option<Writer> {
    let can_write = !start.outputs.is_empty() && start.outputs.iter().all(|to| job.can_write(to.path()));
    let mut journal = can_write.then(|| Writer::open(job))?.ok()?;
    journal.append(start).ok().map(|()| journal)
}

pub fn add_target(target: &Target) {
    let name = target.to_string();
    TARGETS.iter().find(|known| *known.get_or_init(|| Box::new(name.clone())) == name);
}

/// The program or library at `address`. It is named at once, since it may be gone by the exit.
pub fn file_at(address: usize) -> FileIndex {
    let file = os::file_mapped_at(address)?;
    let is_it = |known: &Arc<Path>| known.as_os_str() == file.as_os_str();
    with_records(|records| {
        if records.files.len() < MOST_FILES && !records.files.iter().any(is_it) {
            records.push(Record::File(clipped_path(&file)), None, Instant::now());
            records.files.push(Arc::clone(&file));
        }
        records.files.iter().position(is_it)
    })
}

pub(super) fn add(record: Record, started: Option<Instant>, now: Instant) {
    let line = with_records(|records| {
        let line = logger::wants_events().then(|| debug_log::describe(&record, &records.files));
        records.push(record, started, now);
        line.flatten()
    });
    match (line, started) {
        (Some(line), Some(started)) => {
            logger::log_event(format_args!("{line} in {} us", (now - started).as_micros()))
        }
        (Some(line), None) => logger::log_event(format_args!("{line}")),
        (None, _) => {}
    }
}

fn with_records<T>(work: impl FnOnce(&mut Records) -> T) -> T {
    let _uncancellable = os::Uncancellable::begin();
    let mut guard = RECORDS.lock();
    let records = of_this_process(&mut guard).get_or_insert_with(Records::new);
    if let (false, Some(runtime)) = (records.has_runtime, RUNTIME.get()) {
        records.has_runtime = true;
        records.push(Record::Runtime(clipped_path(runtime)), None, Instant::now());
    }
    while let Some(target) = TARGETS.get(records.targets).and_then(OnceBox::get) {
        records.targets += 1;
        records.push(Record::Target(target.into()), None, Instant::now());
    }
    work(records)
}

fn clipped_path(path: &Path) -> Cow<'_, str> {
    record_text(path.as_os_str().as_encoded_bytes())
}

/// A child reports its own work alone, and must not write to its parent's journal. The process id shows
/// that this is a child, even one that no fork handler ran in.
fn of_this_process(records: &mut Option<Records>) -> &mut Option<Records> {
    // Freeing the parent's records would only copy their pages.
    std::mem::forget(records.take_if(|records| records.start.process.pid != process::id()));
    records
}

/// The report so far. From now on records are made, if they were not.
pub fn report_so_far() -> Report {
    if !is_wanted() {
        BEGAN_LATE.store(RUNTIME.get().is_some(), Ordering::Relaxed);
        WAS_ASKED.store(true, Ordering::Relaxed);
    }
    let _uncancellable = os::Uncancellable::begin();
    // Until the first record, no fork handler may be there to protect the lock.
    let tally = has_records()
        .then(|| of_this_process(&mut RECORDS.lock()).as_ref().map(|records| records.tally.clone()));
    tally.flatten().unwrap_or_else(|| Tally::new(&start())).into_report()
}

/// Writes what was asked for, unless `hipshim run` will.
pub fn finish() {
    let _uncancellable = os::Uncancellable::begin();
    let mut guard = RECORDS.lock();
    let Some(records) = of_this_process(&mut guard) else { return };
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
        let (start, job) = (start(), job());
        let journal = job.clone().and_then(|job| open_journal(job, &start));
        Records {
            epoch: (Instant::now(), UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos() as u64),
            files: Vec::new(),
            has_runtime: false,
            targets: 0,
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

/// The program's path. One that is started through the dynamic loader has the loader for its executable.
fn program() -> Option<PathBuf> {
    let is_loader = |path: &PathBuf| {
        path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"ld-linux"))
    };
    env::current_exe().ok().filter(|path| !is_loader(path)).or_else(os::invoked_as)
}

fn this_process(settings: BTreeMap<String, String>) -> Process {
    let host = std::fs::read("/proc/sys/kernel/hostname").unwrap_or_default();
    Process {
        program: clipped_path(&program().unwrap_or_default()).into(),
        host: text_from_bytes(host.trim_ascii()),
        pid: process::id(),
        rank: hipshim_settings::rank(),
        started_ms: UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as u64,
        hipshim_version: env!("CARGO_PKG_VERSION").into(),
        settings,
        partial: BEGAN_LATE.load(Ordering::Relaxed),
        ..Process::default()
    }
}

/// A very long value would not fit in the journal.
fn environment() -> Vec<(OsString, OsString)> {
    env::vars_os().filter(|(name, value)| shapes_hip(name) && value.len() <= LONGEST_TEXT).collect()
}

fn start() -> Start {
    let settings = config::settings();
    Start {
        process: this_process(config::values_in_force()),
        is_provisional: false,
        environment: environment(),
        is_kernels_mode: settings.lazy == Lazy::Kernels,
        outputs: Output::all(settings, config::resolve),
    }
}
