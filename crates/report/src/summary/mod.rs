//! The report for people. It opens with the result, leaves out what did not happen, and shows only measured
//! times.

mod endings;
mod result;

use std::fmt;

use hipshim_settings::Bytes;

use crate::model::{Cost, ErrorCount, Module, Problem, Report, reason};
use crate::words::{
    NAME_WIDTH, Plain, Spelling, count, demangled, file_name, listed, number, short_file_name, shortened,
    table, time,
};

/// How to print a summary.
#[derive(Clone, Copy, Debug)]
pub struct Layout {
    pub colour: bool,
    /// The most entries in a table or a list.
    pub rows: usize,
}

impl Layout {
    pub const DEFAULT_ROWS: usize = 5;
}

/// Displays as lines that each end in a newline.
pub struct Summary<'a> {
    report: &'a Report,
    layout: Layout,
}

impl Report {
    pub fn summary(&self, layout: Layout) -> Summary<'_> {
        Summary { report: self, layout }
    }
}

#[derive(Clone, Copy)]
enum Tone {
    Strong = 1,
    Faint = 2,
    Bad = 31,
    Good = 32,
    Notable = 33,
    Helpful = 36,
}

impl fmt::Display for Summary<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}", self.paint(Tone::Strong, &format!("hipshim summary: {}", self.subject())))?;
        for (tone, label, text) in self.facts() {
            writeln!(f, "  {} {text}", self.paint(tone, &format!("{label:<8}")))?;
        }
        self.tables(f)
    }
}

impl Summary<'_> {
    fn paint(&self, tone: Tone, text: &str) -> String {
        if self.layout.colour { format!("\x1b[{}m{text}\x1b[0m", tone as u8) } else { text.to_owned() }
    }

    fn subject(&self) -> String {
        let processes = &self.report.processes;
        let Some(first) = processes.first() else { return "an unnamed program".into() };
        if processes.len() == 1 {
            return endings::named(first);
        }
        let is_mixed = processes.iter().any(|process| process.program != first.program);
        let others = if is_mixed { " and others" } else { "" };
        format!("{}{others} ({})", short_file_name(&first.program), count(processes.len() as u64, "process"))
    }

    fn facts(&self) -> Vec<(Tone, &'static str, String)> {
        let report = self.report;
        let problem =
            |it: &Problem| (Tone::Bad, "problem", format!("{}: {}", Plain(&it.id), Plain(&it.text)));
        let mut facts: Vec<_> = report.problems.iter().take(self.layout.rows).map(problem).collect();
        if let more @ 1.. = report.problems.len().saturating_sub(self.layout.rows) {
            facts.push((Tone::Bad, "problem", format!("and {} more", number(more as u64))));
        }
        facts.push((Tone::Strong, "spent", result::spent(report)));
        match result::savings(report) {
            savings if savings.is_empty() => {
                facts.extend(result::why_no_savings(report).map(|why| (Tone::Strong, "saved", why)))
            }
            savings => facts.extend(savings.into_iter().map(|text| (Tone::Good, "saved", text))),
        }
        facts.extend(report.advice().into_iter().map(|advice| (Tone::Helpful, "advice", advice.text)));
        let endings = endings::lines(&report.processes, self.layout.rows);
        facts.extend(endings.into_iter().map(|text| (Tone::Bad, "ended", text)));
        if report.loads > 0 || report.unloads > 0 {
            let real =
                format!("{}, of {}", count(report.real_loads, "real load"), Bytes(report.real_load_bytes));
            let lines = [("loads", self.loads()), ("into HIP", real), ("unloads", self.unloads())];
            facts.extend(lines.map(|(label, text)| (Tone::Strong, label, text)));
        }
        if report.kernels_available > 0 {
            facts.push((Tone::Strong, "kernels", self.kernels()));
        }
        if report.cache_hits > 0 || report.cache_misses > 0 {
            let text = format!("{}, {}", count(report.cache_hits, "hit"), count(report.cache_misses, "miss"));
            facts.push((Tone::Strong, "cache", text));
        }

        let mut note = |label, text| facts.push((Tone::Notable, label, text));
        for (why, repeats) in &report.unshared {
            note("unshared", format!("{}: {}", cost(*repeats, "repeat"), explained(why)));
        }
        if report.reloads.loads > 0 {
            note("unshared", cost(report.reloads, "repeat") + ": the earlier copy had been unloaded");
        }
        if report.unused.loads > 0 {
            note("unused", cost(report.unused, "real load") + ": nothing was looked up in that code");
        }
        if report.failed_loads > 0 {
            let errors = self.list(report.load_errors.iter().map(|error| described(error, false)));
            note("failed", format!("{}: {errors}", count(report.failed_loads, "load")));
        }
        if !report.missing_kernels.is_empty() {
            let names =
                report.missing_kernels.iter().map(|kernel| format!("\"{}\"", shortened(&kernel.name, 32)));
            note("missing", format!("{}: asked for, and never found", self.list(names)));
        }
        if report.fallbacks > 0 {
            note("fallback", format!("{} answered from another module", count(report.fallbacks, "lookup")));
        }
        for error in report.unread_errors.iter().take(self.layout.rows) {
            note("sticky", format!("{} was unread at a kernel lookup", described(error, true)));
        }
        if report.dropped_events > 0 {
            let dropped = count(report.dropped_events, "event");
            note(
                "dropped",
                format!("{dropped} from tables that were full; the counts of loads are complete"),
            );
        }
        if report.processes.iter().any(|process| process.partial) {
            note("partial", "recording began late; set HIPSHIM_REPORT, or import hipshim first".into());
        }
        facts
    }

    fn loads(&self) -> String {
        let Report { loads, shared_loads, shared_or_deferred, .. } = *self.report;
        let lazy = shared_or_deferred.loads.saturating_sub(shared_loads);
        let at_once = loads.saturating_sub(shared_loads).saturating_sub(lazy);
        let parts = [
            (at_once, "made at once"),
            (lazy, "put off until a kernel was needed"),
            (shared_loads, "shared"),
        ];
        let parts = parts
            .into_iter()
            .filter(|&(loads, _)| loads > 0)
            .map(|(loads, how)| format!(" {} {how}", number(loads)));
        format!("{}:{}", number(loads), parts.collect::<Vec<_>>().join(",")).trim_end_matches(':').into()
    }

    fn kernels(&self) -> String {
        let Report { slices, working_sets, working_set_kernels, loaded_whole, kernels_available, .. } =
            *self.report;
        let sets = count(working_sets.loads, "working set");
        let parts = [
            (working_sets.loads, format!("{} loaded together in {sets}", number(working_set_kernels))),
            (slices.loads, format!("{} loaded singly", number(slices.loads))),
            (loaded_whole.loads, format!("{} loaded whole", count(loaded_whole.loads, "image"))),
        ];
        let parts: Vec<_> = parts.into_iter().filter(|&(loads, _)| loads > 0).map(|(_, text)| text).collect();
        let loaded = if parts.is_empty() { "none loaded".into() } else { parts.join(", ") };
        format!("{} available: {loaded}", number(kernels_available))
    }

    fn unloads(&self) -> String {
        let report = self.report;
        let mut text =
            format!("{}; {} still live", number(report.unloads), count(report.live_handles, "handle"));
        if report.kept_modules > 0 {
            text +=
                &format!(", {} ({}) kept", count(report.kept_modules, "module"), Bytes(report.kept_bytes));
        }
        if report.pinned_modules > 0 {
            text += &format!(", {} pinned by a stream capture", count(report.pinned_modules, "module"));
        }
        text
    }

    fn list(&self, items: impl ExactSizeIterator<Item = String>) -> String {
        listed(items, self.layout.rows)
    }

    fn tables(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let modules = self.report.modules.iter().map(|module| {
            row(module.loads, module.real_loads, module.real_load_ns, module.bytes, self.module_name(module))
        });
        self.table(f, ["loads", "real", "in HIP", "size", "module"], modules)?;
        let callers = self.report.callers.iter().map(|caller| {
            let name = short_file_name(&caller.path);
            row(caller.loads, caller.real_loads, caller.real_load_ns, caller.real_load_bytes, name)
        });
        self.table(f, ["loads", "real", "in HIP", "loaded", "caller"], callers)?;
        let libraries = self.report.libraries.iter().map(|library| {
            let name = short_file_name(&library.path);
            row(library.binaries, library.used_binaries, library.ns, library.spared_bytes, name)
        });
        self.table(f, ["binaries", "used", "time", "spared", "compiled into"], libraries)
    }

    fn table(
        &self,
        f: &mut fmt::Formatter<'_>,
        titles: [&str; 5],
        rows: impl ExactSizeIterator<Item = [String; 5]>,
    ) -> fmt::Result {
        if rows.len() == 0 || self.layout.rows == 0 {
            return Ok(());
        }
        let more = rows.len().saturating_sub(self.layout.rows) as u64;
        let rest =
            (more > 0).then(|| ["", "", "", "", &format!("and {} more", number(more))].map(String::from));
        let rows = [titles.map(String::from)].into_iter().chain(rows.take(self.layout.rows)).chain(rest);
        writeln!(f)?;
        for (index, line) in
            table(&Vec::from_iter(rows), &[(0, 10), (1, 6), (2, 8), (3, 8)]).iter().enumerate()
        {
            let is_data = (1..=self.layout.rows).contains(&index);
            writeln!(f, "{}", if is_data { line.clone() } else { self.paint(Tone::Faint, line) })?;
        }
        Ok(())
    }

    /// The file, or for code from memory the start of its key and a kernel that it has.
    fn module_name(&self, module: &Module) -> String {
        if module.key.is_empty() {
            return "(images of unknown format)".into();
        }
        let key: String = module.key.chars().take(8).collect();
        let name = match (&module.path, &module.kernel) {
            (Some(path), _) => file_name(path).to_owned(),
            (None, Some(kernel)) => format!("{key} {}", demangled(kernel, Spelling::Name)),
            (None, None) => format!("{key} from {}", file_name(&module.caller)),
        };
        let name = shortened(&name, NAME_WIDTH);
        if module.used { name } else { format!("{name} {}", self.paint(Tone::Notable, "(unused)")) }
    }
}

fn row(loads: u64, real_loads: u64, ns: u64, bytes: u64, name: String) -> [String; 5] {
    [number(loads), number(real_loads), time(ns), Bytes(bytes).to_string(), name]
}

fn cost(cost: Cost, noun: &str) -> String {
    format!("{} ({}, {})", count(cost.loads, noun), Bytes(cost.bytes), time(cost.ns))
}

fn described(error: &ErrorCount, with_call: bool) -> String {
    let name = format!("{} ({})", shortened(&error.name, NAME_WIDTH), error.code);
    match &error.call {
        Some(call) if with_call => format!("{name} from {}", shortened(call, 2 * NAME_WIDTH)),
        _ => name,
    }
}

fn explained(why: &str) -> String {
    match why {
        reason::SHARING_OFF => "sharing is off",
        reason::PRIVATE => "the program asked for private copies",
        reason::HAS_STATE => "the code has state of its own",
        reason::ATTRIBUTES_CHANGED => "a function's attributes had been changed",
        reason::UNKNOWN_FORMAT => "the shim cannot read the format",
        reason::PAST_LIMIT => "the image is past the shim's limits",
        reason::LONG_UNLOADED => "the code was unloaded too long before for HIPSHIM_KEEP",
        reason::RACED => "the image changed during its load, or another load of it was slow",
        newer => return shortened(newer, NAME_WIDTH),
    }
    .into()
}
