//! Each thread's latest failure, which `hipshim_last_message` explains.

use std::any::Any;
use std::ffi::{CString, c_char};
use std::sync::{Arc, Weak};

use super::{Message, Name};
use crate::module::{Origin, Wanted};
use crate::os::PerThread;

static RECENT: PerThread<Recent> = PerThread::new();

#[derive(Default)]
struct Recent {
    failure: Option<Failure>,
    explained: CString,
}

enum Failure {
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

pub fn remember(message: Message) {
    RECENT.with(|recent| recent.failure = Some(Failure::Explained(message)));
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
