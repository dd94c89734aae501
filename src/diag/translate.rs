//! Turns events, which hold addresses and borrowed bytes, into the report crate's records.

use std::borrow::Cow;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use hipshim_report::record::{Binary, Call, FileIndex, HipError, LONGEST_TEXT, ModuleCopy, Outcome, Record};
use hipshim_report::{clipped, reason};
use rustc_hash::FxHashMap;

use super::event::{Activity, BinaryInfo, Event};
use crate::hip::Error;
use crate::module::{LoadOutcome, ModuleInfo, Origin, Source, Unshared};
use crate::os;

const MOST_FILES: usize = 1024;

/// Names each program or library once, and at once, since it may be gone by the exit.
#[derive(Default)]
pub struct Translator {
    files: FxHashMap<Arc<Path>, usize>,
    /// The file that the last record was the first to refer to. Its [`Record::File`] must go first.
    pub new_file: Option<String>,
}

impl Translator {
    /// With the start of what the event times.
    pub fn event<'a>(&mut self, event: &Event<'a>) -> Option<(Record<'a>, Option<Instant>)> {
        Some(match *event {
            Event::NewImage { .. } => return None,
            Event::RealLoad { module, origin, bytes, is_slice, symbol, started } => {
                let (module, call, symbol) = (module.into(), self.call(origin), symbol.map(text));
                (Record::RealLoad { module, call, bytes, is_slice, symbol }, started)
            }
            Event::Loaded { module, origin, outcome, unshared, sliced_kernels, started } => {
                let (module, call, outcome) = (module.into(), self.call(origin), outcome.into());
                let unshared = unshared.map(|why| reason_for(why).into());
                (Record::Loaded { module, call, outcome, unshared, sliced_kernels }, started)
            }
            Event::LoadFailed { origin, code, started } => {
                (Record::LoadFailed { call: self.call(origin), error: error(code) }, started)
            }
            Event::Found { module, name } => {
                (Record::Found { module: module.into(), name: text(name) }, None)
            }
            Event::Missed { name, .. } => (Record::Missed { name: text(name) }, None),
            Event::Fallback => (Record::Fallback, None),
            Event::CacheLookup { hit } => (Record::CacheLookup { hit }, None),
            Event::Unloaded { module, started } => (Record::Unloaded(module.into()), started),
            Event::Kept { module } => (Record::Kept(module.into()), None),
            Event::Pinned { module } => (Record::Pinned(module.into()), None),
            Event::Removed { module, evicted, .. } => {
                (Record::Removed { module: module.into(), evicted }, None)
            }
            Event::Sticky { code, left_by } => (
                Record::Sticky { error: error(code), left_by: left_by.map(|call| text(call.as_bytes())) },
                None,
            ),
            Event::BinaryRegistered { binary, deferred, started } => {
                (Record::BinaryRegistered { binary: self.binary(binary), held_back: deferred }, started)
            }
            Event::BinaryUsed { binary, symbol, started } => {
                (Record::BinaryUsed { binary: self.binary(binary), symbol: text(symbol) }, started)
            }
        })
    }

    pub fn activity<'a>(&mut self, activity: &Activity<'a>) -> Record<'a> {
        match *activity {
            Activity::Loading { origin, symbol } => {
                Record::Began { first_use: false, call: self.call(origin), symbol: symbol.map(text) }
            }
            Activity::FirstUse { binary, symbol } => {
                let call = Call { caller: self.file_at(binary.address), path: None };
                Record::Began { first_use: true, call, symbol: Some(text(symbol)) }
            }
        }
    }

    fn call<'a>(&mut self, origin: &'a Origin) -> Call<'a> {
        let path = match &origin.source {
            Source::File(path) => Some(path_text(path)),
            Source::Memory(_) => None,
        };
        Call { caller: self.file_at(origin.caller), path }
    }

    fn binary(&mut self, BinaryInfo { id, address, bytes }: BinaryInfo) -> Binary {
        Binary { id, library: self.file_at(address), bytes }
    }

    fn file_at(&mut self, address: usize) -> FileIndex {
        let (file, next) = (os::file_mapped_at(address)?, self.files.len());
        if next < MOST_FILES && !self.files.contains_key(&file) {
            self.new_file = Some(path_text(&file).into());
            self.files.insert(Arc::clone(&file), next);
        }
        self.files.get(&file).copied()
    }
}

fn text(bytes: &[u8]) -> Cow<'_, str> {
    clipped(bytes, LONGEST_TEXT)
}

pub fn path_text(path: &Path) -> Cow<'_, str> {
    text(path.as_os_str().as_bytes())
}

fn error(code: Error) -> HipError<'static> {
    HipError { code: code.number(), name: code.name().unwrap_or("HIP error").into() }
}

fn reason_for(why: Unshared) -> &'static str {
    match why {
        Unshared::Off => reason::SHARING_OFF,
        Unshared::Private => reason::PRIVATE,
        Unshared::HasState(_) => reason::HAS_STATE,
        Unshared::AttributesChanged => reason::ATTRIBUTES_CHANGED,
        Unshared::UnknownFormat => reason::UNKNOWN_FORMAT,
        Unshared::PastLimit => reason::PAST_LIMIT,
        Unshared::Raced => reason::RACED,
    }
}

impl From<ModuleInfo> for ModuleCopy {
    fn from(ModuleInfo { id, device, key, bytes }: ModuleInfo) -> Self {
        ModuleCopy { id, device, key: key.map(|key| key.hash), bytes }
    }
}

impl From<LoadOutcome> for Outcome {
    fn from(outcome: LoadOutcome) -> Self {
        match outcome {
            LoadOutcome::Loaded => Outcome::Loaded,
            LoadOutcome::Deferred => Outcome::Lazy,
            LoadOutcome::Shared => Outcome::Shared,
            LoadOutcome::Reused => Outcome::Reused,
        }
    }
}
