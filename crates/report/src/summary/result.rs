//! The summary's opening: what loading code cost, and what the shim saved.
//!
//! A load that was never made cannot be timed, and guesses from other loads are several times off. So savings
//! are counts and bytes, of what the bare runtime would have spent.

use hipshim_settings::Bytes;

use crate::model::Report;
use crate::words::{count, number, time};

pub fn spent(report: &Report) -> String {
    let compiled_in = report.compiled_in();
    let modules_ns = report.real_load_ns.saturating_add(report.shared_or_deferred.ns);
    let (loads, in_hip) = (count(report.loads, "module"), time(report.real_load_ns));
    let modules = format!("{} on loading {loads} ({in_hip} of it in HIP)", time(modules_ns));
    let binaries = format!(
        "{} on {}, {} of them used",
        time(compiled_in.ns),
        count(compiled_in.binaries, "compiled-in binary"),
        number(compiled_in.used_binaries)
    );
    match (report.loads > 0 || report.real_loads > 0, compiled_in.binaries > 0) {
        (true, true) => format!("{modules}, and {binaries}"),
        (true, false) => modules,
        (false, true) => binaries,
        (false, false) => "nothing: no code was loaded".into(),
    }
}

pub fn savings(report: &Report) -> Vec<String> {
    let (compiled_in, never) = (report.compiled_in(), report.never_on_device);
    let whose = if report.processes.len() > 1 { "a process's" } else { "the" };
    let lines = [
        (
            report.peak_bytes_saved,
            format!("{} of code on the GPU, at {whose} peak", Bytes(report.peak_bytes_saved)),
        ),
        (
            report.shared_loads,
            format!("{} of {}, by sharing", number(report.shared_loads), count(report.loads, "load")),
        ),
        (never.loads, format!("loading {} that nothing used", count(never.loads, "module"))),
        (
            compiled_in.spared_binaries,
            format!(
                "unpacking {} that nothing used",
                count(compiled_in.spared_binaries, "compiled-in binary")
            ) + &match compiled_in.spared_bytes {
                // The size of a kpack's code is not known.
                0 => String::new(),
                bytes => format!(" ({}, for all GPUs)", Bytes(bytes)),
            },
        ),
    ];
    lines.into_iter().filter(|&(amount, _)| amount > 0).map(|(_, line)| line).collect()
}

/// For a run with no [`savings`]. `None` if it loaded nothing, or if the line on its kernels tells what it gained.
pub fn why_no_savings(report: &Report) -> Option<String> {
    let compiled_in = report.compiled_in();
    let why = match (report.unshared.is_empty(), report.reloads.loads) {
        _ if report.slices.loads > 0 || report.working_sets.loads > 0 => return None,
        _ if report.loads == 0 && compiled_in.binaries == 0 => return None,
        _ if report.loads == 0 => "HIP would not have unpacked any more code",
        (true, 0) => "no code was loaded twice on one device",
        (true, _) => "code was unloaded before it was loaded again",
        (false, _) => "no repeat was shared",
    };
    Some(format!("nothing: {why}"))
}
