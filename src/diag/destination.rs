//! Writing the report, the timeline and the dumps.

use std::io::{self, IsTerminal, Write};
use std::path::{Path, PathBuf};
use std::{env, process};

use hipshim_journal::{Job, named_descriptor, write_whole};
use hipshim_report::record::Output;
use hipshim_report::{Layout, Report, Timeline, write_timelines};

use super::logger::{cannot_write, log_line};
use crate::os;

/// A failure costs a warning and nothing more.
pub fn write(what: &'static str, path: PathBuf, fill: &dyn Fn(&mut dyn Write) -> io::Result<()>) {
    if let Err(error) = os::output::without_signals(|| write_whole(&path, fill)) {
        log_line!(WriteFailed, "{}", cannot_write(what, &path, error));
    }
}

/// For a process that reports for itself.
pub fn deliver(output: &Output, report: &Report, timeline: &Timeline, job: Option<&Job>) {
    let path = || beside_results_of(job, output.path());
    match output {
        Output::Summary => {
            let layout = Layout { colour: wants_colour(), rows: Layout::DEFAULT_ROWS };
            // In one write, so that the summaries of a job's ranks do not interleave.
            os::output::to_stderr(report.summary(layout).to_string().as_bytes());
        }
        Output::Json(_) => write("the report", path(), &|out| report.write_json(out)),
        Output::Timeline(_) => {
            let timelines: Vec<_> = report.processes.iter().zip([timeline]).collect();
            write("the timeline", path(), &|out| write_timelines(&timelines, out));
        }
    }
}

/// A process that outlives `hipshim run`, or cannot reach it, must not replace what the job has written.
fn beside_results_of(job: Option<&Job>, path: &Path) -> PathBuf {
    let file = path.metadata().ok().filter(|found| found.is_file() && named_descriptor(path).is_none());
    let mut name = path.as_os_str().to_owned();
    if job
        .zip(file.and_then(|file| file.modified().ok()))
        .is_some_and(|(job, written)| written > job.started())
    {
        name.push(format!(".{}", process::id()));
    }
    name.into()
}

fn wants_colour() -> bool {
    io::stderr().is_terminal()
        && env::var_os("NO_COLOR").is_none_or(|refusal| refusal.is_empty())
        && env::var_os("TERM").is_some_and(|terminal| terminal != "dumb")
}
