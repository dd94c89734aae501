//! The summary's opening: what loading code cost, and what the shim saved.
//!
//! A load that was never made cannot be timed, and guesses from other loads are several times off. So savings
//! are counts and bytes.

use hipshim_settings::Bytes;

use crate::model::Report;
use crate::words::{count, number, time};

pub fn spent(report: &Report) -> String {
    let compiled_in = report.compiled_in();
    let modules = format!("{} ({})", count(report.real_loads, "real load"), Bytes(report.real_load_bytes));
    let registered = compiled_in.binaries.saturating_sub(compiled_in.spared_binaries);
    let binaries = format!(
        "{} ({})",
        count(registered, "compiled-in binary"),
        Bytes(compiled_in.bytes.saturating_sub(compiled_in.spared_bytes))
    );
    let others = report.shared_or_deferred;
    let parts = [
        (report.real_loads > 0 || registered == 0).then_some(modules),
        (others.loads > 0).then(|| format!("{} shared or lazy", number(others.loads))),
        (registered > 0).then_some(binaries),
    ];
    let ns = report.real_load_ns.saturating_add(others.ns).saturating_add(compiled_in.ns);
    format!("{} on {}", time(ns), parts.into_iter().flatten().collect::<Vec<_>>().join(", "))
}

pub fn savings(report: &Report) -> Vec<String> {
    let mut savings = Vec::new();
    if report.peak_bytes_saved > 0 {
        let without = Bytes(
            report.peak_bytes.saturating_add(report.reserve_bytes).saturating_add(report.peak_bytes_saved),
        );
        let whose = if report.processes.len() > 1 { "a process's" } else { "the" };
        savings
            .push(format!("{} of {without} of module code at {whose} peak", Bytes(report.peak_bytes_saved)));
    }
    if report.shared_loads > 0 {
        savings.push(format!(
            "{} of {}, by sharing",
            number(report.shared_loads),
            count(report.loads, "load")
        ));
    }
    if report.never_on_device.loads > 0 {
        let modules = count(report.never_on_device.loads, "module");
        savings.push(format!("{modules} ({}) never reached the device", Bytes(report.never_on_device.bytes)));
    }
    let compiled_in = report.compiled_in();
    if compiled_in.spared_binaries > 0 {
        savings.push(format!(
            "{} of {} never reached HIP ({}, for all GPUs)",
            number(compiled_in.spared_binaries),
            count(compiled_in.binaries, "compiled-in binary"),
            Bytes(compiled_in.spared_bytes)
        ));
    }
    savings
}

pub fn why_no_savings(report: &Report) -> String {
    let compiled_in = report.compiled_in();
    let why = match (report.unshared.is_empty(), report.reloads.loads) {
        _ if report.loads == 0 && compiled_in.binaries == 0 => "no code was loaded",
        _ if report.loads == 0 && compiled_in.used_binaries == compiled_in.binaries => {
            "every binary was used"
        }
        _ if report.loads == 0 => "no binary was held back",
        (true, 0) => "no code was loaded twice on one device",
        (true, _) => "code was unloaded before it was loaded again",
        (false, _) => "no repeat was shared",
    };
    format!("nothing: {why}")
}
