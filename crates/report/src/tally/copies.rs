//! The modules that a process has now, and its peak. A module's cost is classified only when it is removed,
//! or when a report is made, since only then is it known whether the module was used.

use rustc_hash::FxHashMap;

use crate::merge::Merge;
use crate::model::{Cost, Report};
use crate::record::ModuleCopy;

/// A module is barely used if it has this much code for each kernel that was found. Smaller ones are not sliced.
const BARELY_USED_BYTES: u64 = 256 << 10;

/// Why a load made a new copy of code that had been on its device before.
#[derive(Clone)]
pub enum Repeat {
    Reload,
    Unshared(String),
}

#[derive(Clone, Default)]
pub struct CopyState {
    /// The size of its code for its device. It is 0 if its load call came before a `fork`, or before recording began.
    pub bytes: u64,
    pub repeat: Option<Repeat>,
    pub is_sliced: bool,
    pub symbols_found: u64,
    /// How often it was kept, minus how often it was reused. It is signed since threads record out of order.
    pub kept: i64,
    pub is_pinned: bool,
    real: Cost,
    /// As `real.bytes`, but only what is on the device.
    code_bytes: u64,
    /// The peak that `real.peak_bytes` refers to.
    peak_number: u64,
}

#[derive(Clone, Default)]
pub struct Copies {
    live: FxHashMap<u64, CopyState>,
    /// Goes up with each new peak.
    peak_number: u64,
    /// The live and peak bytes of the bare runtime, which makes a whole copy for each handle.
    bare_bytes: u64,
    bare_peak_bytes: u64,
    /// The same with hipshim. Both count only what is on the device.
    code_bytes: u64,
    peak_code_bytes: u64,
    pub is_kernels_mode: bool,
}

impl CopyState {
    /// If there has been a new peak since this copy last grew, the whole copy was part of that peak.
    fn update_peak_share(&mut self, peak_number: u64) {
        if std::mem::replace(&mut self.peak_number, peak_number) != peak_number {
            self.real.peak_bytes = self.real.bytes;
        }
    }
}

impl Copies {
    pub fn new(is_kernels_mode: bool) -> Self {
        Copies { is_kernels_mode, ..Copies::default() }
    }

    pub fn get_or_add(&mut self, module: ModuleCopy) -> &mut CopyState {
        self.live.entry(module.id).or_default()
    }

    /// `None` if another thread's record of the removal arrived first.
    pub fn get(&mut self, module: ModuleCopy) -> Option<&mut CopyState> {
        self.live.get_mut(&module.id)
    }

    pub fn real_load(&mut self, module: ModuleCopy, cost: Cost, code_bytes: u64, report: &mut Report) {
        let copy = self.live.entry(module.id).or_default();
        copy.update_peak_share(self.peak_number);
        copy.real.merge(cost);
        copy.code_bytes.merge(code_bytes);
        self.code_bytes.merge(code_bytes);
        self.peak_code_bytes = self.peak_code_bytes.max(self.code_bytes);
        report.live_bytes.merge(cost.bytes);
        if report.live_bytes > report.peak_bytes {
            report.peak_bytes = report.live_bytes;
            self.peak_number += 1;
            // Modules that have been removed are no part of the new peak.
            let removed = [&mut report.unused, &mut report.barely_used, &mut report.reloads];
            removed.into_iter().chain(report.unshared.values_mut()).for_each(|cost| cost.peak_bytes = 0);
        }
    }

    pub fn add_handle(&mut self, module: ModuleCopy) {
        self.bare_bytes.merge(module.code_bytes);
        self.bare_peak_bytes = self.bare_peak_bytes.max(self.bare_bytes);
    }

    pub fn remove_handle(&mut self, module: ModuleCopy) {
        self.bare_bytes = self.bare_bytes.saturating_sub(module.code_bytes);
    }

    pub fn remove(&mut self, module: ModuleCopy, report: &mut Report) {
        let Some(copy) = self.live.remove(&module.id) else { return };
        report.live_bytes = report.live_bytes.saturating_sub(copy.real.bytes);
        self.code_bytes = self.code_bytes.saturating_sub(copy.code_bytes);
        report.real_unloads += copy.real.loads;
        self.classify(copy, report);
    }

    /// Adds the modules that are still live.
    pub fn finish(mut self, report: &mut Report) {
        for copy in std::mem::take(&mut self.live).into_values() {
            report.live_modules += u64::from(copy.real.loads > 0);
            report.pinned_modules += u64::from(copy.is_pinned);
            if copy.kept > 0 {
                report.kept_modules += 1;
                report.kept_bytes.merge(copy.real.bytes);
            }
            self.classify(copy, report);
        }
        report.peak_bytes_saved =
            self.bare_peak_bytes.saturating_sub(self.peak_code_bytes + report.reserve_bytes);
    }

    fn classify(&self, mut copy: CopyState, report: &mut Report) {
        if copy.real.loads == 0 {
            return report.never_on_device.merge(Cost { loads: 1, bytes: copy.bytes, ..Cost::default() });
        }
        copy.update_peak_share(self.peak_number);
        // Within one process, shares of the peak add up.
        let add_to = |total: &mut Cost| {
            total.merge(Cost {
                peak_bytes: total.peak_bytes.saturating_add(copy.real.peak_bytes),
                ..copy.real
            })
        };
        if copy.symbols_found == 0 {
            add_to(&mut report.unused);
        }
        if !self.is_kernels_mode
            && !copy.is_sliced
            && copy.real.bytes / copy.symbols_found.max(1) >= BARELY_USED_BYTES
        {
            add_to(&mut report.barely_used);
            report.barely_used_kernels += copy.symbols_found;
        }
        match copy.repeat {
            Some(Repeat::Reload) => add_to(&mut report.reloads),
            Some(Repeat::Unshared(why)) => add_to(report.unshared.entry(why).or_default()),
            None => {}
        }
    }
}
