//! Why a lookup missed. Libraries miss by the thousand on purpose, so it is worked out only for a reader.

use std::path::Path;
use std::sync::atomic::{AtomicU32, AtomicUsize, Ordering};
use std::sync::{Arc, Weak};

use hipshim_image::name_hash;
use rustc_hash::{FxHashMap, FxHashSet};

use super::stale;
use super::table::{Table, View};
use crate::code::Code;
use crate::diag::{self, Id, Message, Miss, MissCause, Name, Origin, Source, recent};
use crate::hip::{Device, SymbolKind};
use crate::os::{Locked, PerThread, catch_panic};

/// A thread keeps an image of up to this size after its unload, in case it is asked about a miss in it.
const KEPT_FOR_A_MISS: u64 = 128 << 10;
/// These ask module after module for each kernel.
const PROBING_LIBRARIES: [&str; 3] = ["rocblas", "hipblaslt", "hipsparselt"];
/// Any program that misses a name which another module has may be doing the same. Such misses get only so many lines,
/// which leaves the rest for real mistakes.
const LINES_FOR_POSSIBLE_PROBES: u32 = 5;
/// Recognising such a miss means searching every module. Once so many have been searched in all, each miss gets a line,
/// so that the cap on lines soon ends the searching.
const MOST_MODULES_SEARCHED: usize = 1 << 17;

static MODULES_SEARCHED: AtomicUsize = AtomicUsize::new(0);
static POSSIBLE_PROBES_SAID: AtomicU32 = AtomicU32::new(0);
static THREAD: PerThread<Probes> = PerThread::new();
static LAST_MISS: PerThread<Option<LastMiss>> = PerThread::new();

/// What is needed to explain a miss later.
struct LastMiss {
    lookup: Lookup,
    code: Weak<Code>,
    /// Programs often unload a module before they print why it failed them, so small code is kept.
    kept: Option<Arc<Code>>,
}

#[derive(Default)]
struct Probes {
    /// The hash of the name that was last taken for a probe.
    last_name: Option<u64>,
    /// Whether each call site is in one of [`PROBING_LIBRARIES`].
    sites: FxHashMap<usize, bool>,
}

/// A lookup that missed.
struct Lookup {
    wanted: SymbolKind,
    name: Vec<u8>,
    origin: Origin,
    device: Device,
    is_rotated: bool,
}

#[inline]
pub fn note_miss(table: &Locked<Table>, view: View, wanted: SymbolKind, name: &[u8], is_rotated: bool) {
    let View { code, device, origin, .. } = view;
    recent::remember_miss();
    LAST_MISS.with(|last| {
        // A run of misses uses one allocation.
        let mut copy = last.take().map(|earlier| earlier.lookup.name).unwrap_or_default();
        name.clone_into(&mut copy);
        let lookup = Lookup { wanted, name: copy, origin, device, is_rotated };
        if diag::wants(Id::of_missing(wanted)) || diag::wants(Id::StaleBuffer) {
            let _ = catch_panic(|| lookup.say(table, &code));
        }
        *last = Some(match code.size() {
            ..=KEPT_FOR_A_MISS => LastMiss { lookup, code: Weak::new(), kept: Some(code) },
            _ => LastMiss { lookup, code: Arc::downgrade(&code), kept: None },
        });
    });
}

/// For `hipshim_last_message`.
pub fn explain_last_miss(table: &Locked<Table>) -> Option<Message> {
    let LastMiss { lookup, code, kept } = LAST_MISS.with(Option::take)??;
    let is_rotated = lookup.is_rotated;
    Some(lookup.message(match kept.or_else(|| code.upgrade()) {
        Some(code) if lookup.is_stale(table, &code) => MissCause::StaleBuffer,
        Some(code) => lookup.absence(table, &code),
        None => MissCause::Absent { near: None, elsewhere: vec![], ambiguous: vec![], is_rotated },
    }))
}

/// In each of these, `asked` is the code that lacks the name.
impl Lookup {
    #[cold]
    fn say(&self, table: &Locked<Table>, asked: &Code) {
        let cause = if self.is_stale(table, asked) {
            MissCause::StaleBuffer
        } else if diag::wants(Id::of_missing(self.wanted)) && !self.is_silent_probe(table, asked) {
            self.absence(table, asked)
        } else {
            return;
        };
        let may_be_probe = matches!(&cause, MissCause::Absent { elsewhere, .. } if !elsewhere.is_empty());
        if diag::say(&self.message(cause)) && may_be_probe {
            POSSIBLE_PROBES_SAID.fetch_add(1, Ordering::Relaxed);
        }
    }

    fn message(&self, cause: MissCause) -> Message {
        let (name, origin) = (Name(self.name.clone()), self.origin.clone());
        Message::Missed(Miss { wanted: self.wanted, name, origin, cause })
    }

    fn is_stale(&self, table: &Locked<Table>, asked: &Code) -> bool {
        let (SymbolKind::Kernel, &Source::Memory(address)) = (self.wanted, &self.origin.source) else {
            return false;
        };
        stale::is_stale(table, asked, self.device, address, &self.name) == Some(true)
    }

    /// Whether another module has the name, where that is not worth a line.
    fn is_silent_probe(&self, table: &Locked<Table>, asked: &Code) -> bool {
        let is_probe = THREAD.with(|Probes { last_name, sites }| {
            let is_prober = *sites.entry(self.origin.caller).or_insert_with(|| {
                let library = self.origin.library();
                let name = library.as_deref().and_then(Path::file_name).unwrap_or_default().to_string_lossy();
                PROBING_LIBRARIES.iter().any(|known| name.contains(known))
            });
            let hash = Some(name_hash(&self.name));
            // Newest first: a library loads the module that it needs, and then asks the older ones before it.
            let is_elsewhere = || {
                let others = self.others(table, asked);
                (is_prober
                    || MODULES_SEARCHED.fetch_add(others.len(), Ordering::Relaxed) < MOST_MODULES_SEARCHED)
                    && others.iter().rev().any(|(code, _)| self.is_in(code))
            };
            let is_probe = (is_prober
                || POSSIBLE_PROBES_SAID.load(Ordering::Relaxed) >= LINES_FOR_POSSIBLE_PROBES)
                && (*last_name == hash || is_elsewhere());
            *last_name = hash.filter(|_| is_probe);
            is_probe
        });
        is_probe == Some(true)
    }

    fn absence(&self, table: &Locked<Table>, asked: &Code) -> MissCause {
        let near = asked
            .symbols_for_messages()
            .map(|symbols| diag::near_names(&self.name, self.wanted.names_in(symbols)));
        let (mut elsewhere, mut ambiguous) = (Vec::new(), Vec::new());
        for (code, origin) in self.others(table, asked) {
            if self.is_in(&code) {
                elsewhere.push(origin);
            } else if self.wanted == SymbolKind::Kernel
                && code.symbols_for_messages().is_some_and(|it| it.get(&self.name).kernel)
            {
                ambiguous.push(origin);
            }
        }
        MissCause::Absent { near, elsewhere, ambiguous, is_rotated: self.is_rotated }
    }

    fn is_in(&self, code: &Code) -> bool {
        code.symbols_for_messages().is_some_and(|symbols| self.wanted.is_among(symbols.get(&self.name)))
    }

    /// Each other image that has a live handle on the device, oldest first.
    fn others(&self, table: &Locked<Table>, asked: &Code) -> Vec<(Arc<Code>, Origin)> {
        let live = table.with(|table| {
            let live = table
                .modules()
                .filter(|module| module.handle_count() > 0 && module.info().device == self.device);
            live.map(|module| (module.info().id, Arc::clone(module.code()), module.origin().clone()))
                .collect()
        });
        let mut live: Vec<_> = live.unwrap_or_default();
        live.sort_unstable_by_key(|&(id, ..)| id);
        let mut seen = FxHashSet::from_iter([asked.key()]);
        live.into_iter()
            .filter(|(_, code, _)| seen.insert(code.key()))
            .map(|(_, code, origin)| (code, origin))
            .collect()
    }
}
