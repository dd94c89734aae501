//! Whether the probe's trials went as they should.

use hipshim_settings::Settings;

use crate::probe::findings::{Findings, Problem, ProblemId, Trial};

pub fn check_counts(trial: Trial, settings: &Settings) -> Result<(), Problem> {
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

pub fn check_slices(findings: &Findings) -> Result<(), Problem> {
    let why = match (&findings.problem, findings.slicing) {
        (Some(problem), _) => &problem.text,
        (_, Some(run)) if run.right_results < run.kernels_run => "a sliced kernel gave a wrong result",
        (_, Some(run)) if run.loaded_bytes >= run.module_bytes => "the shim loaded the whole module",
        _ => return Ok(()),
    };
    let remedy = "use HIPSHIM_LAZY=on instead, and report this with the output of hipshim doctor --json";
    Err(ProblemId::SlicingFailed
        .because(format!("HIPSHIM_LAZY=kernels does not work here: {why}"))
        .with_remedy(remedy))
}
