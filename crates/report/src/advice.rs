//! Advice on what to change. Each piece of advice quotes what was measured in this run, and estimates nothing.

use hipshim_settings::Bytes;
use serde::Serialize;

use crate::model::{Cost, Report, reason};
use crate::words::{Plain, count, file_name, number, shortened, time};

/// Advice is given only for a cost of at least this much time, or this much memory at the peak.
const WORTHWHILE_NS: u64 = 50_000_000;
const WORTHWHILE_BYTES: u64 = 10_000_000;
/// More live modules than any vendor library ships suggests a program that compiles and never unloads.
const MANY_MODULES: u64 = 2000;

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Advice {
    /// It stays the same from release to release, unlike the text.
    pub id: &'static str,
    pub text: String,
}

impl Cost {
    /// `took 84 ms and 12 MiB`, if that is worth saving.
    fn worthwhile(self) -> Option<String> {
        let took = format!("took {}", time(self.ns));
        match self.peak_bytes {
            WORTHWHILE_BYTES.. => Some(format!("{took} and {}", Bytes(self.peak_bytes))),
            _ => (self.ns >= WORTHWHILE_NS).then_some(took),
        }
    }
}

impl Report {
    pub fn advice(&self) -> Vec<Advice> {
        [
            ("kernels", self.kernels()),
            ("keep", self.keep()),
            ("share", self.share()),
            ("state", self.state()),
            ("unload", self.unload()),
            ("explain", self.explain()),
        ]
        .into_iter()
        .filter_map(|(id, text)| Some(Advice { id, text: text? }))
        .collect()
    }

    fn kernels(&self) -> Option<String> {
        let (modules, kernels) =
            (count(self.barely_used.loads, "module"), count(self.barely_used_kernels, "kernel"));
        let of_modules =
            self.barely_used.worthwhile().map(|took| format!("loading {modules} for {kernels} {took}"));
        let of_binaries = Cost { ns: self.whole_binaries_ns, ..Cost::default() }.worthwhile();
        let costs: Vec<_> = of_modules
            .into_iter()
            .chain(of_binaries.map(|took| format!("compiled-in code {took}")))
            .collect();
        (!costs.is_empty()).then(|| format!("{}: set HIPSHIM_LAZY=kernels", costs.join(", and ")))
    }

    fn keep(&self) -> Option<String> {
        // Keeping code saves no memory.
        let took = Cost { peak_bytes: 0, ..self.reloads }.worthwhile()?;
        let mebibytes = self.keep_needed_bytes.div_ceil(1 << 20).max(1);
        let reloads = count(self.reloads.loads, "reload");
        Some(format!("{reloads} of just-unloaded code {took}: set HIPSHIM_KEEP={mebibytes}M"))
    }

    fn share(&self) -> Option<String> {
        let repeats = self.unshared.get(reason::SHARING_OFF)?;
        Some(format!(
            "{} {}: set HIPSHIM_SHARE=on, unless the program wants distinct copies",
            count(repeats.loads, "repeat"),
            repeats.worthwhile()?
        ))
    }

    fn state(&self) -> Option<String> {
        let repeats = self.unshared.get(reason::HAS_STATE)?;
        let costliest = self.modules.iter().find(|row| row.unshared.as_deref() == Some(reason::HAS_STATE));
        let is_plain = |path: &&String| path.len() < 200 && Plain(path).to_string() == **path;
        let how = match costliest.and_then(|module| module.path.as_ref()).filter(is_plain) {
            Some(path) => format!("run hipshim inspect '{}'", path.replace('\'', r"'\''")),
            None => "set HIPSHIM_DUMP=dump, then run hipshim inspect dump".into(),
        };
        let (loads, took) = (count(repeats.loads, "repeat"), repeats.worthwhile()?);
        Some(format!("{loads} of code with state {took}: to see the state, {how}"))
    }

    fn unload(&self) -> Option<String> {
        let processes = self.processes.len().max(1) as u64;
        let busiest = self.callers.iter().max_by_key(|caller| caller.real_loads)?;
        let is_leak = self.live_modules / processes >= MANY_MODULES;
        (is_leak && self.live_bytes / processes >= WORTHWHILE_BYTES).then(|| {
            format!(
                "{} modules ({}) were never unloaded: call hipModuleUnload in {}, which made {}",
                number(self.live_modules),
                Bytes(self.live_bytes),
                shortened(file_name(&busiest.path), 40),
                count(busiest.real_loads, "real load")
            )
        })
    }

    /// This advice is about errors, so it has no threshold.
    fn explain(&self) -> Option<String> {
        let failures =
            [(self.failed_loads, "failed load"), (self.missing_kernels.len() as u64, "missing kernel")];
        let failures: Vec<String> = failures
            .into_iter()
            .filter(|(total, _)| *total > 0)
            .map(|(total, noun)| count(total, noun))
            .collect();
        (!failures.is_empty()).then(|| format!("{}: set HIPSHIM_LOG=info to see why", failures.join(" and ")))
    }
}
