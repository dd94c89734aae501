//! The report for people: a few lines that leave out whatever did not happen.

use std::fmt;

use hipshim_settings::Bytes;

use crate::words::{count, file_name, number, shortened, time};
use crate::{Cost, ErrorCount, Module, Report, reason};

const NAME_WIDTH: usize = 44;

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

/// Displays as whole lines.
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
        self.tables(f)?;
        for (index, advice) in self.report.advice().iter().enumerate() {
            let gap = if index == 0 { "\n" } else { "" };
            writeln!(f, "{gap}  {}   {}", self.paint(Tone::Helpful, "advice"), advice.text)?;
        }
        Ok(())
    }
}

impl Summary<'_> {
    fn paint(&self, tone: Tone, text: &str) -> String {
        if self.layout.colour { format!("\x1b[{}m{text}\x1b[0m", tone as u8) } else { text.to_owned() }
    }

    fn subject(&self) -> String {
        let processes = &self.report.processes;
        let Some(first) = processes.first() else { return "an unnamed program".into() };
        let program = shortened(file_name(&first.program), NAME_WIDTH);
        match (processes.len(), first.rank) {
            (1, None) => format!("{program} (pid {})", first.pid),
            (1, Some(rank)) => format!("{program} (pid {}, rank {rank})", first.pid),
            (total, _) => {
                let is_mixed = processes.iter().any(|process| process.program != first.program);
                let others = if is_mixed { " and others" } else { "" };
                format!("{program}{others} ({})", count(total as u64, "process"))
            }
        }
    }

    fn facts(&self) -> Vec<(Tone, &'static str, String)> {
        let report = self.report;
        let mut facts = vec![
            (Tone::Strong, "loads", self.loads()),
            (Tone::Strong, "unloads", self.unloads()),
            (Tone::Strong, "spent", format!("{} on {}", time(report.real_load_ns), self.real_loads())),
        ];
        if report.shared_loads > 0 {
            let (bytes, saved) = (Bytes(report.bytes_saved), time(report.time_saved_ns));
            facts.push((Tone::Good, "saved", format!("{bytes} and about {saved} by sharing")));
        }
        if report.never_on_device.loads > 0 {
            let Cost { loads, bytes, .. } = report.never_on_device;
            let text = format!("{} ({}) never reached the device", count(loads, "module"), Bytes(bytes));
            facts.push((Tone::Good, "saved", text));
        } else if report.shared_loads == 0 {
            let why = match (report.unshared.is_empty(), report.reloads.loads) {
                (true, 0) => "no code was loaded twice on one device",
                (true, _) => "code was unloaded before it was loaded again",
                (false, _) => "no repeat was shared",
            };
            facts.push((Tone::Strong, "saved", format!("nothing: {why}")));
        }

        let mut note = |label, text| facts.push((Tone::Notable, label, text));
        for (why, repeats) in &report.unshared {
            note("unshared", format!("{}: {}", cost(*repeats, "repeat"), explained(why)));
        }
        if report.unused.loads > 0 {
            note("unused", self.unused());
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
            note("dropped", format!("{dropped} from tables that were full; the counts of loads are whole"));
        }
        facts
    }

    fn loads(&self) -> String {
        let report = self.report;
        format!(
            "{}: {} real, {} shared",
            number(report.loads),
            number(report.real_loads),
            number(report.shared_loads)
        )
    }

    fn real_loads(&self) -> String {
        format!("{} ({})", count(self.report.real_loads, "real load"), Bytes(self.report.real_load_bytes))
    }

    fn unloads(&self) -> String {
        let report = self.report;
        let mut text =
            format!("{}; {} live at exit", number(report.unloads), count(report.live_handles, "handle"));
        if report.kept_modules > 0 {
            text +=
                &format!(", {} ({}) kept", count(report.kept_modules, "module"), Bytes(report.kept_bytes));
        }
        if report.pinned_modules > 0 {
            text += &format!(", {} pinned by a stream capture", count(report.pinned_modules, "module"));
        }
        text
    }

    fn unused(&self) -> String {
        let Report { unused, lazy_would_save, .. } = *self.report;
        let lazy = match lazy_would_save.loads {
            0 => String::new(),
            loads if loads == unused.loads => "; lazy loading would save it all".into(),
            _ => format!(
                "; lazy loading would save {}, {}",
                Bytes(lazy_would_save.bytes),
                time(lazy_would_save.ns)
            ),
        };
        format!("{}{lazy}", cost(unused, "real load"))
    }

    fn list(&self, items: impl ExactSizeIterator<Item = String>) -> String {
        let more = items.len().saturating_sub(self.layout.rows);
        let shown = items.take(self.layout.rows).collect::<Vec<_>>().join(", ");
        if more == 0 { shown } else { format!("{shown} and {} more", number(more as u64)) }
    }

    fn tables(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let modules = self.report.modules.iter().map(|module| {
            row(module.loads, module.real_loads, module.real_load_ns, module.bytes, self.module_name(module))
        });
        self.table(f, ["loads", "real", "time", "size", "module"], modules)?;
        let callers = self.report.callers.iter().map(|caller| {
            let name = shortened(file_name(&caller.path), NAME_WIDTH);
            row(caller.loads, caller.real_loads, caller.real_load_ns, caller.real_load_bytes, name)
        });
        self.table(f, ["loads", "real", "time", "loaded", "caller"], callers)
    }

    fn table(
        &self,
        f: &mut fmt::Formatter<'_>,
        titles: [&str; 5],
        rows: impl ExactSizeIterator<Item = [String; 5]>,
    ) -> fmt::Result {
        let line = |[loads, real, time, bytes, name]: [&str; 5]| {
            format!("{loads:>9} {real:>7} {time:>9} {bytes:>9}  {name}")
        };
        if rows.len() == 0 || self.layout.rows == 0 {
            return Ok(());
        }
        writeln!(f, "\n{}", self.paint(Tone::Faint, &line(titles)))?;
        let more = rows.len().saturating_sub(self.layout.rows);
        for row in rows.take(self.layout.rows) {
            writeln!(f, "{}", line(row.each_ref().map(String::as_str)))?;
        }
        if more > 0 {
            let rest = format!("and {} more", number(more as u64));
            writeln!(f, "{}", self.paint(Tone::Faint, &line(["", "", "", "", &rest])))?;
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
            (None, Some(kernel)) => format!("{key} {kernel}"),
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
        reason::RACED => "another thread's load of it took too long",
        newer => return shortened(newer, NAME_WIDTH),
    }
    .into()
}
