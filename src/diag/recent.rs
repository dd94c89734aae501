//! Each thread's latest failures: who left its pending error, and what `hipshim_last_message` explains.

use std::any::Any;
use std::ffi::{CString, c_char};
use std::sync::{Arc, Weak};

use super::{Message, Name, Origin, Source, Wanted, origin};
use crate::hip::Code;
use crate::os::PerThread;

static RECENT: PerThread<Recent> = PerThread::new();

#[derive(Default)]
struct Recent {
    failure: Option<Failure>,
    culprit: Option<Culprit>,
    /// Whether a lookup has missed since the last error was last seen to be clear.
    missed: bool,
    explained: CString,
}

pub enum Failure {
    Explained(Message),
    /// Programs miss by the hundred on purpose, so a miss is explained only on request.
    Missed(Unexplained),
}

#[derive(Clone)]
pub struct Unexplained {
    pub wanted: Wanted,
    pub name: Name,
    pub origin: Origin,
    pub content: Asked,
}

/// The table's record of the code that was asked.
#[derive(Clone)]
pub enum Asked {
    /// Programs often unload a module before they print why it failed them.
    Kept(Arc<dyn Any + Send + Sync>),
    /// Too large for every thread to keep one.
    WhileLoaded(Weak<dyn Any + Send + Sync>),
}

impl Asked {
    pub fn get(&self) -> Option<Arc<dyn Any + Send + Sync>> {
        match self {
            Self::Kept(content) => Some(Arc::clone(content)),
            Self::WhileLoaded(content) => content.upgrade(),
        }
    }
}

struct Culprit {
    code: Code,
    call: &'static str,
    source: Option<Source>,
}

pub fn remember(failure: Failure) {
    RECENT.with(|recent| recent.failure = Some(failure));
}

#[inline]
pub fn remember_miss(wanted: Wanted, name: &[u8], origin: Origin, content: Asked) {
    RECENT.with(|recent| match &mut recent.failure {
        // A run of misses uses one record.
        Some(Failure::Missed(miss)) => {
            name.clone_into(&mut miss.name.0);
            (miss.wanted, miss.origin, miss.content) = (wanted, origin, content);
        }
        other => {
            *other = Some(Failure::Missed(Unexplained { wanted, name: Name(name.to_vec()), origin, content }))
        }
    });
}

/// Notes that `call` left `code` as the thread's last error.
#[cold]
pub fn blame(call: &'static str, code: Code, source: Option<Source>) {
    RECENT.with(|recent| {
        recent.missed &= code != Code::NOT_FOUND;
        recent.culprit = Some(Culprit { code, call, source });
    });
}

/// As [`blame`], for a lookup. Its misses are no one's fault.
pub fn blame_lookup(call: &'static str, code: Code) {
    if code == Code::NOT_FOUND {
        RECENT.with(|recent| recent.missed = true);
    } else {
        blame(call, code, None);
    }
}

/// Notes that the thread has no error pending, so that no old call is blamed for a new one.
pub fn acquit() {
    RECENT.with(|recent| (recent.culprit, recent.missed) = (None, false));
}

pub fn is_earlier_miss(code: Code) -> bool {
    code == Code::NOT_FOUND && RECENT.with(|recent| recent.missed).unwrap_or(true)
}

/// The call that left `code`, if the shim saw it.
pub fn culprit(code: Code) -> Option<String> {
    RECENT.with(|recent| {
        let culprit = recent.culprit.as_ref().filter(|culprit| culprit.code == code)?;
        Some(match &culprit.source {
            Some(Source::File(path)) => format!("{}(\"{}\")", culprit.call, origin::text(path)),
            Some(Source::Memory(address)) => format!("{}({address:#x})", culprit.call),
            None => culprit.call.into(),
        })
    })?
}

/// The last failure in words. The text lasts until this thread asks again, or ends.
pub fn last_message(explain: impl FnOnce(&Unexplained) -> Option<Message>) -> Option<*const c_char> {
    RECENT.with(|recent| {
        let with_id = |message: &Message| CString::new(format!("{}: {message}", message.id())).ok();
        // Once worded, a failure keeps its text, so a pointer given out earlier stays good.
        recent.explained = match recent.failure.take() {
            Some(Failure::Explained(message)) => with_id(&message)?,
            Some(Failure::Missed(miss)) => with_id(&explain(&miss)?)?,
            None => return Some(recent.explained.as_ptr()),
        };
        Some(recent.explained.as_ptr())
    })?
}
