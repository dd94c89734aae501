//! Adds events up. Those of different threads can arrive in another order than they happened in.

use std::time::Instant;

use hipshim_report::{Cost, ErrorCount, Process, Report, reason};

use super::callers::Callers;
use super::contents::Contents;
use super::names::{self, Names};
use super::released::Released;
use super::{Map, text};
use crate::diag::Event;
use crate::hip::Error;
use crate::module::{LoadOutcome, ModuleInfo, Origin, Source, Unshared};
use crate::stats::Stats;

#[derive(Default)]
pub struct Tally {
    report: Report,
    contents: Contents,
    callers: Callers,
    names: Names,
    released: Released,
    is_runtime_warm: bool,
    /// The modules that are in the table now, by id. Each is charged for when it leaves, or at exit.
    open: Map<u64, Account>,
}

/// What one copy of some code has cost, and to whom.
struct Account {
    module: ModuleInfo,
    /// `None` until it reaches the device.
    real_ns: Option<u64>,
    /// `None` if it was loaded before a `fork`.
    cause: Option<Cause>,
    caller: Option<usize>,
    could_defer: bool,
    is_used: bool,
}

/// Why a load made a new copy.
#[derive(Clone, Copy)]
enum Cause {
    FirstLoad,
    Reload,
    Unshared(&'static str),
}

impl Tally {
    pub fn add(&mut self, event: &Event, now: Instant) {
        let took = |started: Option<Instant>| started.map_or(0, |started| (now - started).as_nanos() as u64);
        match *event {
            Event::Loaded { module, origin, outcome, unshared, could_defer, started, .. } => {
                let caller = self.callers.index_of(origin);
                self.count_load(module, origin, caller);
                let cause = self.hold(module, unshared);
                if let LoadOutcome::Loaded | LoadOutcome::Deferred = outcome {
                    let account = self.account(module);
                    (account.cause, account.caller, account.could_defer) = (Some(cause), caller, could_defer);
                } else if let Some(content) = self.contents.of(module) {
                    content.hits += 1;
                    content.hit_ns += took(started);
                }
            }
            Event::RealLoad { module, started, .. } => self.placed(module, took(started)),
            Event::Found { module, name } => self.found(module, name),
            Event::Missed { name, .. } => {
                self.report.dropped_events += u64::from(self.names.missed(name).is_none())
            }
            Event::Unloaded { module, .. } => self.let_go(module),
            Event::Removed { module, .. } => {
                self.open.remove(&module.id).into_iter().for_each(|gone| self.charge(gone))
            }
            Event::LoadFailed { code, .. } => count_error(&mut self.report.load_errors, code, None),
            Event::Sticky { code, left_by } => count_error(&mut self.report.unread_errors, code, left_by),
            _ => {}
        }
    }

    fn account(&mut self, module: ModuleInfo) -> &mut Account {
        let new =
            Account { module, real_ns: None, cause: None, caller: None, could_defer: false, is_used: false };
        self.open.entry(module.id).or_insert(new)
    }

    fn count_load(&mut self, module: ModuleInfo, origin: &Origin, caller: Option<usize>) {
        let (content, caller) =
            (self.contents.of(module), caller.and_then(|index| self.callers.rows.get_mut(index)));
        self.report.dropped_events += u64::from(content.is_none() || caller.is_none());
        let caller_path = caller.map(|caller| {
            caller.loads += 1;
            &caller.path
        });
        let Some(row) = content.map(|content| &mut content.row) else { return };
        if row.loads == 0 {
            row.caller = caller_path.cloned().unwrap_or_default();
        }
        row.loads += 1;
        if let (None, Source::File(path)) = (&row.path, &origin.source) {
            row.path = Some(text(path));
        }
    }

    /// Notes a new handle, and says why its load was real, if it was.
    fn hold(&mut self, module: ModuleInfo, unshared: Option<Unshared>) -> Cause {
        // Images with no key share one row, and nothing says that they are equal.
        let Some(content) = module.key.and(self.contents.get(module)) else { return Cause::FirstLoad };
        content.is_keepable = unshared.is_none();
        let earlier_handles = content.handles.get(&module.device).copied();
        *content.handles.entry(module.device).or_default() += 1;

        let keep_needed = match (earlier_handles, unshared) {
            (None, _) => return Cause::FirstLoad,
            (_, Some(why)) => return Cause::Unshared(reason_for(why)),
            (Some(0), None) => self.released.take(module),
            // A hit, or a reload whose unload is still to be told of.
            (Some(_), None) => return Cause::Reload,
        };
        let Some(bytes) = keep_needed else { return Cause::Unshared(reason::LONG_UNLOADED) };
        self.report.keep_needed_bytes = self.report.keep_needed_bytes.max(bytes);
        Cause::Reload
    }

    fn let_go(&mut self, module: ModuleInfo) {
        let Some(content) = self.contents.get(module) else { return };
        let Some(handles @ 1..) = content.handles.get_mut(&module.device) else { return };
        *handles -= 1;
        if *handles == 0 && content.is_keepable {
            self.released.add(module);
        }
    }

    fn placed(&mut self, module: ModuleInfo, real_ns: u64) {
        self.account(module).real_ns = Some(real_ns);
        let is_first = !std::mem::replace(&mut self.is_runtime_warm, true);
        if let Some(content) = self.contents.of(module) {
            content.timed(real_ns, is_first);
        }
    }

    fn found(&mut self, module: ModuleInfo, name: &[u8]) {
        self.names.found(name);
        self.account(module).is_used = true;
        if let Some(content) = self.contents.of(module) {
            content.row.used = true;
            if content.row.kernel.is_none() && !name.is_empty() {
                content.row.kernel = Some(names::clipped(name));
            }
        }
    }

    fn charge(&mut self, Account { module, real_ns, cause, caller, could_defer, is_used }: Account) {
        let report = &mut self.report;
        let cost = Cost { loads: 1, bytes: module.bytes, ns: real_ns.unwrap_or(0) };
        if real_ns.is_none() {
            return cause.iter().for_each(|_| report.never_on_device.add(cost));
        }
        report.real_load_bytes += cost.bytes;
        report.real_load_ns += cost.ns;
        if !is_used {
            report.unused.add(cost);
            if could_defer {
                report.lazy_would_save.add(cost);
            }
        }
        match cause {
            Some(Cause::Unshared(why)) => report.unshared.entry(why.into()).or_default().add(cost),
            Some(Cause::Reload) => {
                report.reloads.add(cost);
                report.keep_needed_bytes = report.keep_needed_bytes.max(cost.bytes);
            }
            Some(Cause::FirstLoad) | None => {}
        }
        if let Some(caller) = caller.and_then(|index| self.callers.rows.get_mut(index)) {
            caller.real_loads += 1;
            caller.real_load_bytes += cost.bytes;
            caller.real_load_ns += cost.ns;
        }
        if let Some(content) = self.contents.get(module) {
            content.row.real_loads += 1;
            content.row.real_load_ns += cost.ns;
            if let Some(Cause::Unshared(why)) = cause {
                content.row.unshared.get_or_insert_with(|| why.into());
            }
        }
    }

    /// The counts are the table's own, so they agree with `hipshim_get_stats`.
    pub fn into_report(mut self, process: Process, stats: Stats) -> Report {
        std::mem::take(&mut self.open).into_values().for_each(|account| self.charge(account));
        let mut report = Report {
            processes: vec![process],
            loads: stats.loads,
            real_loads: stats.real_loads,
            shared_loads: stats.shared_loads,
            failed_loads: stats.failed_loads,
            unloads: stats.unloads,
            real_unloads: stats.real_unloads,
            live_handles: stats.live_handles,
            live_modules: stats.live_modules,
            live_bytes: stats.live_bytes,
            kept_modules: stats.kept_modules,
            kept_bytes: stats.kept_bytes,
            evictions: stats.evictions,
            pinned_modules: stats.pinned_modules,
            fallbacks: stats.fallbacks,
            sticky_errors: stats.sticky_errors,
            bytes_saved: stats.bytes_saved,
            time_saved_ns: self.contents.time_saved_ns(),
            modules: self.contents.into_rows(),
            callers: self.callers.rows,
            missing_kernels: self.names.into_missing(),
            ..self.report
        };
        report.tidy();
        report
    }
}

/// There is a row for each code, and HIP has few.
fn count_error(errors: &mut Vec<ErrorCount>, code: Error, call: Option<&str>) {
    match errors.iter_mut().find(|error| error.code == code.number()) {
        Some(error) => error.count += 1,
        None => errors.push(ErrorCount {
            code: code.number(),
            name: code.name().unwrap_or("HIP error").into(),
            call: call.map(Into::into),
            count: 1,
        }),
    }
}

fn reason_for(why: Unshared) -> &'static str {
    match why {
        Unshared::Off => reason::SHARING_OFF,
        Unshared::Private => reason::PRIVATE,
        Unshared::HasState(_) => reason::HAS_STATE,
        Unshared::AttributesChanged => reason::ATTRIBUTES_CHANGED,
        Unshared::UnknownFormat => reason::UNKNOWN_FORMAT,
        Unshared::PastLimit => reason::PAST_LIMIT,
        Unshared::Raced => reason::RACED,
    }
}
