//! The thread's last error: which call left it, and whether the program left it unread.

#![forbid(unsafe_code)]

use std::sync::atomic::{AtomicU64, Ordering};

use hipshim_settings::Sticky;

use crate::config;
use crate::diag::{self, Event, Message, Name, recent};
use crate::hip::{Error, Status};
use crate::module::Source;
use crate::os::PerThread;
use crate::runtime::Runtime;

static THREAD: PerThread<History> = PerThread::new();
/// A bit for each error code that has been reported. HIP's codes end near 1100.
static REPORTED: [AtomicU64; 32] = [const { AtomicU64::new(0) }; 32];

/// What this thread has done since its last error was last seen to be clear.
#[derive(Default)]
struct History {
    failed: Option<FailedCall>,
    has_missed: bool,
}

struct FailedCall {
    code: Error,
    call: &'static str,
    source: Option<Source>,
}

/// Notes that `call` left `code` as the thread's last error.
#[cold]
pub fn note(call: &'static str, code: Error, source: Option<Source>) {
    THREAD.with(|history| {
        history.has_missed &= code != Error::NOT_FOUND;
        history.failed = Some(FailedCall { code, call, source });
    });
}

/// As [`note`], for a lookup. Libraries probe for kernels on purpose, so a miss is never reported.
pub fn note_lookup(call: &'static str, code: Error) {
    if code == Error::NOT_FOUND {
        THREAD.with(|history| history.has_missed = true);
    } else {
        note(call, code, None);
    }
}

/// Reports an unread error before `kernel` is looked up or first used, and never clears it. This must come
/// before any other real call. An error here is the result of the program's call.
#[inline]
pub fn check_pending(runtime: &impl Runtime, kernel: &[u8]) -> Status {
    let mode = config::settings().sticky;
    if mode == Sticky::Off {
        return Ok(());
    }
    let Err(code) = runtime.peek() else {
        THREAD.with(|history| *history = History::default());
        return Ok(());
    };
    let is_harmless = match code {
        Error::NOT_READY => true,
        Error::NOT_FOUND => THREAD.with(|history| history.has_missed).unwrap_or(true),
        // With no GPU every call gives one of these, the peek included.
        Error::NO_DEVICE | Error::INVALID_DEVICE => !runtime.has_seen_a_device(),
        _ => false,
    };
    if is_harmless { Ok(()) } else { report(code, kernel, mode == Sticky::Fail) }
}

#[cold]
fn report(code: Error, kernel: &[u8], refused: bool) -> Status {
    let (word, bit) = (code.number() as usize / 64 % REPORTED.len(), 1 << (code.number() as usize % 64));
    let is_new = REPORTED.get(word).is_some_and(|word| word.fetch_or(bit, Ordering::Relaxed) & bit == 0);
    if !is_new && !refused {
        return Ok(());
    }
    let left_by = source_of(code);
    if is_new {
        diag::record(|| Event::Sticky { code, left_by: left_by.as_deref() });
    }
    let message = Message::StickyError { code, left_by, kernel: Name(kernel.to_vec()), refused };
    if is_new {
        diag::say(&message);
    }
    if refused {
        recent::remember(message);
        return Err(code);
    }
    Ok(())
}

/// The call that left `code`, if the shim saw it.
fn source_of(code: Error) -> Option<String> {
    THREAD.with(|history| {
        let FailedCall { call, source, .. } = history.failed.as_ref().filter(|failed| failed.code == code)?;
        Some(match source {
            Some(Source::File(path)) => format!("{call}(\"{}\")", diag::path_text(path)),
            Some(Source::Memory(address)) => format!("{call}({address:#x})"),
            None => (*call).into(),
        })
    })?
}

/// How many different errors have been found unread.
pub fn reported_count() -> u64 {
    REPORTED.iter().map(|word| u64::from(word.load(Ordering::Relaxed).count_ones())).sum()
}

/// A forked child reports its own.
pub fn reset_after_fork() {
    REPORTED.iter().for_each(|word| word.store(0, Ordering::Relaxed));
}
