//! `HIPSHIM_TRACE`: the module calls in time, in the Chrome JSON object format.

use std::io::{self, Write};
use std::time::{Duration, Instant};

use hipshim_report::Process;
use serde_json::{Value, json};

use super::Event;
use super::report::text;
use crate::hip::Error;
use crate::module::{LoadOutcome, ModuleInfo, Source};
use crate::os;

/// About 20 MB in memory, and as much in the file.
const MOST_ENTRIES: usize = 1 << 17;

#[derive(Default)]
pub struct Timeline {
    entries: Vec<Entry>,
    dropped: u64,
    live_bytes: u64,
}

struct Entry {
    start: Instant,
    thread: i32,
    what: What,
}

enum What {
    Call { name: &'static str, took: Duration, outcome: Result<ModuleInfo, Error>, source: Option<Source> },
    LiveBytes(u64),
}

impl Timeline {
    pub fn add(&mut self, event: &Event, now: Instant) {
        let mut call = |name, started: Option<Instant>, outcome, source: Option<&Source>| {
            let start = started.unwrap_or(now);
            self.push(start, What::Call { name, took: now - start, outcome, source: source.cloned() });
        };
        match *event {
            Event::Loaded { module, origin, outcome, started, .. } => {
                let name = match outcome {
                    LoadOutcome::Loaded => "load",
                    LoadOutcome::Deferred => "deferred load",
                    LoadOutcome::Shared | LoadOutcome::Reused => "hit",
                };
                call(name, started, Ok(module), Some(&origin.source));
            }
            Event::LoadFailed { origin, code, started } => {
                call("failed load", started, Err(code), Some(&origin.source))
            }
            Event::Unloaded { module, started } => call("unload", started, Ok(module), None),
            Event::RealLoad { module, started, symbol, .. } => {
                if symbol.is_some() {
                    call("load", started, Ok(module), None);
                }
                self.count(self.live_bytes.saturating_add(module.bytes));
            }
            Event::Removed { module, was_on_device: true, evicted } => {
                if evicted {
                    call("eviction", None, Ok(module), None);
                }
                self.count(self.live_bytes.saturating_sub(module.bytes));
            }
            _ => {}
        }
    }

    fn count(&mut self, live_bytes: u64) {
        self.live_bytes = live_bytes;
        // Timed under the recorder's lock, unlike the calls, so that the values stay in order.
        self.push(Instant::now(), What::LiveBytes(live_bytes));
    }

    fn push(&mut self, start: Instant, what: What) {
        if self.entries.len() < MOST_ENTRIES && self.entries.try_reserve(1).is_ok() {
            self.entries.push(Entry { start, thread: os::thread_id(), what });
        } else {
            self.dropped += 1;
        }
    }

    /// One event on each line, so that no more than one is ever in memory as JSON.
    pub fn write_json(&self, process: &Process, out: &mut dyn Write) -> io::Result<()> {
        let pid = process.pid;
        let about = json!({ "process": process, "dropped_events": self.dropped });
        let title =
            json!({ "name": "process_name", "ph": "M", "pid": pid, "args": { "name": process.program } });
        write!(out, "{{\"otherData\":{about},\n\"traceEvents\":[\n{title}")?;

        let starts = || self.entries.iter().map(|entry| entry.start);
        if let Some((first, last)) = starts().min().zip(starts().max()) {
            for entry in &self.entries {
                write!(out, ",\n{}", entry.to_json(pid, micros(entry.start - first)))?;
            }
            if self.dropped > 0 {
                let name = format!("the timeline is full: {} later events were dropped", self.dropped);
                let ts = micros(last - first);
                write!(
                    out,
                    ",\n{}",
                    json!({ "name": name, "ph": "i", "s": "p", "ts": ts, "pid": pid, "tid": pid })
                )?;
            }
        }
        out.write_all(b"\n]}\n")
    }
}

impl Entry {
    fn to_json(&self, pid: u32, ts: f64) -> Value {
        let tid = self.thread;
        match &self.what {
            What::LiveBytes(bytes) => {
                let args = json!({ "bytes": bytes });
                json!({ "name": "live bytes", "ph": "C", "ts": ts, "pid": pid, "tid": tid, "args": args })
            }
            What::Call { name, took, outcome, source } => {
                let path = match source {
                    Some(Source::File(path)) => Some(text(path)),
                    _ => None,
                };
                let args = match outcome {
                    Ok(ModuleInfo { id, device, key, bytes }) => {
                        let key = key.map(|key| key.to_string());
                        json!({ "module": id, "device": device, "key": key, "bytes": bytes, "path": path })
                    }
                    Err(code) => json!({ "code": code.number(), "error": code.name(), "path": path }),
                };
                let dur = micros(*took);
                json!({ "name": name, "ph": "X", "ts": ts, "dur": dur, "pid": pid, "tid": tid, "args": args })
            }
        }
    }
}

fn micros(time: Duration) -> f64 {
    time.as_nanos() as f64 / 1000.0
}
