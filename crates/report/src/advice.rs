//! What to change. Each piece of advice quotes the numbers that justify it.

use hipshim_settings::Bytes;
use serde::Serialize;

use crate::words::{count, file_name, number, shortened, time};
use crate::{Report, reason};

/// Loads of unused code that take this long are worth a setting, however much else was loaded.
const NOTICEABLE_NS: u64 = 100_000_000;
/// More live modules than any vendor library ships suggests a program that compiles and never unloads.
const MANY_MODULES: u64 = 2000;

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Advice {
    /// Stable, unlike the text.
    pub id: &'static str,
    pub text: String,
}

impl Report {
    pub fn advice(&self) -> Vec<Advice> {
        [
            ("keep", self.keep()),
            ("lazy", self.lazy()),
            ("share", self.share()),
            ("state", self.state()),
            ("unload", self.unload()),
            ("explain", self.explain()),
        ]
        .into_iter()
        .filter_map(|(id, text)| Some(Advice { id, text: text? }))
        .collect()
    }

    fn keep(&self) -> Option<String> {
        let mebibytes = self.keep_needed_bytes.div_ceil(1 << 20).max(1);
        (self.reloads.loads > 1).then(|| {
            format!(
                "{} of just-unloaded code took {}: set HIPSHIM_KEEP={mebibytes}M",
                count(self.reloads.loads, "reload"),
                time(self.reloads.ns)
            )
        })
    }

    fn lazy(&self) -> Option<String> {
        let wasted = self.lazy_would_save;
        let is_large_share = wasted.bytes >= self.real_load_bytes / 4;
        let is_trifle = wasted.loads < 2 && wasted.bytes < 1 << 20;
        (is_large_share && !is_trifle || wasted.ns >= NOTICEABLE_NS).then(|| {
            let (loads, bytes) = (count(wasted.loads, "load"), Bytes(wasted.bytes));
            format!("{loads} of unused code took {} and {bytes}: set HIPSHIM_LAZY=on", time(wasted.ns))
        })
    }

    fn share(&self) -> Option<String> {
        let repeats = self.unshared.get(reason::SHARING_OFF)?;
        Some(format!(
            "{} took {}: set HIPSHIM_SHARE=on, unless the program wants distinct copies",
            count(repeats.loads, "repeat"),
            time(repeats.ns)
        ))
    }

    fn state(&self) -> Option<String> {
        let repeats = self.unshared.get(reason::HAS_STATE).filter(|repeats| repeats.loads > 1)?;
        Some(format!(
            "{} of code with state took {}: `hipshim inspect` shows the state",
            count(repeats.loads, "repeat"),
            time(repeats.ns)
        ))
    }

    fn unload(&self) -> Option<String> {
        let processes = self.processes.len().max(1) as u64;
        let busiest = self.callers.iter().max_by_key(|caller| caller.real_loads)?;
        (self.live_modules / processes >= MANY_MODULES).then(|| {
            format!(
                "{} modules ({}) were never unloaded, which can fill the device: {} made {}",
                number(self.live_modules),
                Bytes(self.live_bytes),
                shortened(file_name(&busiest.path), 40),
                count(busiest.real_loads, "real load")
            )
        })
    }

    fn explain(&self) -> Option<String> {
        let failures = [
            (self.failed_loads > 0).then(|| count(self.failed_loads, "failed load")),
            (!self.missing_kernels.is_empty())
                .then(|| count(self.missing_kernels.len() as u64, "missing kernel")),
        ];
        let failures: Vec<String> = failures.into_iter().flatten().collect();
        // Where a library probes its modules, those misses would use up the log's cap before the real one.
        let filter = if self.missing_kernels.is_empty() { "" } else { ", or info/NAME for one kernel" };
        let advice = || format!("{}: set HIPSHIM_LOG=info to see why{filter}", failures.join(" and "));
        (!failures.is_empty()).then(advice)
    }
}
