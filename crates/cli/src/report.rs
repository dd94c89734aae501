//! `hipshim report`: sums the reports of a job.

use std::collections::HashSet;
use std::fs;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, bail};
use hipshim_report::{Layout, Report};

use crate::output;

/// A process's host, pid, start time and rank, which are equal in two reports of it.
type Identity = (String, u32, u64, Option<u32>);

/// Merge JSON reports into one summary
///
/// HIPSHIM_REPORT=FILE, or `hipshim run --report FILE`, writes a report. With %r or %p in the path,
/// each rank or process of a torchrun, MPI or Slurm job has its own.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  hipshim report job-*.json
  hipshim report --json job-*.json > merged.json")]
pub struct Args {
    /// Report files; - is standard input
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,

    /// The most rows in each table
    #[arg(long, value_name = "N", default_value_t = Layout::DEFAULT_ROWS)]
    top: usize,

    /// Print the merged report as JSON, with every row
    #[arg(long)]
    json: bool,
}

pub fn main(args: Args) -> anyhow::Result<ExitCode> {
    let (mut reports, mut seen) = (Vec::new(), HashSet::new());
    let mut is_whole = true;
    for path in &args.files {
        if let Err(error) = add_file(path, &mut reports, &mut seen) {
            output::error(&error.context(format!("{path:?}")));
            is_whole = false;
        }
    }
    // No sum is printed, since one that lacks some ranks would look complete.
    if !is_whole {
        return Ok(ExitCode::FAILURE);
    }

    let merged = Report::sum(reports);
    if args.json {
        merged.write_json(&mut io::stdout().lock())?;
    } else {
        write!(output::stdout(), "{}", merged.summary(Layout { colour: true, rows: args.top }))?;
    }
    Ok(ExitCode::SUCCESS)
}

fn add_file(path: &Path, reports: &mut Vec<Report>, seen: &mut HashSet<Identity>) -> anyhow::Result<()> {
    let bytes = read(path).context("cannot read it")?;
    // The decoder follows a byte order mark: Windows editors add one, and PowerShell's `>` writes UTF-16.
    let (text, ..) = encoding_rs::UTF_8.decode(&bytes);
    for report in Report::read_json(&text).map_err(anyhow::Error::msg)? {
        let processes: Vec<Identity> =
            report.processes.iter().map(|it| (it.host.clone(), it.pid, it.started_ms, it.rank)).collect();
        match processes.iter().filter(|process| seen.contains(process)).count() {
            0 => {
                seen.extend(processes);
                reports.push(report);
            }
            known if known == processes.len() => {
                output::note(format_args!("{path:?} repeats an earlier report, which counts once"))
            }
            _ => bail!("some of its processes are in an earlier file too; give each process once"),
        }
    }
    Ok(())
}

fn read(path: &Path) -> io::Result<Vec<u8>> {
    if path != Path::new("-") {
        return fs::read(path);
    }
    let mut bytes = Vec::new();
    io::stdin().read_to_end(&mut bytes).map(|_| bytes)
}
