//! The report as a file.

use std::io;

use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};

use crate::advice::Advice;
use crate::model::Report;

/// Goes up only when an older reader would misread the file. New fields leave it alone.
pub const FORMAT_VERSION: u64 = 1;
const FORMAT: &str = "hipshim-report";

#[derive(Serialize)]
struct Written<'a> {
    format: &'static str,
    format_version: u64,
    #[serde(flatten)]
    report: &'a Report,
    /// It is written for scripts and never read back, since merging changes the numbers behind it.
    advice: Vec<Advice>,
}

/// The fields that identify a report. They are checked first, since a newer format may have any shape.
#[derive(Deserialize)]
#[serde(expecting = "a report")]
struct Label {
    format: Option<serde_json::Value>,
    format_version: Option<u64>,
    #[serde(rename = "traceEvents")]
    trace_events: Option<IgnoredAny>,
    loads: Option<IgnoredAny>,
    real_loads: Option<IgnoredAny>,
    unloads: Option<IgnoredAny>,
    live_handles: Option<IgnoredAny>,
}

const HOW_TO_WRITE_ONE: &str = "HIPSHIM_REPORT=FILE writes one";

fn not_a_report() -> String {
    format!("this JSON is not a hipshim report; {HOW_TO_WRITE_ONE}")
}

fn damaged(error: serde_json::Error) -> String {
    if error.is_eof() { "the JSON is truncated".into() } else { format!("the report is damaged: {error}") }
}

impl Report {
    pub fn write_json(&self, mut out: &mut dyn io::Write) -> io::Result<()> {
        let file =
            Written { format: FORMAT, format_version: FORMAT_VERSION, report: self, advice: self.advice() };
        serde_json::to_writer_pretty(&mut out, &file)?;
        out.write_all(b"\n")
    }

    /// Reads a file: one report, or several that were joined with `cat`. An error is a clause for the user.
    pub fn read_json(text: &str) -> Result<Vec<Report>, String> {
        match text.trim_start().chars().next() {
            None => return Err("the file is empty".into()),
            Some('{') => {}
            Some('[') => return Err(not_a_report()),
            Some(_) => return Err(format!("this is not a JSON report; {HOW_TO_WRITE_ONE}")),
        }
        for label in serde_json::Deserializer::from_str(text).into_iter::<Label>() {
            label.map_err(damaged)?.check()?;
        }
        serde_json::Deserializer::from_str(text).into_iter().collect::<Result<_, _>>().map_err(damaged)
    }
}

impl Label {
    fn check(self) -> Result<(), String> {
        if self.format.is_none_or(|format| format != FORMAT) {
            let timeline = "this is a timeline, not a report; open it in Perfetto";
            return Err(self.trace_events.map_or_else(not_a_report, |_| timeline.into()));
        }
        if let Some(version) = self.format_version.filter(|&version| version > FORMAT_VERSION) {
            return Err(format!(
                "the report has format version {version}, and this hipshim reads up to {FORMAT_VERSION}; upgrade hipshim"
            ));
        }
        let required = [
            ("format_version", self.format_version.filter(|&version| version > 0).map(|_| IgnoredAny)),
            ("loads", self.loads),
            ("real_loads", self.real_loads),
            ("unloads", self.unloads),
            ("live_handles", self.live_handles),
        ];
        let missing = required.iter().find(|(_, field)| field.is_none());
        missing.map_or(Ok(()), |(name, _)| Err(format!("the report has no \"{name}\"")))
    }
}
