//! Keeps the terminal working for a program that makes its own process group, as `timeout` does.
//!
//! A shell makes the first process of a job the leader of the job's group, so for a bare program
//! `setpgid(0, 0)` changes nothing. Under `hipshim run` the command is the leader, and the same call splits the
//! job into two groups, of which only one can be in the foreground. The rest of a pipeline stays in the
//! command's. So the terminal goes to whichever group tries to use it, and its signals reach both.

use std::ffi::c_int;
use std::fs::File;
use std::os::fd::AsRawFd;
use std::time::Duration;

use libc::pid_t;
use rustix::process::{self, Pid, getpgid, getpgrp, getpid};
use rustix::termios::{tcgetpgrp, tcsetpgrp};

use super::helper;
use super::signals::{self, Signal};

/// Linux does not tell a parent that its child has changed groups, so the command looks this often.
const POLL_INTERVAL: Duration = Duration::from_millis(50);

pub struct Terminal {
    device: File,
    command_group: Pid,
    program: Pid,
    /// The helper that receives the terminal's signals in the program's group, once there is such a group.
    pub relay: Option<pid_t>,
}

impl Terminal {
    /// `None` without a terminal, or if the command leads no group: a bare program would then lose it too.
    pub fn open(program: pid_t) -> Option<Self> {
        let command_group = Some(getpgrp()).filter(|&group| group == getpid())?;
        let device = File::open("/dev/tty").ok()?;
        Some(Terminal { device, command_group, program: Pid::from_raw(program)?, relay: None })
    }

    /// Starts the relay if the program has made its own group. Returns how soon to call this again, if at all.
    pub fn watch_program(&mut self) -> Option<Duration> {
        if self.relay.is_none() && getpgid(Some(self.program)) == Ok(self.program) {
            let relay = helper::start("terminal-relay", &[self.device.as_raw_fd()], |_| self.run_relay());
            self.relay = relay.ok().map(|relay| relay.pid);
        }
        self.relay.is_none().then_some(POLL_INTERVAL)
    }

    /// Whether this signal stops a process only until its group has taken the terminal from the other one.
    pub fn is_handover(&self, number: c_int) -> bool {
        let is_foreground = |group| group == self.command_group || group == self.program;
        self.relay.is_some()
            && matches!(number, libc::SIGTTIN | libc::SIGTTOU)
            && tcgetpgrp(&self.device).is_ok_and(is_foreground)
    }

    /// Takes the terminal for the calling process's group, if `signal` asks for that, and says whether it did.
    pub fn take_over(&self, signal: Signal) -> bool {
        let is_wanted = signal.sender == 0 && self.is_handover(signal.number);
        if is_wanted && tcsetpgrp(&self.device, getpgrp()).is_ok() {
            signals::send(0, libc::SIGCONT);
        }
        is_wanted
    }

    fn run_relay(&mut self) {
        let _ = process::set_parent_process_death_signal(Some(process::Signal::KILL));
        // This fails if the program has started a session, and has thus given the terminal up.
        if process::setpgid(None, Some(self.program)).is_err() {
            return;
        }
        self.relay = Some(getpid().as_raw_pid());
        // A process that was stopped for using the terminal before the relay arrived now tries again.
        signals::send(0, libc::SIGCONT);
        while process::getppid() == Some(self.command_group) {
            let from_terminal = signals::take(None, signals::LONG_WAIT).filter(|signal| signal.sender == 0);
            if let Some(signal) = from_terminal.filter(|&signal| !self.take_over(signal)) {
                signals::send(-self.command_group.as_raw_pid(), signal.number);
            }
        }
    }
}

/// The rest of a pipeline may outlive the program, and need the terminal.
impl Drop for Terminal {
    fn drop(&mut self) {
        if tcgetpgrp(&self.device) == Ok(self.program) {
            let _ = tcsetpgrp(&self.device, self.command_group);
        }
    }
}
