//! One process of a job, and what has been read of its journal.

use std::ffi::OsString;
use std::fs;
use std::os::fd::{AsRawFd, OwnedFd};
use std::path::Path;

use hipshim_journal::{Delivery, Segment};
use hipshim_report::record::{Output, Record, Start, TimedRecord};
use hipshim_report::{Ending, Report, Tally, Timeline};

pub struct JobProcess {
    pub pid: i32,
    /// It polls as readable once the process has ended.
    pub pidfd: Option<OwnedFd>,
    segment: Segment,
    /// `None` until the first line has been read.
    read: Option<Recording>,
}

struct Recording {
    environment: Vec<(OsString, OsString)>,
    is_provisional: bool,
    outputs: Vec<Output>,
    tally: Tally,
    timeline: Option<Timeline>,
    ran_exit_handlers: bool,
}

pub struct Finished {
    pub pid: i32,
    /// It had HIP, and made no call that hipshim saw.
    pub is_provisional: bool,
    pub environment: Vec<(OsString, OsString)>,
    pub outputs: Vec<Output>,
    pub report: Report,
    pub timeline: Timeline,
}

impl JobProcess {
    pub fn new(first: Delivery) -> JobProcess {
        JobProcess { pid: first.pid, pidfd: first.pidfd, segment: first.segment, read: None }
    }

    pub fn next_segment(&mut self, next: Segment) {
        self.read_segment();
        self.segment = next;
    }

    fn read_segment(&mut self) {
        for line in self.segment.read().unwrap_or_default().split(|&byte| byte == b'\n') {
            match &mut self.read {
                None => self.read = serde_json::from_slice(line).ok().map(Recording::new),
                Some(recording) => serde_json::from_slice(line).iter().for_each(|timed| recording.add(timed)),
            }
        }
    }

    /// With no `ending`, it is inferred from the journal.
    pub fn finish(mut self, ending: Option<Ending>) -> Option<Finished> {
        self.read_segment();
        let Recording { environment, is_provisional, outputs, tally, timeline, ran_exit_handlers } =
            self.read?;
        let ending = match ending {
            None | Some(Ending::Running) if ran_exit_handlers => Ending::Normal,
            None if is_provisional => Ending::Unknown,
            ending => ending.unwrap_or(Ending::Abrupt),
        };
        let mut finished = Finished {
            pid: self.pid,
            is_provisional,
            environment,
            outputs,
            report: tally.into_report(),
            timeline: timeline.unwrap_or_default(),
        };
        finished.set_ending(ending);
        Some(finished)
    }

    /// How the process ended, if Linux tells that to a process that is not its parent.
    pub fn ending(&self) -> Option<Ending> {
        match status_of_zombie(self.pid).or_else(|| status_after_wait(self.pidfd.as_ref()?)) {
            Some(status) => Some(ending_of(status)),
            None => {
                Path::new(&format!("/proc/{}/exe", self.pid)).read_link().is_ok().then_some(Ending::Running)
            }
        }
    }
}

impl Recording {
    fn new(start: Start) -> Self {
        let timeline =
            start.outputs.iter().any(|to| matches!(to, Output::Timeline(_))).then(Timeline::default);
        Recording {
            is_provisional: start.is_provisional,
            tally: Tally::new(&start),
            timeline,
            outputs: start.outputs,
            environment: start.environment,
            ran_exit_handlers: false,
        }
    }

    fn add(&mut self, timed: &TimedRecord) {
        self.ran_exit_handlers |= matches!(timed.record, Record::Exit);
        self.tally.add(timed);
        self.timeline.iter_mut().for_each(|timeline| timeline.add(timed));
    }
}

impl Finished {
    /// Whether it failed of its own accord. If its ending is not known, `program_ending` stands in.
    pub fn has_died(&self, program_ending: Ending) -> bool {
        const TOLD_TO_STOP: [i32; 4] = [libc::SIGINT, libc::SIGTERM, libc::SIGHUP, libc::SIGPIPE];
        let ending = self.report.processes.first().and_then(|process| process.ended);
        match ending
            .filter(|ending| !matches!(ending, Ending::Unknown | Ending::Normal | Ending::Abrupt))
            .unwrap_or(program_ending)
        {
            Ending::Exit { code } => code != 0,
            Ending::Signal { signal } => !TOLD_TO_STOP.contains(&signal),
            _ => false,
        }
    }

    pub fn set_ending(&mut self, ending: Ending) {
        self.report.processes.iter_mut().for_each(|process| process.ended = Some(ending));
    }
}

pub fn ending_of(wait_status: i32) -> Ending {
    match libc::WIFEXITED(wait_status) {
        true => Ending::Exit { code: libc::WEXITSTATUS(wait_status) },
        false => Ending::Signal { signal: libc::WTERMSIG(wait_status) },
    }
}

/// The wait status, which `/proc` has until the parent waits for the process.
fn status_of_zombie(pid: i32) -> Option<i32> {
    const STATE_TO_EXIT_CODE: usize = 52 - 3;
    let stat = fs::read(format!("/proc/{pid}/stat")).ok()?;
    let mut fields = str::from_utf8(stat.rsplit(|&byte| byte == b')').next()?).ok()?.split_whitespace();
    fields.next().filter(|&state| state == "Z")?;
    fields.nth(STATE_TO_EXIT_CODE - 1)?.parse().ok()
}

/// The wait status after the parent has waited for the process. It needs Linux 6.15.
fn status_after_wait(pidfd: &OwnedFd) -> Option<i32> {
    const PIDFD_GET_INFO: u32 = 0xC040_FF0B;
    const PIDFD_INFO_EXIT: u64 = 1 << 3;
    /// The first version of `struct pidfd_info`.
    #[repr(C)]
    struct Info {
        mask: u64,
        _ids: [u32; 13],
        exit_code: i32,
    }
    let mut info = Info { mask: PIDFD_INFO_EXIT, _ids: [0; 13], exit_code: 0 };
    // SAFETY: `info` has the size that the request encodes.
    let answer = unsafe { libc::ioctl(pidfd.as_raw_fd(), PIDFD_GET_INFO as _, &raw mut info) };
    (answer == 0 && info.mask & PIDFD_INFO_EXIT != 0).then_some(info.exit_code)
}
