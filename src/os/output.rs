//! Writing from inside someone else's process: no signal reaches the host, and no descriptor stays open.

use std::fs::File;
use std::io::{self, Write};
use std::mem::MaybeUninit;
use std::os::fd::{AsRawFd, RawFd};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::ptr;

use super::cancel::Uncancellable;

/// What a failed write raises, for a closed pipe and for a file over its size limit.
const SIGNALS: [libc::c_int; 2] = [libc::SIGPIPE, libc::SIGXFSZ];

/// Writes to the host's stderr. What a full pipe has no room for is dropped.
pub fn to_stderr(text: &[u8]) {
    #[cfg(test)] // where the test runner captures it
    eprint!("{}", String::from_utf8_lossy(text));
    #[cfg(not(test))]
    let _ = without_signals(|| write_without_blocking(libc::STDERR_FILENO, text));
}

pub fn append(path: &Path, text: &[u8]) -> io::Result<()> {
    // Opened anew it would have its own offset, and in a file the program would write over the text.
    if path == Path::new("/dev/stdout") {
        return without_signals(|| write_without_blocking(libc::STDOUT_FILENO, text));
    }
    let _uncancellable = Uncancellable::begin();
    let flags = libc::O_NONBLOCK | libc::O_NOCTTY;
    let file = File::options().append(true).create(true).custom_flags(flags).open(path)?;
    without_signals(|| write_without_blocking(file.as_raw_fd(), text))
}

/// Runs `write`, and swallows the signal that its failure would have raised.
pub fn without_signals<T, E>(write: impl FnOnce() -> Result<T, E>) -> Result<T, E> {
    let _uncancellable = Uncancellable::begin();
    let (mut mask, mut pending) = (set_of([]), set_of([]));
    // SAFETY: the sets are initialised, and only this thread's mask changes.
    unsafe {
        libc::pthread_sigmask(libc::SIG_BLOCK, &set_of(SIGNALS), &mut mask);
        libc::sigpending(&mut pending);
    }
    let outcome = write();
    // SAFETY: as above. A signal that was pending before is the host's, and is left for it.
    unsafe {
        if outcome.is_err() {
            let ours = set_of(SIGNALS.into_iter().filter(|&signal| libc::sigismember(&pending, signal) == 0));
            libc::sigtimedwait(&ours, ptr::null_mut(), &libc::timespec { tv_sec: 0, tv_nsec: 0 });
        }
        libc::pthread_sigmask(libc::SIG_SETMASK, &mask, ptr::null_mut());
    }
    outcome
}

fn set_of(signals: impl IntoIterator<Item = libc::c_int>) -> libc::sigset_t {
    let mut set = MaybeUninit::zeroed();
    // SAFETY: a set of zeros is the empty set.
    unsafe {
        for signal in signals {
            libc::sigaddset(set.as_mut_ptr(), signal);
        }
        set.assume_init()
    }
}

fn write_without_blocking(descriptor: RawFd, text: &[u8]) -> io::Result<()> {
    NonBlocking(descriptor).write_all(text)
}

/// The descriptor's flags are the host's, so this asks whether there is room instead of changing them.
struct NonBlocking(RawFd);

impl Write for NonBlocking {
    fn write(&mut self, text: &[u8]) -> io::Result<usize> {
        const TIMEOUT_MS: libc::c_int = 20;
        let mut room = libc::pollfd { fd: self.0, events: libc::POLLOUT, revents: 0 };
        // SAFETY: `room` and `text` are valid for the lengths given.
        let written = unsafe {
            match libc::poll(&mut room, 1, TIMEOUT_MS) {
                0 => return Err(io::ErrorKind::WouldBlock.into()),
                1 => libc::write(self.0, text.as_ptr().cast(), text.len().min(libc::PIPE_BUF)),
                _ => -1,
            }
        };
        usize::try_from(written).map_err(|_| io::Error::last_os_error())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
