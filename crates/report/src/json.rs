//! The report as a file.

use std::{fmt, io};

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
    /// For scripts. Readers work it out again, so that it fits the merged numbers.
    advice: Vec<Advice>,
}

/// Read first and alone, as a newer file may have any shape.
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

#[derive(Debug)]
pub enum ReadError {
    Empty,
    NotJson,
    Truncated,
    Timeline,
    NotAReport,
    TooNew(u64),
    Lacks(&'static str),
    Invalid(serde_json::Error),
}

impl fmt::Display for ReadError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const HOW: &str = "HIPSHIM_REPORT=FILE writes one";
        match self {
            ReadError::Empty => f.write_str("the file is empty"),
            ReadError::NotJson => write!(f, "this is not a JSON report; {HOW}"),
            ReadError::Truncated => f.write_str("the JSON is truncated"),
            ReadError::Timeline => f.write_str("this is a timeline, not a report; open it in Perfetto"),
            ReadError::NotAReport => write!(f, "this JSON is not a hipshim report; {HOW}"),
            ReadError::TooNew(version) => write!(
                f,
                "the report has format version {version}, and this hipshim reads up to {FORMAT_VERSION}; upgrade hipshim"
            ),
            ReadError::Lacks(field) => write!(f, "the report has no \"{field}\""),
            ReadError::Invalid(error) => write!(f, "the report is damaged: {error}"),
        }
    }
}

impl std::error::Error for ReadError {}

impl From<serde_json::Error> for ReadError {
    fn from(error: serde_json::Error) -> Self {
        if error.is_eof() { ReadError::Truncated } else { ReadError::Invalid(error) }
    }
}

impl Report {
    pub fn write_json(&self, mut out: &mut dyn io::Write) -> io::Result<()> {
        let file =
            Written { format: FORMAT, format_version: FORMAT_VERSION, report: self, advice: self.advice() };
        serde_json::to_writer_pretty(&mut out, &file)?;
        out.write_all(b"\n")
    }

    /// Reads a file: one report, or several that were joined with `cat`.
    pub fn read_json(text: &str) -> Result<Vec<Report>, ReadError> {
        match text.trim_start().chars().next() {
            None => return Err(ReadError::Empty),
            Some('{') => {}
            Some('[') => return Err(ReadError::NotAReport),
            Some(_) => return Err(ReadError::NotJson),
        }
        for label in serde_json::Deserializer::from_str(text).into_iter::<Label>() {
            label?.check()?;
        }
        Ok(serde_json::Deserializer::from_str(text).into_iter().collect::<Result<_, _>>()?)
    }
}

impl Label {
    fn check(self) -> Result<(), ReadError> {
        if self.format.is_none_or(|format| format != FORMAT) {
            return Err(self.trace_events.map_or(ReadError::NotAReport, |_| ReadError::Timeline));
        }
        match self.format_version {
            None | Some(0) => return Err(ReadError::Lacks("format_version")),
            Some(version) if version > FORMAT_VERSION => return Err(ReadError::TooNew(version)),
            Some(_) => {}
        }
        let required = [
            ("loads", self.loads),
            ("real_loads", self.real_loads),
            ("unloads", self.unloads),
            ("live_handles", self.live_handles),
        ];
        required.into_iter().try_for_each(|(name, field)| field.map(drop).ok_or(ReadError::Lacks(name)))
    }
}
