//! Reads the journals of a job, and writes its results when the program has ended.
//!
//! It has a session of its own, so it outlives a SIGKILL to the command or to its process group.

use std::collections::BTreeMap;
use std::env;
use std::io::{self, Read, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::net::UnixStream;
use std::time::{Duration, Instant};

use anyhow::Context;
use hipshim_journal::{Connection, Listener, write_whole};
use hipshim_report::record::{Output, shapes_hip};
use hipshim_report::{Ending, Layout, Problem, Process, Report, write_timelines};
use rustix::event::{PollFd, PollFlags, poll};
use rustix::process::{self, Resource, Rlimit};

use super::job_process::{Finished, JobProcess, ending_of};
use crate::{doctor, output};

/// How long other processes get to end after the program. One Ctrl-C ends them all, but not at once.
const GRACE_PERIOD: Duration = Duration::from_secs(1);

struct Collector<'a> {
    listener: &'a Listener,
    waiting: Vec<Connection>,
    live: BTreeMap<i32, JobProcess>,
    finished: Vec<Finished>,
}

/// `supervisor` sends the program's pid, and later its wait status.
pub fn main(listener: &Listener, mut supervisor: UnixStream) {
    let _ = process::setsid();
    // Each live process takes two descriptors.
    let maximum = process::getrlimit(Resource::Nofile).maximum;
    let _ = process::setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum });
    let Some(program) = read_number(&mut supervisor) else { return };

    let mut collector =
        Collector { listener, waiting: Vec::new(), live: BTreeMap::new(), finished: Vec::new() };
    while !collector.step(Some(supervisor.as_fd()), None) {}
    // Only SIGKILL ends the supervisor early, and the program gets it too.
    let ending = ending_of(read_number(&mut supervisor).unwrap_or(libc::SIGKILL));
    let deadline = Instant::now() + GRACE_PERIOD;
    while collector.live.values().any(|process| process.pidfd.is_some()) && Instant::now() < deadline {
        collector.step(None, Some(deadline - Instant::now()));
    }

    let mut finished = collector.close();
    finished
        .iter_mut()
        .rfind(|process| process.pid == program)
        .into_iter()
        .for_each(|it| it.set_ending(ending));
    finished.sort_by_key(|process| process.report.processes.first().map(|it| (it.started_ms, it.pid)));
    finished.retain(|process| !process.is_provisional || process.has_died(ending));
    add_causes_of_death(&mut finished, ending);
    write_results(&finished);
}

/// A job that has failed before it loaded anything has left no clue, so the doctor looks for one.
fn add_causes_of_death(processes: &mut [Finished], program_ending: Ending) {
    let has_clue = |Finished { report, .. }: &Finished| {
        report.loads > 0
            || report.failed_loads > 0
            || report.compiled_in().used_binaries > 0
            || !report.problems.is_empty()
    };
    if program_ending == (Ending::Exit { code: 0 }) || processes.iter().any(has_clue) {
        return;
    }
    let Some(dead) = processes.iter_mut().find(|process| process.has_died(program_ending)) else { return };
    let Some(Process { runtime, ended, .. }) = dead.report.processes.first() else { return };
    if dead.outputs.contains(&Output::Summary) {
        output::note("the job failed before it loaded any GPU code, so the doctor is looking for a cause");
    }
    // SAFETY: the collector has one thread.
    unsafe {
        env::vars_os().filter(|(name, _)| shapes_hip(name)).for_each(|(name, _)| env::remove_var(name));
        dead.environment.iter().for_each(|(name, value)| env::set_var(name, value));
        env::set_var("HIPSHIM_RUNTIME", runtime);
    }
    // A program that exits by itself has mostly failed for a reason of its own, which a mere warning would hide.
    for found in doctor::causes_of_death(matches!(ended, Some(Ending::Signal { .. }))) {
        let remedy = found.remedy.map(|remedy| format!("; {remedy}")).unwrap_or_default();
        let text = format!("hipshim doctor found a possible cause: {}{remedy}", found.text);
        dead.report.problems.push(Problem { id: found.id.name(), text, count: 1 });
    }
}

fn read_number(from: &mut UnixStream) -> Option<i32> {
    let mut bytes = [0; 4];
    from.read_exact(&mut bytes).ok().map(|()| i32::from_ne_bytes(bytes))
}

impl Collector<'_> {
    /// Waits for a segment or for a process to end, and returns whether `other` can be read.
    fn step(&mut self, other: Option<BorrowedFd>, timeout: Option<Duration>) -> bool {
        let (pids, pidfds): (Vec<i32>, Vec<_>) = self
            .live
            .values()
            .filter_map(|process| Some((process.pid, process.pidfd.as_ref()?.as_fd())))
            .unzip();
        let sockets = self.waiting.iter().map(AsFd::as_fd).chain([self.listener.as_fd()]);
        let all = pidfds.into_iter().chain(sockets).chain(other);
        let mut polled: Vec<_> = all.map(|fd| PollFd::from_borrowed_fd(fd, PollFlags::IN)).collect();
        let _ = poll(&mut polled, timeout.and_then(|timeout| timeout.try_into().ok()).as_ref());
        let ready: Vec<bool> = polled.iter().map(|fd| !fd.revents().is_empty()).collect();

        // A process that has ended has sent all its segments, so those come first.
        self.receive();
        for (pid, _) in pids.into_iter().zip(&ready).filter(|(_, has_ended)| **has_ended) {
            let Some(process) = self.live.remove(&pid) else { continue };
            let ending = process.ending();
            self.finished.extend(process.finish(ending));
        }
        other.is_some() && ready.last() == Some(&true)
    }

    fn receive(&mut self) {
        // A process connects again only after it has sent a segment, so accepting all first keeps them in order.
        self.waiting.extend(std::iter::from_fn(|| self.listener.accept()));
        for connection in std::mem::take(&mut self.waiting) {
            match connection.receive() {
                Ok(first) if first.is_first => {
                    let earlier = self.live.insert(first.pid, JobProcess::new(first));
                    self.finished.extend(earlier.and_then(|process| process.finish(Some(Ending::Exec))));
                }
                Ok(next) => {
                    if let Some(process) = self.live.get_mut(&next.pid) {
                        process.next_segment(next.segment);
                    }
                }
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => self.waiting.push(connection),
                Err(_) => {}
            }
        }
    }

    /// Stops listening. A process that exits after this writes its own report.
    fn close(mut self) -> Vec<Finished> {
        self.listener.close();
        self.receive();
        let rest = self.live.into_values().filter_map(|process| {
            let ending = process.ending();
            process.finish(ending)
        });
        self.finished.extend(rest);
        self.finished
    }
}

/// Processes that ask for the same output get it together.
fn write_results(processes: &[Finished]) {
    let mut groups = BTreeMap::<&Output, Vec<&Finished>>::new();
    for process in processes {
        process.outputs.iter().for_each(|output| groups.entry(output).or_default().push(process));
    }
    for (to, group) in groups {
        let sum = || Report::sum(group.iter().map(|process| process.report.clone()));
        let written = match to {
            Output::Summary => {
                let summary = sum().summary(Layout { colour: true, rows: Layout::DEFAULT_ROWS }).to_string();
                anstream::stderr().write_all(summary.as_bytes())
            }
            Output::Json(_) => write_whole(to.path(), &|out| sum().write_json(out)),
            Output::Timeline(_) => {
                let timelines =
                    group.iter().flat_map(|it| it.report.processes.first().zip(Some(&it.timeline)));
                write_whole(to.path(), &|out| write_timelines(&timelines.clone().collect::<Vec<_>>(), out))
            }
        };
        if let Err(error) = written.with_context(|| format!("write-failed: cannot write {:?}", to.path())) {
            output::error(&error);
        }
    }
}
