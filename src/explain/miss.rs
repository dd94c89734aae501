//! Why a lookup missed. Libraries miss by the thousand on purpose, so it is worked out only for a reader.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, AtomicUsize, Ordering};

use hipshim_image::name_hash;
use rustc_hash::{FxHashMap, FxHashSet};

use super::stale;
use crate::code::Code;
use crate::diag::recent::{self, Asked, Unexplained};
use crate::diag::{self, Id, Message, Miss, MissCause, Name};
use crate::hip::Device;
use crate::module::{Origin, Source, Wanted};
use crate::os::{PerThread, catch_panic};
use crate::sync::Locked;
use crate::table::{Table, View};

/// A thread keeps an image of up to this size after its unload, in case it is asked about a miss in it.
const KEPT_FOR_A_MISS: u64 = 128 << 10;
/// These ask module after module for each kernel.
const PROBING_LIBRARIES: [&str; 3] = ["rocblas", "hipblaslt", "hipsparselt"];
/// Any other miss of a name that another module has may be a probe too, and must leave lines for real mistakes.
const LINES_FOR_POSSIBLE_PROBES: u32 = 5;
/// Telling such a miss from a mistake searches every module. After so many in all, it gets a line like any
/// other, so that the cap on lines ends the searching.
const MOST_MODULES_SEARCHED: usize = 1 << 17;

static MODULES_SEARCHED: AtomicUsize = AtomicUsize::new(0);
static POSSIBLE_PROBES_SAID: AtomicU32 = AtomicU32::new(0);
static THREAD: PerThread<Probes> = PerThread::new();

#[derive(Default)]
struct Probes {
    /// The hash of the name that was last taken for a probe.
    last_name: Option<u64>,
    /// Whether each call site is in one of [`PROBING_LIBRARIES`].
    sites: FxHashMap<usize, bool>,
}

/// A lookup that missed.
struct Lookup<'a> {
    wanted: Wanted,
    name: &'a [u8],
    origin: &'a Origin,
    code: &'a Code,
    device: Device,
    is_rotated: bool,
}

#[inline]
pub fn note_miss(table: &Locked<Table>, view: View, wanted: Wanted, name: &[u8], is_rotated: bool) {
    let View { code, device, origin, .. } = view;
    let id = if wanted == Wanted::Kernel { Id::KernelNotFound } else { Id::VariableNotFound };
    if diag::wants(id) || diag::wants(Id::StaleBuffer) {
        let lookup = Lookup { wanted, name, origin: &origin, code: &code, device, is_rotated };
        let _ = catch_panic(|| lookup.say(table, id));
    }
    let code = if code.size() <= KEPT_FOR_A_MISS {
        Asked::Kept(code)
    } else {
        Asked::WhileLoaded(Arc::downgrade(&code))
    };
    recent::remember_miss(name, |name| Unexplained { wanted, name, origin, code, device, is_rotated });
}

/// For `hipshim_last_message`.
pub fn explain_miss(table: &Locked<Table>, miss: &Unexplained) -> Message {
    let &Unexplained { wanted, ref name, ref origin, device, is_rotated, .. } = miss;
    let cause = match miss.code.get() {
        Some(code) => {
            let lookup = Lookup { wanted, name: &name.0, origin, code: &code, device, is_rotated };
            if lookup.is_stale(table) { MissCause::StaleBuffer } else { lookup.absence(table) }
        }
        None => MissCause::Absent { near: None, elsewhere: vec![], ambiguous: vec![], is_rotated },
    };
    Message::Missed(Miss { wanted, name: name.clone(), origin: origin.clone(), cause })
}

impl Lookup<'_> {
    #[cold]
    fn say(&self, table: &Locked<Table>, id: Id) {
        let cause = if self.is_stale(table) {
            MissCause::StaleBuffer
        } else if diag::wants(id) && !self.is_silent_probe(table) {
            self.absence(table)
        } else {
            return;
        };
        let may_be_probe = matches!(&cause, MissCause::Absent { elsewhere, .. } if !elsewhere.is_empty());
        let (name, origin) = (Name(self.name.to_vec()), self.origin.clone());
        if diag::say(&Message::Missed(Miss { wanted: self.wanted, name, origin, cause })) && may_be_probe {
            POSSIBLE_PROBES_SAID.fetch_add(1, Ordering::Relaxed);
        }
    }

    fn is_stale(&self, table: &Locked<Table>) -> bool {
        let (Wanted::Kernel, &Source::Memory(address)) = (self.wanted, &self.origin.source) else {
            return false;
        };
        stale::is_stale(table, self.code, self.device, address, self.name) == Some(true)
    }

    /// Whether another module has the name, where that is not worth a line.
    fn is_silent_probe(&self, table: &Locked<Table>) -> bool {
        let is_probe = THREAD.with(|Probes { last_name, sites }| {
            let is_prober = *sites.entry(self.origin.caller).or_insert_with(|| {
                let library = self.origin.library();
                let name = library.as_deref().and_then(Path::file_name).unwrap_or_default().to_string_lossy();
                PROBING_LIBRARIES.iter().any(|known| name.contains(known))
            });
            let hash = Some(name_hash(self.name));
            // Newest first: a library loads the module that it needs, and then asks the older ones before it.
            let is_elsewhere = || {
                let others = self.others(table);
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

    fn absence(&self, table: &Locked<Table>) -> MissCause {
        let near = self
            .code
            .symbols_for_messages()
            .map(|symbols| diag::near_names(self.name, self.wanted.names_in(symbols)));
        let (mut elsewhere, mut ambiguous) = (Vec::new(), Vec::new());
        for (code, origin) in self.others(table) {
            if self.is_in(&code) {
                elsewhere.push(origin);
            } else if self.wanted == Wanted::Kernel
                && code.symbols_for_messages().is_some_and(|it| it.get(self.name).kernel)
            {
                ambiguous.push(origin);
            }
        }
        MissCause::Absent { near, elsewhere, ambiguous, is_rotated: self.is_rotated }
    }

    fn is_in(&self, code: &Code) -> bool {
        code.symbols_for_messages().is_some_and(|symbols| self.wanted.is_among(symbols.get(self.name)))
    }

    /// Each other image that has a live handle on the device, oldest first.
    fn others(&self, table: &Locked<Table>) -> Vec<(Arc<Code>, Origin)> {
        let live = table.with(|table| {
            let live = table
                .modules()
                .filter(|module| module.handle_count() > 0 && module.info().device == self.device);
            live.map(|module| (module.info().id, Arc::clone(module.code()), module.origin().clone()))
                .collect()
        });
        let mut live: Vec<_> = live.unwrap_or_default();
        live.sort_unstable_by_key(|&(id, ..)| id);
        let mut seen = FxHashSet::from_iter([self.code.key()]);
        live.into_iter()
            .filter(|(_, code, _)| seen.insert(code.key()))
            .map(|(_, code, origin)| (code, origin))
            .collect()
    }
}
