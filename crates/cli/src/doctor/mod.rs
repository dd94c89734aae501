//! `hipshim doctor`: do HIP and the shim work on this machine?

mod checkup;
mod machine;
mod print;
mod setup;
mod trials;

use std::env;
use std::path::Path;
use std::process::ExitCode;
use std::time::Duration;

use hipshim_settings::{CacheLocation, Lazy, Setting, Settings, given_values};

use self::checkup::{Checkup, SettingState};
use crate::installed::Installed;
use crate::probe::findings::{Problem, ProblemId, Task};
use crate::probe::supervise::{self, DEFAULT_TIMEOUT_SECONDS, Probe};
use crate::{library, output};

/// Check the runtimes, devices and settings, and prove that the shim is active
///
/// Loads a tiny module twice on device 0, in a process of its own, and reads the shim's counters. Then it
/// runs kernels as slices and as a working set, checks their results, and shows what their loads cost. It also looks
/// for mistakes that break HIP programs. The exit code is 1 if there is a problem; warnings leave it at 0.
#[derive(clap::Args)]
pub struct Args {
    /// Print JSON
    #[arg(long)]
    json: bool,

    /// Give up on a runtime that does not answer for this long
    #[arg(long, value_name = "SECONDS", default_value_t = DEFAULT_TIMEOUT_SECONDS, value_parser = clap::value_parser!(u32).range(1..))]
    timeout: u32,
}

pub fn main(args: Args) -> anyhow::Result<ExitCode> {
    let checkup = check(Duration::from_secs(args.timeout.into()), true)?;
    output::print(&checkup, args.json, print::checkup)?;
    Ok(if checkup.problems.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// What may have killed a process with this environment before its first load.
pub fn causes_of_death(with_warnings: bool) -> Vec<Problem> {
    use ProblemId::*;
    let Ok(checkup) = check(Duration::from_secs(10), false) else { return Vec::new() };
    // The process did have a runtime, even if this command cannot open it, and hipshim's own setup kills no program.
    let problems = checkup
        .problems
        .into_iter()
        .filter(|it| ![NoRuntime, NotActive, BadCache, BadPreload].contains(&it.id));
    let can_kill =
        |it: &Problem| with_warnings && [GfxOverride, MixedGpus, NoBlasFiles, SecondRuntime].contains(&it.id);
    problems.chain(checkup.warnings.into_iter().filter(can_kill)).collect()
}

fn check(timeout: Duration, tries_slices: bool) -> anyhow::Result<Checkup> {
    let (settings, bad_settings) = Settings::from_vars(env::vars_os());
    let (unset, temp_problems): (Vec<_>, Vec<_>) = machine::bad_temp_directories().into_iter().unzip();
    let mut problems = Vec::new();
    let given = env::var_os("LD_PRELOAD").unwrap_or_default();
    let (library, preload) = match library::entries(&given).find(|entry| library::is_shim(entry)) {
        Some(library) => Ok((library, given.clone())),
        None => {
            library::find().and_then(|library| library::preload(&library).map(|preload| (library, preload)))
        }
    }
    .map_err(|error| problems.push(ProblemId::NoLibrary.because(format!("{error:#}"))))
    .ok()
    .unzip();
    let library = library.map(|path| path.to_string_lossy().into_owned());

    let probe = Probe { task: Task::Share, preload: preload.as_deref(), timeout, unset: &unset, set: &[] };
    let findings = supervise::run(probe)?;
    let used = findings.runtime.as_ref().map(|runtime| Path::new(&runtime.path));
    let has_failed = findings.problem.as_ref().is_some_and(|it| {
        matches!(it.id, ProblemId::RuntimeCrashed | ProblemId::RuntimeFailed | ProblemId::NoGpu)
    });
    problems.extend(
        used.filter(|_| has_failed).and_then(|used| machine::mixed_installs(used, &findings.compilers)),
    );
    let follows_from_no_library = |problem: &Problem| library.is_none() && problem.id == ProblemId::NotActive;
    problems.extend(findings.problem.filter(|problem| !follows_from_no_library(problem)));
    problems.extend(findings.trial.and_then(|trial| trials::check_counts(trial, &settings).err()));
    let active = problems.is_empty();
    problems.extend(temp_problems);
    problems.extend(setup::missing_preloads());
    problems.extend(
        library
            .as_ref()
            .zip(findings.shim_version.as_ref())
            .and_then(|(path, it)| setup::other_version(path, it)),
    );

    let mut warnings = Vec::new();
    // The library is silent about its default cache too.
    let list = if settings.cache == CacheLocation::Default { &mut warnings } else { &mut problems };
    list.extend(setup::unusable_cache(&settings));
    let mut slicing = None;
    if findings.is_plain_result_wrong {
        warnings
            .push(ProblemId::WrongResult.because(
                "a test kernel that was loaded whole gave a wrong result, so slices were not tried",
            ));
    } else if active && tries_slices {
        let cache = tempfile::tempdir().or_else(|_| tempfile::tempdir_in("/tmp"))?;
        let mode = if settings.lazy == Lazy::Auto { "auto" } else { "kernels" };
        let set = [("HIPSHIM_LAZY", mode.as_ref()), ("HIPSHIM_CACHE", cache.path().as_os_str())];
        let sliced = supervise::run(Probe { task: Task::Slice, set: &set, ..probe })?;
        slicing = sliced.slicing;
        let list =
            if matches!(settings.lazy, Lazy::Auto | Lazy::Kernels) { &mut problems } else { &mut warnings };
        list.extend(trials::check_results(&sliced).err());
        warnings.extend(slicing.and_then(|slicing| trials::check_loads(slicing).err()));
    }

    let installed = Installed::find(used);
    if let Some(runtime) = installed.python_runtimes.first()
        && let Some(problem) = problems.iter_mut().find(|problem| problem.id == ProblemId::NoRuntime)
    {
        problem.remedy = Some(format!("the Python environment has one; {}", machine::how_to_check(runtime)));
    }
    warnings.extend(machine::overrides());
    warnings.extend(machine::missing_atomics(&findings.devices));
    warnings.extend(machine::mixed_gpus(&findings.devices));
    warnings.extend(
        installed.blas.iter().filter_map(|file| machine::missing_blas_files(file, &findings.devices)),
    );
    warnings.extend(machine::second_runtimes(&installed.python_runtimes, used));

    Ok(Checkup {
        active,
        problems,
        warnings,
        library,
        library_version: findings.shim_version,
        runtime: findings.runtime,
        installed_runtimes: installed.runtimes.iter().map(|path| path.to_string_lossy().into()).collect(),
        devices: findings.devices,
        settings: given_values(env::vars_os()).into_iter().map(setting_state).collect(),
        bad_settings: bad_settings.iter().map(ToString::to_string).collect(),
        trial: findings.trial,
        slicing,
    })
}

fn setting_state((setting, given): (&Setting, Option<String>)) -> SettingState {
    SettingState {
        variable: setting.variable,
        is_set: given.is_some(),
        value: given.unwrap_or(setting.default.into()),
    }
}
