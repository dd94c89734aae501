//! The command blocks every signal, and takes them one at a time.

use std::ffi::c_int;
use std::io::{self, Read, Write};
use std::mem::{MaybeUninit, zeroed};
use std::os::fd::AsRawFd;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::ptr;
use std::time::Duration;

use super::helper::{self, Helper};

/// The timeout of a wait that needs none.
pub const LONG_WAIT: Duration = Duration::from_secs(3600);
/// A sender that signals each process in turn, as Slurm and systemd do, has this long to reach the monitor.
const MONITOR_WAIT: Duration = Duration::from_millis(20);
/// In place of a signal's number, it has the monitor discard its pending signals.
const DISCARD: u8 = 0;

#[derive(Clone, Copy)]
pub struct Signal {
    pub number: c_int,
    /// It is 0 if the terminal sent the signal.
    pub sender: libc::pid_t,
}

/// `None` stands for every signal.
fn set_of(number: Option<c_int>) -> libc::sigset_t {
    let mut set = MaybeUninit::zeroed();
    // SAFETY: a set of zeros is the empty set.
    unsafe {
        match number {
            Some(number) => libc::sigaddset(set.as_mut_ptr(), number),
            None => libc::sigfillset(set.as_mut_ptr()),
        };
        set.assume_init()
    }
}

/// Blocks every signal, and has `program` start with the mask and the dispositions that the command was given.
pub fn block_all(program: &mut Command) {
    let mut mask = set_of(None);
    // SAFETY: no handler is installed, and the closure makes only async-signal-safe calls.
    unsafe {
        libc::sigprocmask(libc::SIG_BLOCK, &set_of(None), &mut mask);
        // While SIGCHLD is ignored, children leave no wait status.
        let on_child = libc::signal(libc::SIGCHLD, libc::SIG_DFL);
        program.pre_exec(move || {
            libc::signal(libc::SIGCHLD, on_child);
            libc::sigprocmask(libc::SIG_SETMASK, &mask, ptr::null_mut());
            Ok(())
        });
    }
}

/// Takes the next signal with this number, or with any.
pub fn take(number: Option<c_int>, timeout: Duration) -> Option<Signal> {
    let timeout = libc::timespec { tv_sec: timeout.as_secs() as _, tv_nsec: timeout.subsec_nanos().into() };
    // SAFETY: zeros are a valid `siginfo_t`, and `si_pid` reads plain integers.
    unsafe {
        let mut info: libc::siginfo_t = zeroed();
        let number = libc::sigtimedwait(&set_of(number), &mut info, &timeout);
        (number > 0).then(|| Signal { number, sender: info.si_pid() })
    }
}

pub fn send(pid: libc::pid_t, number: c_int) {
    // SAFETY: the call touches no memory.
    unsafe { libc::kill(pid, number) };
}

/// Stops or ends the command by this signal, with no core dump.
pub fn raise(number: c_int) {
    // SAFETY: only this process's own signal state and core limit change.
    unsafe {
        libc::prctl(libc::PR_SET_DUMPABLE, 0);
        libc::signal(number, libc::SIG_DFL);
        libc::raise(number);
        libc::sigprocmask(libc::SIG_UNBLOCK, &set_of(Some(number)), ptr::null_mut());
        libc::sigprocmask(libc::SIG_BLOCK, &set_of(Some(number)), ptr::null_mut());
    }
}

/// A second process in the command's process group. Linux does not say whether a signal was sent to a process
/// or to its group, and many programs take a second SIGINT or SIGTERM as an order to quit at once.
pub struct GroupMonitor(pub Helper);

impl GroupMonitor {
    /// The monitor must start before `program`, which may signal its group at once.
    pub fn start(program: &mut Command) -> io::Result<Self> {
        let monitor = helper::start("signal-monitor", &[], |mut socket| {
            let mut number = [0];
            while socket.read_exact(&mut number).is_ok() {
                let signal = match number[0] {
                    DISCARD => std::iter::from_fn(|| take(None, Duration::ZERO)).last(),
                    number => take(Some(number.into()), MONITOR_WAIT),
                };
                let _ = socket.write_all(&signal.map_or(-1, |signal| signal.sender).to_ne_bytes());
            }
        })?;
        let socket = monitor.socket.as_raw_fd();
        // SAFETY: the closure makes only async-signal-safe calls, on buffers of the sizes given.
        unsafe {
            // Signals that the group got before the program existed never reached it, so the monitor forgets
            // them.
            program.pre_exec(move || {
                libc::send(socket, [DISCARD].as_ptr().cast(), 1, libc::MSG_NOSIGNAL);
                libc::recv(socket, [0u8; 4].as_mut_ptr().cast(), 4, libc::MSG_WAITALL);
                Ok(())
            })
        };
        Ok(GroupMonitor(monitor))
    }

    pub fn also_got(&self, signal: Signal) -> bool {
        let (mut socket, mut sender) = (&self.0.socket, [0; 4]);
        let asked = socket.write_all(&[signal.number as u8]).and_then(|()| socket.read_exact(&mut sender));
        asked.is_ok() && i32::from_ne_bytes(sender) == signal.sender
    }
}
