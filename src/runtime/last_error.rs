//! The thread's last error: which call left it, and whether the program left it unread.

#![forbid(unsafe_code)]

use std::cell::Cell;
use std::sync::atomic::{AtomicU64, Ordering};

use hipshim_report::record::Record;
use hipshim_settings::Sticky;

use super::Runtime;
use crate::config;
use crate::diag::{self, Message, Name, Source, recent, record_error, record_text};
use crate::hip::{Error, Status};
use crate::os::PerThread;

/// The latest call that failed on this thread.
static FAILED: PerThread<Option<FailedCall>> = PerThread::new();
/// A bit for each error code that has been reported. HIP's codes end near 1100.
static REPORTED: [AtomicU64; 32] = [const { AtomicU64::new(0) }; 32];

// Whether a call has failed, and whether a lookup has missed, since this thread last had no pending error.
// They have no destructors, so they still work while the thread ends.
thread_local! {
    static HAS_FAILED: Cell<bool> = const { Cell::new(false) };
    static HAS_MISSED: Cell<bool> = const { Cell::new(false) };
    /// The code of the latest such failure that had a message of its own.
    static EXPLAINED: Cell<Option<Error>> = const { Cell::new(None) };
}

struct FailedCall {
    code: Error,
    call: &'static str,
    source: Option<Source>,
}

/// Notes that `call` left `code` as the thread's last error.
#[cold]
pub fn note(call: &'static str, code: Error, source: Option<Source>) {
    HAS_FAILED.set(true);
    HAS_MISSED.set(HAS_MISSED.get() && code != Error::NOT_FOUND);
    FAILED.with(|failed| *failed = Some(FailedCall { code, call, source }));
}

/// Notes that a message has named the cause of `code`, so that it is not reported again as sticky.
pub fn note_explained(code: Error) {
    EXPLAINED.set(Some(code));
}

/// As [`note`], for a lookup. Libraries probe for kernels on purpose, so a miss is never reported.
pub fn note_lookup(call: &'static str, code: Error) {
    if code == Error::NOT_FOUND {
        HAS_MISSED.set(true);
    } else {
        note(call, code, None);
    }
}

/// Reports an unread error before `kernel` is looked up or first used, and never clears it. This must come
/// before any other real call. An error here is the result of the program's call.
#[inline]
pub fn check_pending(runtime: &impl Runtime, kernel: impl FnOnce() -> Name) -> Status {
    let mode = config::settings().sticky;
    if mode == Sticky::Off {
        return Ok(());
    }
    let Err(code) = runtime.peek() else {
        HAS_FAILED.set(false);
        HAS_MISSED.set(false);
        EXPLAINED.set(None);
        return Ok(());
    };
    let is_harmless = match code {
        Error::NOT_READY => true,
        Error::NOT_FOUND => HAS_MISSED.get(),
        // With no GPU every call gives one of these, the peek included.
        Error::NO_DEVICE | Error::INVALID_DEVICE => !runtime.has_seen_a_device(),
        _ => mode == Sticky::Warn && EXPLAINED.get() == Some(code),
    };
    if is_harmless { Ok(()) } else { report(code, kernel, mode == Sticky::Fail) }
}

#[cold]
fn report(code: Error, kernel: impl FnOnce() -> Name, refused: bool) -> Status {
    let (word, bit) = (code.number() as usize / 64 % REPORTED.len(), 1 << (code.number() as usize % 64));
    let is_new = REPORTED.get(word).is_some_and(|word| word.fetch_or(bit, Ordering::Relaxed) & bit == 0);
    if !is_new && !refused {
        return Ok(());
    }
    let left_by = source_of(code);
    if is_new {
        let left_by = left_by.as_deref().map(|call| record_text(call.as_bytes()));
        diag::record(|| Record::Sticky { error: record_error(code), left_by });
    }
    let message = Message::StickyError { code, left_by, kernel: kernel(), refused };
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
    FAILED.with(|failed| {
        let FailedCall { call, source, .. } =
            failed.as_ref().filter(|it| HAS_FAILED.get() && it.code == code)?;
        Some(match source {
            Some(Source::File(path)) => format!("{call}(\"{}\")", diag::path_text(path)),
            Some(Source::Memory(address)) => format!("{call}({address:#x})"),
            None => (*call).into(),
        })
    })?
}

/// The last error from before a call of the shim's own that may fail.
#[derive(Clone, Copy)]
pub struct SavedError(Status);

impl SavedError {
    pub fn of(runtime: &impl Runtime) -> Self {
        Self(runtime.peek())
    }

    /// HIP has no setter, so the last error can only be cleared, or made again by a harmless call that fails alike.
    pub fn can_be_restored(self) -> bool {
        matches!(self.0, Ok(()) | Err(Error::NOT_FOUND | Error::INVALID_VALUE | Error::INVALID_DEVICE))
    }

    /// Whether a load of `bytes` that the program did not ask for may be tried: it will not fail, or that leaves no trace.
    pub fn allows_a_load(self, runtime: &impl Runtime, bytes: u64) -> bool {
        const AMPLE_BYTES: u64 = 256 << 20;
        self.can_be_restored()
            || self.0 != Err(Error::OUT_OF_MEMORY)
                && runtime.free_bytes().is_some_and(|free| free > bytes + AMPLE_BYTES)
    }

    pub fn restore(self, runtime: &impl Runtime) {
        match self.0 {
            Ok(()) => runtime.clear_error(),
            Err(Error::NOT_FOUND) => runtime.miss_a_variable(),
            Err(Error::INVALID_VALUE) => runtime.pass_an_invalid_value(),
            Err(Error::INVALID_DEVICE) => _ = runtime.set_device(-1),
            Err(_) => {}
        }
        let _ = runtime.current_device();
    }
}

/// How many different errors have been found unread.
pub fn reported_count() -> u64 {
    REPORTED.iter().map(|word| u64::from(word.load(Ordering::Relaxed).count_ones())).sum()
}

/// A forked child reports its own.
pub fn reset_after_fork() {
    REPORTED.iter().for_each(|word| word.store(0, Ordering::Relaxed));
}
