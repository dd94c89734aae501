//! Adds one process's records up, in memory that does not grow with the length of a run. Records of different
//! threads can arrive out of order.

mod binaries;
mod contents;
mod copies;
mod names;
mod released;

use std::collections::BTreeMap;

use self::binaries::Binaries;
use self::contents::Contents;
use self::copies::{Copies, Repeat};
use self::names::Names;
use self::released::Released;
use crate::merge::Merge;
use crate::model::{Activity, Caller, Cost, ErrorCount, Problem, Process, Report, reason};
use crate::record::{
    Call, FileIndex, Files, HipError, MAX_NAME_BYTES, ModuleCopy, Outcome, Part, Record, Start, TimedRecord,
};
use crate::words::clipped;

/// The first are the likeliest causes of the rest.
const MAX_PROBLEMS: usize = 20;

#[derive(Clone, Default)]
pub struct Tally {
    process: Process,
    report: Report,
    files: Files,
    callers: BTreeMap<FileIndex, Caller>,
    contents: Contents,
    copies: Copies,
    binaries: Binaries,
    names: Names,
    released: Released,
    /// By device.
    reserves: BTreeMap<i32, u64>,
    /// The calls that have begun and not finished, each with its thread, oldest first.
    unfinished: Vec<(i32, Activity)>,
}

impl Tally {
    pub fn new(start: &Start) -> Self {
        Tally {
            process: start.process.clone(),
            copies: Copies::new(start.is_kernels_mode),
            ..Tally::default()
        }
    }

    pub fn add(&mut self, timed: &TimedRecord) {
        let (report, ns) = (&mut self.report, timed.took_ns);
        match timed.record {
            Record::File(ref path) => self.files.0.push(path.to_string()),
            Record::Runtime(ref path) => self.process.runtime = path.to_string(),
            Record::Target(ref target) => self.process.targets.push(target.to_string()),
            Record::RealLoad { module, ref call, bytes, part, .. } => {
                self.real_load(module, call, Cost { loads: 1, bytes, ns, peak_bytes: 0 }, part)
            }
            Record::Loaded { module, ref call, outcome, ref unshared, sliced_kernels } => {
                report.kernels_available.merge(sliced_kernels.unwrap_or(0));
                if outcome != Outcome::Loaded {
                    report.shared_or_deferred.merge(Cost {
                        loads: 1,
                        bytes: module.bytes,
                        ns,
                        peak_bytes: 0,
                    });
                }
                self.count_load(module, call);
                let repeat = self.add_handle(module, unshared.as_deref());
                if let Outcome::Loaded | Outcome::Lazy = outcome {
                    self.count_repeat(module, &repeat);
                    let copy = self.copies.get_or_add(module);
                    (copy.bytes, copy.repeat, copy.is_sliced) =
                        (module.code_bytes, repeat, sliced_kernels.is_some());
                } else {
                    self.hit(module, outcome);
                }
            }
            Record::LoadFailed { ref error, .. } => {
                report.failed_loads += 1;
                count_error(&mut report.load_errors, error, None);
            }
            Record::Found { module, ref name } => self.found(module, name),
            Record::Missed { ref name } => {
                report.dropped_events += u64::from(self.names.missed(name).is_none())
            }
            Record::Fallback => report.fallbacks += 1,
            Record::CacheLookup { hit: true } => report.cache_hits += 1,
            Record::CacheLookup { hit: false } => report.cache_misses += 1,
            Record::Reserve { device, bytes } => {
                self.reserves.insert(device, bytes);
                report.reserve_bytes = report.reserve_bytes.max(self.reserves.values().sum());
            }
            Record::Unloaded(module) => self.remove_handle(module),
            Record::Kept(module) => self.copies.get(module).into_iter().for_each(|copy| copy.kept += 1),
            Record::Pinned(module) => {
                self.copies.get(module).into_iter().for_each(|copy| copy.is_pinned = true)
            }
            Record::Removed { module, evicted } => {
                report.evictions += u64::from(evicted);
                self.copies.remove(module, report);
            }
            Record::Sticky { ref error, ref left_by } => {
                report.sticky_errors += 1;
                count_error(&mut report.unread_errors, error, left_by.as_deref());
            }
            Record::BinaryRegistered { binary, held_back } => {
                report.dropped_events += u64::from(self.binaries.registered(binary, held_back, ns).is_none())
            }
            Record::BinaryUsed { binary, ref symbol, sliced_kernels } => {
                report.kernels_available.merge(sliced_kernels);
                self.binaries.used(binary, ns);
                self.process.newest_kernel = Some(clipped_name(symbol));
            }
            Record::BinaryPart { part, bytes, .. } => {
                count_part(report, part, Cost { loads: 1, bytes, ns, peak_bytes: 0 })
            }
            Record::Problem { ref id, ref text } => {
                let has_room = report.problems.len() < MAX_PROBLEMS;
                report.problems.extend(has_room.then(|| Problem {
                    id: id.to_string(),
                    text: text.to_string(),
                    count: 1,
                }));
            }
            Record::Began { first_use, ref call, ref symbol } => {
                let (path, kernel) =
                    (call.path.as_deref().map(Into::into), symbol.as_deref().map(clipped_name));
                let caller = self.files.path(call.caller).into();
                self.unfinished.push((timed.thread, Activity { first_use, path, kernel, caller }));
            }
            Record::Finished => {
                if let Some(index) = self.unfinished.iter().rposition(|(thread, _)| *thread == timed.thread) {
                    self.unfinished.remove(index);
                }
            }
            Record::Exit => {}
        }
    }

    fn real_load(&mut self, module: ModuleCopy, call: &Call, cost: Cost, part: Part) {
        let report = &mut self.report;
        report.real_loads += 1;
        report.real_load_bytes.merge(cost.bytes);
        report.real_load_ns.merge(cost.ns);
        if part != Part::Whole || self.copies.get_or_add(module).is_sliced {
            count_part(report, part, cost);
        }
        self.copies.real_load(
            module,
            cost,
            if part == Part::Whole { module.code_bytes } else { cost.bytes },
            report,
        );
        let (real_load_bytes, real_load_ns) = (cost.bytes, cost.ns);
        let row = Caller { real_loads: 1, real_load_bytes, real_load_ns, ..Caller::default() };
        self.callers.entry(call.caller).or_default().merge(row);
        if let Some(content) = self.contents.get_or_add(module) {
            content.row.real_loads += 1;
            content.row.real_load_ns.merge(cost.ns);
        }
    }

    fn count_load(&mut self, module: ModuleCopy, call: &Call) {
        self.report.loads += 1;
        self.callers.entry(call.caller).or_default().loads += 1;
        let Some(row) = self.contents.get_or_add(module).map(|content| &mut content.row) else {
            return self.report.dropped_events += 1;
        };
        if row.loads == 0 {
            row.caller = self.files.path(call.caller).into();
        }
        row.loads += 1;
        if row.path.is_none() {
            row.path = call.path.as_deref().map(Into::into);
        }
    }

    /// Says why the handle's load was a repeat, if it was one.
    fn add_handle(&mut self, module: ModuleCopy, unshared: Option<&str>) -> Option<Repeat> {
        self.copies.add_handle(module);
        // Images with no key share one row, but may differ, so none of them counts as a repeat.
        let content = module.key.and(self.contents.get(module))?;
        content.is_keepable = unshared.is_none();
        let earlier_handles = content.handles.get(&module.device).copied();
        *content.handles.entry(module.device).or_default() += 1;

        let keep_needed = match (earlier_handles?, unshared) {
            (_, Some(why)) => return Some(Repeat::Unshared(why.into())),
            (0, None) => self.released.take(module),
            // This is a shared load, or a reload whose unload has not been recorded yet.
            (_, None) => return Some(Repeat::Reload),
        };
        let Some(bytes) = keep_needed else { return Some(Repeat::Unshared(reason::LONG_UNLOADED.into())) };
        self.report.keep_needed_bytes = self.report.keep_needed_bytes.max(bytes);
        Some(Repeat::Reload)
    }

    fn count_repeat(&mut self, module: ModuleCopy, repeat: &Option<Repeat>) {
        match (repeat, self.contents.get(module)) {
            (Some(Repeat::Unshared(why)), Some(content)) => content.row.unshared.merge(Some(why.clone())),
            (Some(Repeat::Reload), _) => {
                self.report.keep_needed_bytes = self.report.keep_needed_bytes.max(module.bytes)
            }
            _ => {}
        }
    }

    fn hit(&mut self, module: ModuleCopy, outcome: Outcome) {
        self.report.shared_loads += 1;
        self.report.bytes_saved.merge(module.bytes);
        if let (Outcome::Reused, Some(copy)) = (outcome, self.copies.get(module)) {
            copy.kept -= 1;
        }
    }

    fn remove_handle(&mut self, module: ModuleCopy) {
        self.report.unloads += 1;
        self.copies.remove_handle(module);
        let Some(content) = self.contents.get(module) else { return };
        let Some(handles @ 1..) = content.handles.get_mut(&module.device) else { return };
        *handles -= 1;
        if *handles == 0 && content.is_keepable {
            self.released.add(module);
        }
    }

    fn found(&mut self, module: ModuleCopy, name: &str) {
        self.names.found(name);
        self.copies.get(module).into_iter().for_each(|copy| copy.symbols_found += 1);
        // An enumeration has no name.
        let name = (!name.is_empty()).then(|| clipped_name(name));
        if let Some(content) = self.contents.get_or_add(module) {
            content.row.used = true;
            content.row.kernel.merge(name.clone());
        }
        self.process.newest_kernel = name;
    }

    pub fn into_report(self) -> Report {
        let unfinished = self.unfinished.into_iter().map(|(_, activity)| activity).collect();
        let named = |(file, row)| Caller { path: self.files.path(file).into(), ..row };
        let mut report = Report {
            processes: vec![Process { unfinished, ..self.process }],
            live_handles: self.report.loads.saturating_sub(self.report.unloads),
            modules: self.contents.into_rows(),
            callers: self.callers.into_iter().map(named).collect(),
            libraries: self.binaries.into_rows(&self.files),
            missing_kernels: self.names.into_missing(),
            ..self.report
        };
        if !self.copies.is_kernels_mode && report.compiled_in().used_binaries > 0 {
            report.whole_binaries_ns = report.compiled_in().ns;
        }
        self.copies.finish(&mut report);
        Report::sum([report])
    }
}

/// For code that is sliced.
fn count_part(report: &mut Report, part: Part, cost: Cost) {
    match part {
        Part::Slice => report.slices.merge(cost),
        Part::WorkingSet { kernels } => {
            report.working_sets.merge(cost);
            report.working_set_kernels.merge(kernels);
        }
        Part::Whole => report.loaded_whole.merge(cost),
    }
}

fn clipped_name(name: &str) -> String {
    clipped(name.as_bytes(), MAX_NAME_BYTES).into()
}

/// There is a row for each code, and HIP has few.
fn count_error(errors: &mut Vec<ErrorCount>, error: &HipError, call: Option<&str>) {
    match errors.iter_mut().find(|row| row.code == error.code) {
        Some(row) => row.count += 1,
        None => errors.push(ErrorCount {
            code: error.code,
            name: error.name.to_string(),
            call: call.map(Into::into),
            count: 1,
        }),
    }
}
