//! Each thread's latest failure, which `hipshim_last_message` explains.

use std::cell::Cell;
use std::ffi::{CString, c_char};

use super::message::Message;
use crate::os::PerThread;

static RECENT: PerThread<Recent> = PerThread::new();

// Programs miss kernels by the hundred on purpose, so a miss is only noted here, and explained on request.
thread_local!(static IS_A_MISS: Cell<bool> = const { Cell::new(false) });

#[derive(Default)]
struct Recent {
    failure: Option<Message>,
    text: CString,
}

pub fn remember(message: Message) {
    IS_A_MISS.set(false);
    RECENT.with(|recent| recent.failure = Some(message));
}

#[inline]
pub fn remember_miss() {
    IS_A_MISS.set(true);
}

/// The last failure in words. The text lasts until this thread asks again, or ends.
pub fn last_message(explain_miss: impl FnOnce() -> Option<Message>) -> Option<*const c_char> {
    if let Some(message) = IS_A_MISS.get().then(explain_miss).flatten() {
        remember(message);
    }
    RECENT.with(|recent| {
        // Once worded, a failure keeps its text, so a pointer given out earlier stays good.
        if let Some(message) = recent.failure.take() {
            recent.text = CString::new(format!("{}: {message}", message.id())).ok()?;
        }
        Some(recent.text.as_ptr())
    })?
}
