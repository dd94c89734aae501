//! Rust ignores SIGPIPE before `main` and resets it before `exec`. A program that `hipshim run` starts
//! should instead inherit what the command did: systemd, for one, starts services with it ignored.

use std::os::unix::process::CommandExt;
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering};

static WAS_IGNORED: AtomicBool = AtomicBool::new(false);

#[used]
#[unsafe(link_section = ".init_array")]
static BEFORE_MAIN: extern "C" fn() = remember;

extern "C" fn remember() {
    // SAFETY: ignoring a signal runs no code, and Rust is about to do the same.
    let inherited = unsafe { libc::signal(libc::SIGPIPE, libc::SIG_IGN) };
    WAS_IGNORED.store(inherited == libc::SIG_IGN, Ordering::Relaxed);
}

pub fn restore_in(command: &mut Command) {
    if WAS_IGNORED.load(Ordering::Relaxed) {
        // SAFETY: the closure makes one async-signal-safe call.
        unsafe {
            command.pre_exec(|| {
                libc::signal(libc::SIGPIPE, libc::SIG_IGN);
                Ok(())
            })
        };
    }
}
