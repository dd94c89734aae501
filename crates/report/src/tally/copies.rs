//! The modules that a process has now, and its peak. What a module cost is put down to a cause only when it
//! is removed, or for a report, since only then is it known whether it was used.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use crate::merge::Merge;
use crate::model::{Cost, Report};
use crate::record::ModuleCopy;

/// Why a load made a new copy of code that its device had had before.
#[derive(Clone)]
pub enum Repeat {
    Reload,
    Unshared(String),
}

#[derive(Clone, Default)]
pub struct Account {
    /// Its size as a whole. It is 0 if its load call came before a `fork`, or before recording began.
    pub bytes: u64,
    pub repeat: Option<Repeat>,
    pub could_defer: bool,
    pub is_sliced: bool,
    pub slice_limit: u64,
    pub symbols_found: u64,
    /// Times kept, less times reused. Two threads can record those in the wrong order.
    pub kept: i64,
    pub is_pinned: bool,
    /// Its real loads, with `peak_bytes` as of `Copies::peak_number` being `peak_number`.
    real: Cost,
    peak_number: u64,
}

#[derive(Clone, Default)]
pub struct Copies {
    live: FxHashMap<u64, Account>,
    live_bytes: u64,
    peak_bytes: u64,
    /// Goes up with each new peak.
    peak_number: u64,
    /// The same with a whole copy for each handle.
    bare_bytes: u64,
    bare_peak_bytes: u64,
    /// What the removed ones cost. `peak_bytes` starts again at each new peak.
    removed: BTreeMap<Cause, Cost>,
    barely_used_kernels: u64,
    real_unloads: u64,
    loads_slices: bool,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Cause {
    NeverOnDevice,
    Unused,
    UnusedAndDeferrable,
    BarelyUsed,
    Reload,
    Unshared(String),
}

impl Account {
    /// If there has been a new peak since this last changed, all of it was part of that peak.
    fn catch_up(&mut self, peak_number: u64) {
        if std::mem::replace(&mut self.peak_number, peak_number) != peak_number {
            self.real.peak_bytes = self.real.bytes;
        }
    }
}

impl Copies {
    pub fn new(loads_slices: bool) -> Self {
        Copies { loads_slices, ..Copies::default() }
    }

    pub fn of(&mut self, module: ModuleCopy) -> &mut Account {
        self.live.entry(module.id).or_default()
    }

    /// For events that another thread's removal can overtake.
    pub fn get(&mut self, module: ModuleCopy) -> Option<&mut Account> {
        self.live.get_mut(&module.id)
    }

    pub fn real_load(&mut self, module: ModuleCopy, cost: Cost) {
        let copy = self.live.entry(module.id).or_default();
        copy.catch_up(self.peak_number);
        copy.real.merge(cost);
        self.live_bytes.merge(cost.bytes);
        if self.live_bytes > self.peak_bytes {
            self.peak_bytes = self.live_bytes;
            self.peak_number += 1;
            self.removed.values_mut().for_each(|cost| cost.peak_bytes = 0);
        }
    }

    pub fn add_handle(&mut self, module: ModuleCopy) {
        self.bare_bytes.merge(module.bytes);
        self.bare_peak_bytes = self.bare_peak_bytes.max(self.bare_bytes);
    }

    pub fn remove_handle(&mut self, module: ModuleCopy) {
        self.bare_bytes = self.bare_bytes.saturating_sub(module.bytes);
    }

    pub fn remove(&mut self, module: ModuleCopy) {
        let Some(copy) = self.live.remove(&module.id) else { return };
        self.live_bytes = self.live_bytes.saturating_sub(copy.real.bytes);
        self.real_unloads += copy.real.loads;
        self.attribute(copy);
    }

    fn attribute(&mut self, mut copy: Account) {
        copy.catch_up(self.peak_number);
        let mut add = |cause, cost: Cost| {
            let total = self.removed.entry(cause).or_default();
            let peak_bytes = total.peak_bytes.saturating_add(cost.peak_bytes);
            total.merge(Cost { peak_bytes, ..cost });
        };
        if copy.real.loads == 0 {
            return add(Cause::NeverOnDevice, Cost { loads: 1, bytes: copy.bytes, ..Cost::default() });
        }
        if copy.symbols_found == 0 {
            add(Cause::Unused, copy.real);
            if copy.could_defer {
                add(Cause::UnusedAndDeferrable, copy.real);
            }
        } else if !self.loads_slices && copy.symbols_found <= copy.slice_limit {
            add(Cause::BarelyUsed, copy.real);
            self.barely_used_kernels += copy.symbols_found;
        }
        match copy.repeat {
            Some(Repeat::Reload) => add(Cause::Reload, copy.real),
            Some(Repeat::Unshared(why)) => add(Cause::Unshared(why), copy.real),
            None => {}
        }
    }

    pub fn fill(mut self, report: &mut Report) {
        for copy in std::mem::take(&mut self.live).into_values() {
            report.live_modules += u64::from(copy.real.loads > 0);
            report.pinned_modules += u64::from(copy.is_pinned);
            if copy.kept > 0 {
                report.kept_modules += 1;
                report.kept_bytes.merge(copy.real.bytes);
            }
            self.attribute(copy);
        }
        report.live_bytes = self.live_bytes;
        report.peak_bytes = self.peak_bytes;
        report.peak_bytes_saved = self.bare_peak_bytes.saturating_sub(self.peak_bytes);
        report.real_unloads = self.real_unloads;
        report.barely_used_kernels = self.barely_used_kernels;
        for (cause, cost) in self.removed {
            *match cause {
                Cause::NeverOnDevice => &mut report.never_on_device,
                Cause::Unused => &mut report.unused,
                Cause::UnusedAndDeferrable => &mut report.lazy_would_save,
                Cause::BarelyUsed => &mut report.barely_used,
                Cause::Reload => &mut report.reloads,
                Cause::Unshared(why) => report.unshared.entry(why).or_default(),
            } = cost;
        }
    }
}
