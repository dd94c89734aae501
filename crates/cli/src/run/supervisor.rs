//! Makes the command behave as the program would for its parent. It passes signals on, stops when the program
//! stops, and ends as the program ended, once the results are written.

use std::ffi::c_int;
use std::io::{self, Write};
use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitCode};
use std::time::{Duration, Instant};

use hipshim_journal::{Job, Listener};
use libc::pid_t;

use super::collector;
use super::helper::{self, Helper};
use super::signals::{self, GroupMonitor, LONG_WAIT, Signal};
use super::terminal::Terminal;

const STOP_SIGNALS: [c_int; 3] = [libc::SIGTSTP, libc::SIGTTIN, libc::SIGTTOU];
const QUIT_SIGNALS: [c_int; 4] = [libc::SIGINT, libc::SIGTERM, libc::SIGQUIT, libc::SIGHUP];
/// Writing the results can block, as on a full pipe. Once told to quit, the command waits only this long.
const LAST_WAIT: Duration = Duration::from_secs(5);

/// An error means that the program did not start.
pub fn run(mut program: Command, job: &Job) -> io::Result<ExitCode> {
    signals::block_all(&mut program);
    let Ok(mut collector) = start_collector(job) else {
        // Without a collector, each process writes its own report.
        return Err(program.exec());
    };
    // SAFETY: the closure makes one async-signal-safe call.
    unsafe {
        // SIGKILL is the one signal that ends the command before it can be passed on.
        program.pre_exec(|| Ok(_ = libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL)))
    };
    let monitor = GroupMonitor::start(&mut program).ok();
    let pid = program.env(Job::VARIABLE, job.to_string()).spawn()?.id() as pid_t;
    let _ = collector.socket.write_all(&pid.to_ne_bytes());

    let sockets = [Some(&collector), monitor.as_ref().map(|monitor| &monitor.0)];
    helper::close_all_but(
        &sockets.iter().flatten().map(|helper| helper.socket.as_raw_fd()).collect::<Vec<_>>(),
    );
    let status = follow(pid, monitor.as_ref());
    if let Some(GroupMonitor(monitor)) = monitor {
        finish(monitor);
    }
    let _ = collector.socket.write_all(&status.to_ne_bytes());
    finish(collector);

    if libc::WIFEXITED(status) {
        return Ok(ExitCode::from(libc::WEXITSTATUS(status) as u8));
    }
    signals::raise(libc::WTERMSIG(status));
    // The first process of a container cannot signal itself.
    Ok(ExitCode::from(128 + libc::WTERMSIG(status) as u8))
}

fn start_collector(job: &Job) -> io::Result<Helper> {
    let listener = Listener::bind(job)?;
    let keep = [&job.descriptors[..], &[listener.as_fd().as_raw_fd()]].concat();
    helper::start("load-collector", &keep, |socket| collector::main(&listener, socket))
}

/// Returns the program's wait status.
fn follow(program: pid_t, monitor: Option<&GroupMonitor>) -> c_int {
    let (mut stopped_by, mut was_told_to_stop) = (None, false);
    let mut terminal = Terminal::open(program);
    loop {
        // Every child is waited for, since in a container the command inherits orphans.
        while let Some((pid, status)) = changed_child() {
            match status {
                _ if pid != program => {}
                _ if libc::WIFSTOPPED(status) => stopped_by = Some(libc::WSTOPSIG(status)),
                _ if libc::WIFCONTINUED(status) => stopped_by = None,
                _ => return status,
            }
        }
        let timeout = terminal.as_mut().and_then(Terminal::watch_program).unwrap_or(LONG_WAIT);
        stopped_by.take_if(|number| terminal.as_ref().is_some_and(|terminal| terminal.is_handover(*number)));
        // Whoever sent SIGSTOP to the program alone will send SIGCONT to it alone.
        if let Some(number) = stopped_by.take_if(|number| *number != libc::SIGSTOP || was_told_to_stop) {
            signals::raise(number);
            was_told_to_stop = false;
        }
        if let Some(signal) = signals::take(None, timeout).filter(|signal| signal.number != libc::SIGCHLD)
            && !terminal.as_ref().is_some_and(|terminal| terminal.take_over(signal))
        {
            was_told_to_stop |= STOP_SIGNALS.contains(&signal.number);
            pass_on(signal, program, monitor, terminal.as_ref().and_then(|terminal| terminal.relay));
        }
    }
}

fn pass_on(signal: Signal, program: pid_t, monitor: Option<&GroupMonitor>, relay: Option<pid_t>) {
    let was_for_group = monitor.is_some_and(|monitor| monitor.also_got(signal));
    // SAFETY: these calls touch no memory.
    let (is_in_group, parent) = unsafe { (libc::getpgid(program) == libc::getpgrp(), libc::getppid()) };
    if signal.sender == program {
        // It was meant for the program's parent. The first process of a container has none.
        if !was_for_group && parent > 0 {
            signals::send(parent, signal.number);
        }
    } else if !(was_for_group && is_in_group) && Some(signal.sender) != relay {
        // With a relay, the program's own group is part of the job. What the relay sends has already reached it.
        let is_for_job = was_for_group && relay.is_some();
        signals::send(if is_for_job { -program } else { program }, signal.number);
    }
}

fn finish(Helper { pid, socket }: Helper) {
    drop(socket);
    let mut deadline: Option<Instant> = None;
    // SAFETY: a null status is allowed.
    while unsafe { libc::waitpid(pid, std::ptr::null_mut(), libc::WNOHANG) } == 0 {
        match signals::take(None, deadline.map_or(LONG_WAIT, |deadline| deadline - Instant::now())) {
            Some(signal) if QUIT_SIGNALS.contains(&signal.number) => {
                _ = deadline.get_or_insert(Instant::now() + LAST_WAIT)
            }
            None if deadline.is_some() => return,
            _ => {}
        }
    }
}

fn changed_child() -> Option<(pid_t, c_int)> {
    let mut status = 0;
    // SAFETY: `status` is writable.
    let pid = unsafe { libc::waitpid(-1, &mut status, libc::WUNTRACED | libc::WCONTINUED | libc::WNOHANG) };
    (pid > 0).then_some((pid, status))
}
