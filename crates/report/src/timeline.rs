//! `HIPSHIM_TRACE`: what processes loaded, and when, in the Chrome JSON object format.

use std::io::{self, Write};

use rustc_hash::FxHashMap;
use serde_json::{Value, json};

use crate::model::Process;
use crate::record::{Binary, Call, Entry, FileIndex, Files, LONGEST_NAME, ModuleCopy, Outcome, Record};
use crate::words::{clipped, demangled};

/// About 20 MB in memory, and twice that in the file.
const MOST_EVENTS: usize = 1 << 17;

/// One process's events.
#[derive(Default)]
pub struct Timeline {
    events: Vec<Event>,
    dropped: u64,
    files: Files,
    /// For the modules in `events`. A module's kernel is known only after its load.
    modules: FxHashMap<u64, ModuleFacts>,
    live_bytes: u64,
    counted_ns: u64,
    /// The calls that have begun and not finished, oldest first.
    unfinished: Vec<Event>,
}

#[derive(Default)]
struct ModuleFacts {
    caller: FileIndex,
    kernel: Option<Box<str>>,
    on_device: u64,
}

struct Event {
    name: &'static str,
    thread: i32,
    start_ns: u64,
    took_ns: u64,
    about: About,
    caller: FileIndex,
    path: Option<Box<str>>,
    kernel: Option<Box<str>>,
}

enum About {
    /// With the bytes that the event concerns, which for a slice are not the module's.
    Module(ModuleCopy, u64),
    Binary(Binary),
    Error(i32, Box<str>),
    Unfinished,
    LiveBytes(u64),
}

impl Event {
    fn new(entry: &Entry, name: &'static str, about: About) -> Event {
        let Entry { thread, end_ns, took_ns, .. } = *entry;
        let start_ns = end_ns.saturating_sub(took_ns);
        Event { name, thread, start_ns, took_ns, about, caller: None, path: None, kernel: None }
    }

    fn by(self, call: &Call) -> Event {
        Event { caller: call.caller, path: call.path.as_deref().map(Into::into), ..self }
    }

    fn of(self, symbol: Option<&str>) -> Event {
        Event { kernel: symbol.and_then(kernel_name), ..self }
    }
}

fn kernel_name(symbol: &str) -> Option<Box<str>> {
    (!symbol.is_empty()).then(|| clipped(symbol.as_bytes(), LONGEST_NAME).into())
}

impl Timeline {
    pub fn add(&mut self, entry: &Entry) {
        let event = |name, about| Event::new(entry, name, about);
        let whole = |module: ModuleCopy| About::Module(module, module.bytes);
        match entry.record {
            Record::File(ref path) => self.files.0.push(path.to_string()),
            Record::Loaded { module, ref call, outcome, .. } => {
                let name = match outcome {
                    Outcome::Loaded => "load",
                    Outcome::Deferred => "deferred load",
                    Outcome::Shared | Outcome::Reused => "hit",
                };
                self.note(module, call);
                self.push(event(name, whole(module)).by(call));
            }
            Record::RealLoad { module, ref call, bytes, is_slice, ref symbol } => {
                // Without a symbol it is part of a load call, which has its own event.
                if symbol.is_some() {
                    let name = if is_slice { "kernel load" } else { "load" };
                    self.push(event(name, About::Module(module, bytes)).by(call).of(symbol.as_deref()));
                }
                self.note(module, call).into_iter().for_each(|facts| facts.on_device += bytes);
                self.count(entry, self.live_bytes.saturating_add(bytes));
            }
            Record::LoadFailed { ref call, ref error } => {
                self.push(event("failed load", About::Error(error.code, error.name.as_ref().into())).by(call))
            }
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
                    self.count(entry, self.live_bytes.saturating_sub(bytes));
                }
            }
            Record::BinaryRegistered { binary, deferred } => self.push(event(
                if deferred { "deferred registration" } else { "registration" },
                About::Binary(binary),
            )),
            Record::BinaryUsed { binary, ref symbol } => {
                self.push(event("first use", About::Binary(binary)).of(Some(symbol)))
            }
            Record::Began { first_use, ref call, ref symbol } => {
                let name = if first_use { "unfinished first use" } else { "unfinished load" };
                self.unfinished.push(event(name, About::Unfinished).by(call).of(symbol.as_deref()));
            }
            Record::Finished => {
                if let Some(index) = self.unfinished.iter().rposition(|call| call.thread == entry.thread) {
                    self.unfinished.remove(index);
                }
            }
            _ => {}
        }
    }

    fn note(&mut self, module: ModuleCopy, call: &Call) -> Option<&mut ModuleFacts> {
        let new = ModuleFacts { caller: call.caller, ..ModuleFacts::default() };
        (self.events.len() < MOST_EVENTS).then(|| self.modules.entry(module.id).or_insert(new))
    }

    fn count(&mut self, entry: &Entry, live_bytes: u64) {
        self.live_bytes = live_bytes;
        // The values must stay in the order in which they were added up.
        self.counted_ns = entry.end_ns.max(self.counted_ns + 1);
        let counter = Event::new(entry, "live bytes", About::LiveBytes(live_bytes));
        self.push(Event { start_ns: self.counted_ns, ..counter });
    }

    fn push(&mut self, event: Event) {
        if self.events.len() < MOST_EVENTS && self.events.try_reserve(1).is_ok() {
            self.events.push(event);
        } else {
            self.dropped += 1;
        }
    }

    fn all(&self) -> impl Iterator<Item = &Event> {
        self.events.iter().chain(&self.unfinished)
    }

    fn to_json(&self, event: &Event, pid: u32, ts: f64) -> Value {
        let (mut caller, mut kernel) = (event.caller, event.kernel.as_deref());
        let (phase, mut args) = match &event.about {
            About::LiveBytes(bytes) => ("C", json!({ "bytes": bytes })),
            About::Module(module, bytes) => {
                let facts = self.modules.get(&module.id);
                caller = caller.or(facts.and_then(|facts| facts.caller));
                kernel = kernel.or(facts.and_then(|facts| facts.kernel.as_deref()));
                let key = module.key_text();
                ("X", json!({ "module": module.id, "device": module.device, "key": key, "bytes": bytes }))
            }
            About::Binary(binary) => {
                caller = binary.library;
                ("X", json!({ "binary": binary.id, "bytes": binary.bytes }))
            }
            About::Error(code, name) => ("X", json!({ "code": code, "error": name })),
            About::Unfinished => ("B", json!({})),
        };
        if phase != "C" {
            args["path"] = json!(event.path);
            args["kernel"] = json!(kernel.map(demangled));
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
