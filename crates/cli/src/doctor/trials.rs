//! Whether the probe's trials went as they should.

use hipshim_settings::Settings;

use crate::probe::findings::{Findings, Problem, ProblemId, Slicing, Trial};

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

const REPORT_IT: &str = "report this with the output of hipshim doctor --json";

pub fn check_results(findings: &Findings) -> Result<(), Problem> {
    let why = match (&findings.problem, findings.slicing) {
        (Some(problem), _) => &problem.text,
        (_, Some(run)) if run.right_results < run.kernels_run => "a sliced kernel gave a wrong result",
        (_, Some(run)) if run.working_set.right_results < run.kernels_run => {
            "a working set gave a wrong result"
        }
        _ => return Ok(()),
    };
    let remedy = format!("set HIPSHIM_LAZY=off, and {REPORT_IT}");
    Err(ProblemId::SlicingFailed.because(format!("slices do not work here: {why}")).with_remedy(remedy))
}

pub fn check_loads(run: Slicing) -> Result<(), Problem> {
    if run.loaded_bytes >= run.module_bytes {
        Err(ProblemId::NotSliced.because(
            "large modules are loaded whole here, as they are on a runtime that hipshim does not know, under a debugger, \
             and with HIP_ENABLE_DEFERRED_LOADING, HSA_ENABLE_SDMA, HSA_ENABLE_PEER_SDMA or HIPSHIM_DLSYM set to 0",
        ))
    } else if run.working_set.real_loads != 1 {
        let text = format!("a working set took {} real loads instead of one", run.working_set.real_loads);
        Err(ProblemId::NotSliced.because(text).with_remedy(REPORT_IT))
    } else {
        Ok(())
    }
}
