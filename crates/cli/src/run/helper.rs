//! The command's helper processes. Each is a fork of it, with a socket to it.

use std::ffi::c_char;
use std::os::fd::{AsRawFd, RawFd};
use std::os::unix::net::UnixStream;
use std::{env, fs, io, panic};

pub struct Helper {
    pub pid: libc::pid_t,
    pub socket: UnixStream,
}

/// Runs `work` in a child that has only the descriptors in `keep` and its socket.
pub fn start(name: &str, keep: &[RawFd], work: impl FnOnce(UnixStream)) -> io::Result<Helper> {
    let (socket, theirs) = UnixStream::pair()?;
    // SAFETY: the command has one thread.
    match unsafe { libc::fork() } {
        -1 => Err(io::Error::last_os_error()),
        0 => {
            rename(name);
            close_all_but(&[keep, &[theirs.as_raw_fd()]].concat());
            let has_failed = panic::catch_unwind(panic::AssertUnwindSafe(|| work(theirs))).is_err();
            // SAFETY: this ends the process before anything that owned a closed descriptor is dropped.
            unsafe { libc::_exit(has_failed.into()) }
        }
        pid => Ok(Helper { pid, socket }),
    }
}

/// If the command kept an inherited pipe open, the other end would not notice when the program closes it.
pub fn close_all_but(keep: &[RawFd]) {
    let entries = fs::read_dir("/proc/self/fd").into_iter().flatten().flatten();
    let open: Vec<RawFd> = entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect();
    for descriptor in open.into_iter().filter(|descriptor| !keep.contains(descriptor)) {
        // SAFETY: the callers go on to use only those in `keep`.
        unsafe { libc::close(descriptor) };
    }
}

/// Renames the process, so that `ps` shows its job and `pkill` of the command or the program misses it.
fn rename(name: &str) {
    unsafe extern "C" {
        static program_invocation_name: *mut c_char;
    }
    let room = env::args_os().map(|argument| argument.len() + 1).sum::<usize>();
    // SAFETY: the arguments lie one after another from the first, and nothing reads them again.
    unsafe {
        program_invocation_name.write_bytes(0, room);
        program_invocation_name.copy_from(name.as_ptr().cast(), name.len().min(room - 1));
        libc::prctl(libc::PR_SET_NAME, program_invocation_name);
    }
}
