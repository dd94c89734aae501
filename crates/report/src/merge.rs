//! Adds reports together. Sums saturate, since a file can hold any number.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use crate::{Cost, ErrorCount, Process, Report};

macro_rules! add_fields {
    ($to:expr, $from:expr; $($field:ident),+) => {{
        $($to.$field = $to.$field.saturating_add($from.$field);)+
    }};
}

/// How many of one report's processes another has counted already.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Overlap {
    None,
    Some,
    All,
}

impl Cost {
    pub fn add(&mut self, other: Cost) {
        add_fields!(self, other; loads, bytes, ns);
    }
}

impl Process {
    fn is(&self, other: &Process) -> bool {
        (self.pid, self.started_ms, self.rank, &self.host)
            == (other.pid, other.started_ms, other.rank, &other.host)
    }
}

impl Report {
    pub fn overlap(&self, other: &Report) -> Overlap {
        match other.processes.iter().filter(|new| self.processes.iter().any(|old| old.is(new))).count() {
            0 => Overlap::None,
            known if known == other.processes.len() => Overlap::All,
            _ => Overlap::Some,
        }
    }

    /// Adds the processes of `other`.
    pub fn merge(&mut self, other: Report) {
        add_fields!(self, other; loads, real_loads, shared_loads, failed_loads, unloads, real_unloads);
        add_fields!(self, other; live_handles, live_modules, live_bytes, kept_modules, kept_bytes, evictions);
        add_fields!(self, other; pinned_modules, fallbacks, sticky_errors, dropped_events);
        add_fields!(self, other; real_load_bytes, real_load_ns, bytes_saved, time_saved_ns);
        self.unused.add(other.unused);
        self.lazy_would_save.add(other.lazy_would_save);
        self.never_on_device.add(other.never_on_device);
        self.reloads.add(other.reloads);
        // The setting applies to each process, so the neediest decides.
        self.keep_needed_bytes = self.keep_needed_bytes.max(other.keep_needed_bytes);
        for (reason, cost) in other.unshared {
            self.unshared.entry(reason).or_default().add(cost);
        }

        self.processes.extend(other.processes);
        self.modules.extend(other.modules);
        self.callers.extend(other.callers);
        self.missing_kernels.extend(other.missing_kernels);
        self.load_errors.extend(other.load_errors);
        self.unread_errors.extend(other.unread_errors);
        self.tidy();
    }

    /// Joins the rows that describe one thing, and puts the costliest first.
    pub fn tidy(&mut self) {
        join(
            &mut self.modules,
            |module| (module.key.clone(), module.bytes),
            |to, from| {
                add_fields!(to, from; loads, real_loads, real_load_ns);
                to.used |= from.used;
                to.path = to.path.take().or(from.path);
                to.kernel = to.kernel.take().or(from.kernel);
                to.unshared = to.unshared.take().or(from.unshared);
            },
        );
        join(
            &mut self.callers,
            |caller| caller.path.clone(),
            |to, from| add_fields!(to, from; loads, real_loads, real_load_bytes, real_load_ns),
        );
        join(
            &mut self.missing_kernels,
            |kernel| kernel.name.clone(),
            |to, from| add_fields!(to, from; lookups),
        );
        for errors in [&mut self.load_errors, &mut self.unread_errors] {
            let identity = |error: &ErrorCount| (error.code, error.call.clone());
            join(errors, identity, |to, from| add_fields!(to, from; count));
            rank(errors, |error| error.count);
        }
        rank(&mut self.modules, |module| module.real_load_ns);
        rank(&mut self.callers, |caller| caller.real_load_ns);
        rank(&mut self.missing_kernels, |kernel| kernel.lookups);
    }
}

fn join<T, K: Ord>(rows: &mut Vec<T>, identity: impl Fn(&T) -> K, add: impl Fn(&mut T, T)) {
    let mut places = BTreeMap::new();
    for row in std::mem::take(rows) {
        match places.entry(identity(&row)) {
            Entry::Occupied(place) => add(&mut rows[*place.get()], row),
            Entry::Vacant(place) => {
                place.insert(rows.len());
                rows.push(row);
            }
        }
    }
}

/// Greatest first. Sorting by cached key keeps one copy of the sorting code in the library, not one a type.
fn rank<T>(rows: &mut [T], weight: impl Fn(&T) -> u64) {
    rows.sort_by_cached_key(|row| Reverse(weight(row)));
}
