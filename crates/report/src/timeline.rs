//! `HIPSHIM_TRACE`: what processes loaded, and when, in the Chrome JSON object format.

use std::io::{self, Write};

use rustc_hash::FxHashMap;
use serde_json::{Value, json};

use crate::model::Process;
use crate::record::{
    Binary, Call, FileIndex, Files, MAX_NAME_BYTES, ModuleCopy, Outcome, Part, Record, TimedRecord,
};
use crate::words::{Spelling, clipped, demangled};

/// This many take about 20 MB in memory, and twice that in the file.
const MAX_EVENTS: usize = 1 << 17;

/// One process's events.
#[derive(Default)]
pub struct Timeline {
    events: Vec<TraceEvent>,
    dropped: u64,
    files: Files,
    /// For the modules in `events`. A module's kernel is known only after its load.
    modules: FxHashMap<u64, ModuleFacts>,
    live_bytes: u64,
    counted_ns: u64,
    /// The calls that have begun and not finished, oldest first.
    unfinished: Vec<TraceEvent>,
}

#[derive(Default)]
struct ModuleFacts {
    caller: FileIndex,
    kernel: Option<Box<str>>,
    on_device: u64,
}

struct TraceEvent {
    name: &'static str,
    thread: i32,
    start_ns: u64,
    took_ns: u64,
    subject: Subject,
    caller: FileIndex,
    path: Option<Box<str>>,
    kernel: Option<Box<str>>,
}

enum Subject {
    /// The number is the size of what was loaded: the module, or a slice of it.
    Module(ModuleCopy, u64),
    Binary(Binary),
    Error(i32, Box<str>),
    Unfinished,
    LiveBytes(u64),
}

impl TraceEvent {
    fn new(timed: &TimedRecord, name: &'static str, subject: Subject) -> TraceEvent {
        let TimedRecord { thread, end_ns, took_ns, .. } = *timed;
        let start_ns = end_ns.saturating_sub(took_ns);
        TraceEvent { name, thread, start_ns, took_ns, subject, caller: None, path: None, kernel: None }
    }

    fn with_call(self, call: &Call) -> TraceEvent {
        TraceEvent { caller: call.caller, path: call.path.as_deref().map(Into::into), ..self }
    }

    fn with_kernel(self, symbol: Option<&str>) -> TraceEvent {
        TraceEvent { kernel: symbol.and_then(kernel_name), ..self }
    }
}

fn kernel_name(symbol: &str) -> Option<Box<str>> {
    (!symbol.is_empty()).then(|| clipped(symbol.as_bytes(), MAX_NAME_BYTES).into())
}

impl Timeline {
    pub fn add(&mut self, timed: &TimedRecord) {
        let event = |name, subject| TraceEvent::new(timed, name, subject);
        let whole = |module: ModuleCopy| Subject::Module(module, module.bytes);
        match timed.record {
            Record::File(ref path) => self.files.0.push(path.to_string()),
            Record::Loaded { module, ref call, outcome, .. } => {
                let name = match outcome {
                    Outcome::Loaded => "load",
                    Outcome::Lazy => "deferred load",
                    Outcome::Shared | Outcome::Reused => "hit",
                };
                self.facts_of(module, call);
                self.push(event(name, whole(module)).with_call(call));
            }
            Record::RealLoad { module, ref call, bytes, part, ref symbol } => {
                // Without a symbol it is part of a load call, which has its own event.
                if symbol.is_some() {
                    let name = if part == Part::Whole { "load" } else { "kernel load" };
                    self.push(
                        event(name, Subject::Module(module, bytes))
                            .with_call(call)
                            .with_kernel(symbol.as_deref()),
                    );
                }
                self.facts_of(module, call).into_iter().for_each(|facts| facts.on_device += bytes);
                self.set_live_bytes(timed, self.live_bytes.saturating_add(bytes));
            }
            Record::LoadFailed { ref call, ref error } => self.push(
                event("failed load", Subject::Error(error.code, error.name.as_ref().into())).with_call(call),
            ),
            Record::Found { module, ref name } => {
                if let Some(facts @ ModuleFacts { kernel: None, .. }) = self.modules.get_mut(&module.id) {
                    facts.kernel = kernel_name(name);
                }
            }
            Record::Unloaded(module) => self.push(event("unload", whole(module))),
            Record::Removed { module, evicted } => {
                if evicted {
                    self.push(event("eviction", whole(module)));
                }
                if let Some(&ModuleFacts { on_device: bytes @ 1.., .. }) = self.modules.get(&module.id) {
                    self.set_live_bytes(timed, self.live_bytes.saturating_sub(bytes));
                }
            }
            Record::BinaryRegistered { binary, held_back } => self.push(event(
                if held_back { "deferred registration" } else { "registration" },
                Subject::Binary(binary),
            )),
            Record::BinaryUsed { binary, ref symbol, .. } => {
                self.push(event("first use", Subject::Binary(binary)).with_kernel(Some(symbol)))
            }
            Record::Began { first_use, ref call, ref symbol } => {
                let name = if first_use { "unfinished first use" } else { "unfinished load" };
                self.unfinished
                    .push(event(name, Subject::Unfinished).with_call(call).with_kernel(symbol.as_deref()));
            }
            Record::Finished => {
                if let Some(index) = self.unfinished.iter().rposition(|call| call.thread == timed.thread) {
                    self.unfinished.remove(index);
                }
            }
            _ => {}
        }
    }

    fn facts_of(&mut self, module: ModuleCopy, call: &Call) -> Option<&mut ModuleFacts> {
        let new = ModuleFacts { caller: call.caller, ..ModuleFacts::default() };
        (self.events.len() < MAX_EVENTS).then(|| self.modules.entry(module.id).or_insert(new))
    }

    fn set_live_bytes(&mut self, timed: &TimedRecord, live_bytes: u64) {
        self.live_bytes = live_bytes;
        // Threads record out of order, and a viewer sorts by time, so the counter's times must only rise.
        self.counted_ns = timed.end_ns.max(self.counted_ns + 1);
        let counter = TraceEvent::new(timed, "live bytes", Subject::LiveBytes(live_bytes));
        self.push(TraceEvent { start_ns: self.counted_ns, ..counter });
    }

    fn push(&mut self, event: TraceEvent) {
        if self.events.len() < MAX_EVENTS && self.events.try_reserve(1).is_ok() {
            self.events.push(event);
        } else {
            self.dropped += 1;
        }
    }

    fn all(&self) -> impl Iterator<Item = &TraceEvent> {
        self.events.iter().chain(&self.unfinished)
    }

    fn to_json(&self, event: &TraceEvent, pid: u32, ts: f64) -> Value {
        let (mut caller, mut kernel) = (event.caller, event.kernel.as_deref());
        let (phase, mut args) = match &event.subject {
            Subject::LiveBytes(bytes) => ("C", json!({ "bytes": bytes })),
            Subject::Module(module, bytes) => {
                let facts = self.modules.get(&module.id);
                caller = caller.or(facts.and_then(|facts| facts.caller));
                kernel = kernel.or(facts.and_then(|facts| facts.kernel.as_deref()));
                let key = module.key_text();
                ("X", json!({ "module": module.id, "device": module.device, "key": key, "bytes": bytes }))
            }
            Subject::Binary(binary) => {
                caller = binary.library;
                ("X", json!({ "binary": binary.id, "bytes": binary.bytes }))
            }
            Subject::Error(code, name) => ("X", json!({ "code": code, "error": name })),
            Subject::Unfinished => ("B", json!({})),
        };
        if phase != "C" {
            args["path"] = json!(event.path);
            args["kernel"] = json!(kernel.map(|name| demangled(name, Spelling::Name)));
            args["caller"] = json!(self.files.path(caller));
        }
        let mut json = json!({ "name": event.name, "ph": phase, "ts": ts, "pid": pid, "tid": event.thread, "args": args });
        if phase == "X" {
            json["dur"] = micros(event.took_ns).into();
        }
        json
    }
}

/// Writes one event on each line, so that no more than one is ever in memory as JSON.
pub fn write_timelines(processes: &[(&Process, &Timeline)], out: &mut dyn Write) -> io::Result<()> {
    let dropped: u64 = processes.iter().map(|(_, timeline)| timeline.dropped).sum();
    let all: Vec<&Process> = processes.iter().map(|(process, _)| *process).collect();
    let about = json!({ "process": all.first(), "processes": all, "dropped_events": dropped });
    write!(out, "{{\"otherData\":{about},\n\"traceEvents\":[")?;

    let events = processes.iter().flat_map(|(_, timeline)| timeline.all());
    let first_ns = events.map(|event| event.start_ns).min().unwrap_or(0);
    for (index, (Process { pid, program, .. }, timeline)) in processes.iter().enumerate() {
        let title = json!({ "name": "process_name", "ph": "M", "pid": pid, "args": { "name": program } });
        write!(out, "{}\n{title}", if index == 0 { "" } else { "," })?;
        let mut last = 0f64;
        for event in timeline.all() {
            let ts = micros(event.start_ns - first_ns);
            last = last.max(ts);
            write!(out, ",\n{}", timeline.to_json(event, *pid, ts))?;
        }
        if timeline.dropped > 0 {
            let name = format!("the timeline is full: {} later events were dropped", timeline.dropped);
            let mark = json!({ "name": name, "ph": "i", "s": "p", "ts": last, "pid": pid, "tid": pid });
            write!(out, ",\n{mark}")?;
        }
    }
    out.write_all(b"\n]}\n")
}

fn micros(ns: u64) -> f64 {
    ns as f64 / 1000.0
}
