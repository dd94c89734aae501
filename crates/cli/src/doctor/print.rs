//! The doctor's findings, for people.

use std::io::{self, Write};

use hipshim_report::{Plain, count, time};
use hipshim_settings::Bytes;

use super::checkup::Checkup;
use crate::output::{BAD, GOOD, STRONG, WARNING};
use crate::probe::findings::{Device, LoadCost, Slicing, Trial};

pub fn checkup(out: &mut dyn Write, checkup: &Checkup) -> io::Result<()> {
    section(out, "library", library(checkup), "not found")?;
    section(out, "runtimes", runtimes(checkup), "none found")?;
    let no_devices = if checkup.runtime.is_some() { "none found" } else { "unknown without a runtime" };
    section(out, "devices", checkup.devices.iter().map(device), no_devices)?;
    section(out, "settings", settings(checkup), "all at their defaults")?;
    section(out, "trial", checkup.trial.into_iter().flat_map(trial), "not made")?;
    section(out, "slices", checkup.slicing.into_iter().flat_map(slicing), "not tried")?;

    writeln!(out)?;
    for (label, style, list) in [("warning", WARNING, &checkup.warnings), ("problem", BAD, &checkup.problems)]
    {
        for each in list {
            writeln!(out, "{style}{label}[{}]:{style:#} {}", each.id.name(), Plain(&each.text))?;
            if let Some(remedy) = &each.remedy {
                writeln!(out, "  {STRONG}remedy:{STRONG:#} {}", Plain(remedy))?;
            }
        }
    }
    if checkup.problems.is_empty() {
        writeln!(out, "{GOOD}The shim is active.{GOOD:#} Use it with: hipshim run -- PROGRAM")?;
    }
    Ok(())
}

fn section(
    out: &mut dyn Write,
    title: &str,
    lines: impl IntoIterator<Item = String>,
    if_empty: &str,
) -> io::Result<()> {
    let mut lines = lines.into_iter();
    writeln!(out, "{STRONG}{title:<10}{STRONG:#}{}", Plain(lines.next().as_deref().unwrap_or(if_empty)))?;
    lines.try_for_each(|line| writeln!(out, "{:10}{}", "", Plain(&line)))
}

fn library(checkup: &Checkup) -> Option<String> {
    let path = checkup.library.as_ref()?;
    Some(checkup.library_version.as_ref().map_or(path.clone(), |version| format!("{path} ({version})")))
}

fn runtimes(checkup: &Checkup) -> impl Iterator<Item = String> {
    checkup.installed_runtimes.iter().map(|path| match &checkup.runtime {
        Some(used) if used.path == *path => {
            let version = used.version.as_ref().map(|version| format!("HIP {version}, ")).unwrap_or_default();
            format!("{path} ({version}used unless the program brings its own)")
        }
        _ => path.clone(),
    })
}

fn device(device: &Device) -> String {
    let Device { index, name, target, memory_bytes, .. } = device;
    format!("{index}: {target}, {}, {name}", Bytes(*memory_bytes))
}

fn settings(checkup: &Checkup) -> impl Iterator<Item = String> {
    let set = checkup.settings.iter().filter(|setting| setting.is_set);
    set.map(|setting| format!("{}={}", setting.variable, setting.value))
        .chain(checkup.bad_settings.iter().cloned())
}

fn trial(Trial { loads, real_loads, through_dlsym }: Trial) -> [String; 2] {
    let dlsym = if through_dlsym { "reach the shim too" } else { "bypass the shim" };
    [
        format!("loaded one module twice; the shim counted {loads} loads, {real_loads} real"),
        format!("programs that use dlopen and dlsym {dlsym}"),
    ]
}

fn slicing(run: Slicing) -> [String; 5] {
    let Slicing { kernels, kernels_run, right_results, working_set, .. } = run;
    let (loaded, whole) = (Bytes(run.loaded_bytes), Bytes(run.module_bytes));
    let cost = |what, LoadCost { ns, reported_bytes }| {
        format!("{what} took {} and {} of the free memory in hipMemGetInfo", time(ns), Bytes(reported_bytes))
    };
    [
        format!(
            "ran {kernels_run} of {kernels} kernels, {right_results} with the right result; loaded {loaded} of {whole}"
        ),
        format!(
            "ran them again as a working set, {} with the right result, from {}",
            working_set.right_results,
            count(working_set.real_loads, "real load")
        ),
        cost("the module's load call", run.reserve),
        cost("a slice", run.slice),
        cost("the working set", working_set.cost),
    ]
}
