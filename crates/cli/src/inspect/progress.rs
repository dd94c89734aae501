//! Signs of life during a long scan. A short one prints nothing.

use std::fmt::Display;
use std::io::{self, IsTerminal, Stderr, Write};
use std::time::{Duration, Instant};

const CLEAR_LINE: &str = "\r\x1b[K";

/// On a terminal, one line that is rewritten and finally erased. In a log, a line now and then.
pub struct Progress<W: Write = Stderr> {
    out: W,
    is_terminal: bool,
    due: Instant,
    must_erase: bool,
}

impl Progress {
    pub fn on_stderr() -> Self {
        Self::new(io::stderr(), io::stderr().is_terminal(), Instant::now())
    }
}

impl<W: Write> Progress<W> {
    fn new(out: W, is_terminal: bool, start: Instant) -> Self {
        let quiet = Duration::from_millis(if is_terminal { 300 } else { 2000 });
        Self { out, is_terminal, due: start + quiet, must_erase: false }
    }

    pub fn show(&mut self, state: impl Display) {
        self.show_at(Instant::now(), state);
    }

    fn show_at(&mut self, now: Instant, state: impl Display) {
        if now < self.due {
            return;
        }
        let (before, after, pause) = if self.is_terminal { (CLEAR_LINE, "", 100) } else { ("", "\n", 5000) };
        // The scan matters more than word of it.
        let _ = write!(self.out, "{before}hipshim: {state}{after}");
        self.due = now + Duration::from_millis(pause);
        self.must_erase = self.is_terminal;
    }
}

impl<W: Write> Drop for Progress<W> {
    fn drop(&mut self) {
        if self.must_erase {
            let _ = self.out.write_all(CLEAR_LINE.as_bytes());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shown(is_terminal: bool, milliseconds: &[u64]) -> String {
        let (mut out, start) = (Vec::new(), Instant::now());
        let mut progress = Progress::new(&mut out, is_terminal, start);
        milliseconds.iter().for_each(|&ms| progress.show_at(start + Duration::from_millis(ms), ms));
        drop(progress);
        String::from_utf8(out).unwrap()
    }

    #[test]
    fn a_short_scan_is_silent() {
        assert_eq!(shown(true, &[0, 200]), "");
        assert_eq!(shown(false, &[0, 1500]), "");
    }

    #[test]
    fn a_terminal_is_left_clean() {
        assert_eq!(shown(true, &[400, 450, 600]), "\r\x1b[Khipshim: 400\r\x1b[Khipshim: 600\r\x1b[K");
    }

    #[test]
    fn a_log_gets_few_plain_lines() {
        assert_eq!(shown(false, &[2500, 3000, 8000]), "hipshim: 2500\nhipshim: 8000\n");
    }
}
