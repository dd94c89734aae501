//! Each thread's latest failure, which `hipshim_last_message` explains.

use std::ffi::{CString, c_char};
use std::sync::{Arc, Weak};

use super::explanation::Name;
use super::message::Message;
use crate::code::Code;
use crate::hip::Device;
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

pub struct Unexplained {
    pub wanted: Wanted,
    pub name: Name,
    pub origin: Origin,
    pub code: Asked,
    pub device: Device,
    pub is_rotated: bool,
}

/// The code that was asked.
pub enum Asked {
    /// Programs often unload a module before they print why it failed them.
    Kept(Arc<Code>),
    /// Too large for every thread to keep one.
    WhileLoaded(Weak<Code>),
}

impl Asked {
    pub fn get(&self) -> Option<Arc<Code>> {
        match self {
            Self::Kept(code) => Some(Arc::clone(code)),
            Self::WhileLoaded(code) => code.upgrade(),
        }
    }
}

pub fn remember(message: Message) {
    RECENT.with(|recent| recent.failure = Some(Failure::Explained(message)));
}

#[inline]
pub fn remember_miss(name: &[u8], miss: impl FnOnce(Name) -> Unexplained) {
    RECENT.with(|recent| {
        // A run of misses uses one allocation.
        let mut bytes = match &mut recent.failure {
            Some(Failure::Missed(earlier)) => std::mem::take(&mut earlier.name.0),
            _ => Vec::new(),
        };
        name.clone_into(&mut bytes);
        recent.failure = Some(Failure::Missed(miss(Name(bytes))));
    });
}

/// The last failure in words. The text lasts until this thread asks again, or ends.
pub fn last_message(explain: impl FnOnce(&Unexplained) -> Message) -> Option<*const c_char> {
    RECENT.with(|recent| {
        let with_id = |message: &Message| CString::new(format!("{}: {message}", message.id())).ok();
        // Once worded, a failure keeps its text, so a pointer given out earlier stays good.
        recent.explained = match recent.failure.take() {
            Some(Failure::Explained(message)) => with_id(&message)?,
            Some(Failure::Missed(miss)) => with_id(&explain(&miss))?,
            None => return Some(recent.explained.as_ptr()),
        };
        Some(recent.explained.as_ptr())
    })?
}
