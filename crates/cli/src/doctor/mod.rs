//! `hipshim doctor`: do HIP and the shim work on this machine?

mod checkup;
mod installed;
mod machine;
mod print;
mod python;

use std::collections::BTreeSet;
use std::env;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use hipshim_settings::{Settings, TABLE};

use self::checkup::{Checkup, SettingState};
use crate::probe::findings::{Problem, ProblemId, Task, Trial};
use crate::probe::supervise::{self, DEFAULT_TIMEOUT_SECONDS, Probe};
use crate::{library, output};

const RUNTIME: &str = "libamdhip64";
const BLAS: [&str; 2] = ["librocblas", "libhipblaslt"];

/// Check the runtimes, devices and settings, and prove that the shim is active
///
/// Loads a tiny module twice on device 0, in a process of its own, and reads the shim's counters. It also looks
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
    let checkup = check(Duration::from_secs(args.timeout.into()))?;
    if args.json {
        output::json(&checkup)?;
    } else {
        print::checkup(&mut output::stdout(), &checkup)?;
    }
    Ok(if checkup.problems.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn check(timeout: Duration) -> anyhow::Result<Checkup> {
    let (settings, bad_settings) = Settings::from_vars(env::vars_os());
    let (unset, temp_problems): (Vec<_>, Vec<_>) = machine::bad_temp_directories().into_iter().unzip();
    let mut problems = Vec::new();
    let (library, preload) = library::find()
        .and_then(|library| library::preload(&library).map(|preload| (library, preload)))
        .map_err(|error| problems.push(ProblemId::NoLibrary.because(format!("{error:#}"))))
        .ok()
        .unzip();

    let probe = Probe { task: Task::Share, preload: preload.as_deref(), timeout, unset: &unset };
    let findings = supervise::run(probe)?;
    let follows_from_no_library = |problem: &Problem| library.is_none() && problem.id == ProblemId::NotActive;
    problems.extend(findings.problem.filter(|problem| !follows_from_no_library(problem)));
    problems.extend(findings.trial.and_then(|trial| check_counts(trial, &settings).err()));
    let active = problems.is_empty();
    problems.extend(temp_problems);

    let used = findings.runtime.as_ref().map(|runtime| Path::new(&runtime.path));
    let in_python = python::libraries(&[RUNTIME, BLAS[0], BLAS[1]]);
    let is_runtime =
        |path: &PathBuf| path.file_name().is_some_and(|name| name.to_string_lossy().starts_with(RUNTIME));
    let (python_runtimes, python_blas): (Vec<_>, Vec<_>) = in_python.into_iter().partition(is_runtime);
    let mut installed = installed::libraries(&format!("{RUNTIME}.so"), None);
    if let Some(used) = used.filter(|used| !installed.iter().any(|path| path == used)) {
        installed.insert(0, used.to_owned());
    }
    installed
        .extend(python_runtimes.iter().filter(|path| !installed.contains(path)).cloned().collect::<Vec<_>>());

    let first_found =
        |name| installed::libraries(&format!("{name}.so"), used.and_then(Path::parent)).into_iter().next();
    let blas: BTreeSet<_> = BLAS.into_iter().filter_map(first_found).chain(python_blas).collect();
    let mut warnings = machine::overrides();
    warnings.extend(machine::mixed_gpus(&findings.devices));
    warnings.extend(blas.iter().filter_map(|file| machine::missing_blas_files(file, &findings.devices)));
    warnings.extend(machine::second_runtimes(&python_runtimes, used));

    Ok(Checkup {
        active,
        problems,
        warnings,
        library: library.map(|path| path.to_string_lossy().into()),
        library_version: findings.shim_version,
        runtime: findings.runtime,
        installed_runtimes: installed.iter().map(|path| path.to_string_lossy().into()).collect(),
        devices: findings.devices,
        settings: setting_states(),
        bad_settings: bad_settings.iter().map(ToString::to_string).collect(),
        trial: findings.trial,
    })
}

fn check_counts(trial: Trial, settings: &Settings) -> Result<(), Problem> {
    let expected_real_loads = if settings.share == Some(false) { 2 } else { 1 };
    if settings.disable {
        Err(ProblemId::NotActive.because("HIPSHIM_DISABLE is on, so the shim forwards every call untouched"))
    } else if (trial.loads, trial.real_loads) != (2, expected_real_loads) {
        let Trial { loads, real_loads, .. } = trial;
        Err(ProblemId::NotActive
            .because(format!("of two equal loads the shim saw {loads}, and made {real_loads} real ones")))
    } else {
        Ok(())
    }
}

fn setting_states() -> Vec<SettingState> {
    let state = |setting: &hipshim_settings::Setting| {
        let given = env::var_os(setting.variable)
            .filter(|value| !value.is_empty() && setting.apply(&mut Settings::default(), value).is_ok());
        SettingState {
            variable: setting.variable,
            is_set: given.is_some(),
            value: given.map_or(setting.default.into(), |value| value.to_string_lossy().into()),
        }
    };
    TABLE.iter().map(state).collect()
}
