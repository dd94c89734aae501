//! `hipshim doctor`: would the shim work on this machine?

mod findings;
mod hip;
mod installed;
mod print;
mod probe;
mod supervise;

use std::env;
use std::process::ExitCode;
use std::time::Duration;

use hipshim_settings::{Settings, TABLE};
use serde::Serialize;

use crate::{library, output};
use findings::{Device, Problem, ProblemId, Runtime, Trial};

/// Check the runtimes, devices and settings, and prove that the shim is active
///
/// Loads a tiny module twice on device 0, in a process of its own, and reads the shim's counters. The exit
/// code is 0 if the shim is active and 1 if not.
#[derive(clap::Args)]
pub struct Args {
    /// Print JSON
    #[arg(long)]
    json: bool,

    /// Give up on a runtime that does not answer for this long
    #[arg(long, value_name = "SECONDS", default_value_t = 60, value_parser = clap::value_parser!(u32).range(1..))]
    timeout: u32,

    /// Be the process that calls HIP
    #[arg(long, hide = true)]
    probe: bool,
}

/// The whole result, and the shape of `--json`.
#[derive(Serialize)]
struct Checkup {
    active: bool,
    problems: Vec<Problem>,
    library: Option<String>,
    library_version: Option<String>,
    /// The one that the shim opens for a program that brings none.
    runtime: Option<Runtime>,
    installed_runtimes: Vec<String>,
    devices: Vec<Device>,
    settings: Vec<SettingState>,
    bad_settings: Vec<String>,
    trial: Option<Trial>,
}

#[derive(Serialize)]
struct SettingState {
    variable: &'static str,
    /// The value in force.
    value: String,
    is_set: bool,
}

pub fn main(args: Args) -> anyhow::Result<ExitCode> {
    if args.probe {
        probe::main();
    }
    let checkup = check(Duration::from_secs(args.timeout.into()))?;
    if args.json {
        output::json(&checkup)?;
    } else {
        print::checkup(&mut output::stdout(), &checkup)?;
    }
    Ok(if checkup.active { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn check(patience: Duration) -> anyhow::Result<Checkup> {
    let (settings, bad_settings) = Settings::from_vars(env::vars_os());
    let mut problems = Vec::new();
    let (library, preload) = library::find()
        .and_then(|library| library::preload(&library).map(|preload| (library, preload)))
        .map_err(|error| problems.push(ProblemId::NoLibrary.because(format!("{error:#}"))))
        .ok()
        .unzip();

    let findings = supervise::probe(preload.as_deref(), patience)?;
    let follows_from_no_library = |problem: &Problem| library.is_none() && problem.id == ProblemId::NotActive;
    problems.extend(findings.problem.filter(|problem| !follows_from_no_library(problem)));
    problems.extend(findings.trial.and_then(|trial| judge(trial, &settings).err()));

    let mut installed: Vec<String> =
        installed::runtimes().iter().map(|path| path.to_string_lossy().into()).collect();
    if let Some(runtime) = findings.runtime.as_ref().filter(|runtime| !installed.contains(&runtime.path)) {
        installed.insert(0, runtime.path.clone());
    }
    Ok(Checkup {
        active: problems.is_empty(),
        problems,
        library: library.map(|path| path.to_string_lossy().into()),
        library_version: findings.shim_version,
        runtime: findings.runtime,
        installed_runtimes: installed,
        devices: findings.devices,
        settings: setting_states(),
        bad_settings: bad_settings.iter().map(ToString::to_string).collect(),
        trial: findings.trial,
    })
}

fn judge(trial: Trial, settings: &Settings) -> Result<(), Problem> {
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
