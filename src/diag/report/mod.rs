//! `HIPSHIM_REPORT`: turns events into a [`Report`], in memory that does not grow with the length of a run.

mod callers;
mod contents;
mod names;
mod released;
mod tally;

use std::env;
use std::io::{self, IsTerminal};
use std::path::Path;

use hipshim_report::{Layout, Report, text_from_bytes};
use hipshim_settings::ReportTo;

pub use tally::Tally;

use super::destination;
use crate::os::output;

type Map<K, V> = rustc_hash::FxHashMap<K, V>;

pub fn deliver(report: &Report, to: &ReportTo) {
    match to {
        ReportTo::Stderr => {
            let layout = Layout { colour: wants_colour(), rows: Layout::DEFAULT_ROWS };
            // In one write, so that the summaries of a job's ranks do not interleave.
            output::to_stderr(report.summary(layout).to_string().as_bytes());
        }
        ReportTo::Stdout => {
            destination::write("the report", "/dev/stdout".into(), &|out| report.write_json(out))
        }
        ReportTo::File(path) => {
            destination::write("the report", destination::resolve(path), &|out| report.write_json(out))
        }
    }
}

fn wants_colour() -> bool {
    io::stderr().is_terminal()
        && env::var_os("NO_COLOR").is_none_or(|refusal| refusal.is_empty())
        && env::var_os("TERM").is_some_and(|terminal| terminal != "dumb")
}

pub fn text(path: &Path) -> String {
    text_from_bytes(path.as_os_str().as_encoded_bytes())
}
