//! Runs the probe in a process of its own, since a broken runtime or driver can crash or hang its caller.

use std::ffi::{CStr, OsStr};
use std::io::{BufRead, BufReader};
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, ExitStatus, Stdio};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;
use std::{env, thread};

use anyhow::Context;
use clap::ValueEnum;

use super::findings::{DONE, Findings, MARK, ProblemId, Task};

/// The probe must not overwrite the user's files, and its loads must be real.
const UNSET_IN_PROBE: [&str; 7] = [
    "HIPSHIM_REPORT",
    "HIPSHIM_TRACE",
    "HIPSHIM_DUMP",
    "HIPSHIM_LOG_FILE",
    "HIPSHIM_LAZY",
    "HIPSHIM_KEEP",
    "HIPSHIM_CACHE_SIZE",
];
pub const DEFAULT_TIMEOUT_SECONDS: u32 = 60;

#[derive(Clone, Copy)]
pub struct Probe<'a> {
    pub task: Task,
    /// The value of `LD_PRELOAD` that adds the shim.
    pub preload: Option<&'a OsStr>,
    /// How long each step may take.
    pub timeout: Duration,
    /// Variables that are known to be wrong, and would keep the rest from being checked.
    pub unset: &'a [&'a str],
    pub set: &'a [(&'a str, &'a OsStr)],
}

pub fn run(Probe { task, preload, timeout, unset, set }: Probe) -> anyhow::Result<Findings> {
    let mut command = Command::new(env::current_exe()?);
    let task_name = task.to_possible_value().context("the task has no name")?;
    command.args(["probe", task_name.get_name()]).stdin(Stdio::null()).stdout(Stdio::piped());
    // The doctor lists bad settings itself.
    command.env("HIPSHIM_LOG", "warn,bad-setting=off").envs(preload.map(|list| ("LD_PRELOAD", list)));
    for variable in UNSET_IN_PROBE.iter().chain(unset) {
        command.env_remove(variable);
    }
    command.envs(set.iter().copied());
    let mut child = command.spawn().context("cannot start the probe")?;

    let output = BufReader::new(child.stdout.take().context("the probe has no output")?);
    let (sender, updates) = mpsc::channel();
    thread::spawn(move || {
        let marked =
            |line: Vec<u8>| serde_json::from_slice::<Findings>(line.strip_prefix(MARK.as_bytes())?).ok();
        output
            .split(b'\n')
            .map_while(Result::ok)
            .filter_map(marked)
            .try_for_each(|update| sender.send(update).ok())
    });

    let mut findings = Findings { doing: "starting".into(), ..Findings::default() };
    while findings.doing != DONE {
        match updates.recv_timeout(timeout) {
            Ok(update) => findings = update,
            Err(RecvTimeoutError::Timeout) => {
                // The child is not waited for, since SIGKILL cannot end a process that is stuck in the driver.
                child.kill()?;
                let text = format!("HIP gave no answer for {} s while {}", timeout.as_secs(), findings.doing);
                findings.problem = Some(ProblemId::RuntimeHung.because(text));
                return Ok(findings);
            }
            Err(RecvTimeoutError::Disconnected) => {
                let text = format!("HIP crashed ({}) while {}", ending(child.wait()?), findings.doing);
                findings.problem = Some(ProblemId::RuntimeCrashed.because(text));
                return Ok(findings);
            }
        }
    }
    Ok(findings)
}

fn ending(status: ExitStatus) -> String {
    let Some(signal) = status.signal() else { return status.to_string() };
    // SAFETY: strsignal returns a C string for any number, and no other thread calls it.
    unsafe { CStr::from_ptr(libc::strsignal(signal)) }.to_string_lossy().into_owned()
}
