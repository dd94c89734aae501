//! The probe's trial of slices and of a working set.

use std::ffi::CString;
use std::time::Instant;

use hipshim_image::{Target, trial};

use super::findings::{LoadCost, Problem, Slicing, WorkingSet};
use super::hip::{Hip, Module, Shim};

/// This many make the module large enough to be sliced by default.
const KERNELS: u32 = 4096;

/// `None` if kernels for `target` are never sliced.
pub fn run(target: &str, shim: &Shim, hip: &Hip) -> Result<Option<Slicing>, Problem> {
    let names: Vec<_> = (0..KERNELS).map(|index| format!("kernel_{index}")).collect();
    let kernels: Vec<_> = names.iter().map(String::as_str).zip(1_000_000..).collect();
    let Some(image) = Target::parse(target).and_then(|target| trial::runnable_module(&target, &kernels))
    else {
        return Ok(None);
    };
    let chosen = [kernels[0], kernels[kernels.len() / 2], kernels[kernels.len() - 1]];
    // How many results were right, and what each lookup cost.
    let run_chosen = |module: Module| -> Result<(u64, Vec<LoadCost>), Problem> {
        let (mut right_results, mut costs) = (0, Vec::new());
        for (name, number) in chosen {
            let (kernel, cost) =
                measured(hip, || shim.kernel(hip, module, &CString::new(name).unwrap_or_default()))?;
            // SAFETY: the module is loaded, and its kernels have that signature.
            right_results += u64::from(unsafe { shim.run(hip, kernel) }? == number);
            costs.push(cost);
        }
        Ok((right_results, costs))
    };

    let module = shim.load(hip, &image)?;
    let (right_results, slices) = run_chosen(module)?;
    let after_slices = shim.stats()?;
    shim.unload(hip, module)?;

    let (module, reserve) = measured(hip, || shim.load(hip, &image))?;
    let (right_in_set, lookups) = run_chosen(module)?;
    let real_loads = shim.stats()?.real_loads - after_slices.real_loads;
    Ok(Some(Slicing {
        kernels: KERNELS.into(),
        kernels_run: chosen.len() as u64,
        right_results,
        module_bytes: image.len() as u64,
        loaded_bytes: after_slices.live_bytes,
        reserve,
        slice: slices[chosen.len() - 1],
        working_set: WorkingSet { right_results: right_in_set, real_loads, cost: lookups[0] },
    }))
}

fn measured<T>(hip: &Hip, call: impl FnOnce() -> Result<T, Problem>) -> Result<(T, LoadCost), Problem> {
    let (free, start) = (hip.free_bytes()?, Instant::now());
    let (result, ns) = (call()?, start.elapsed().as_nanos() as u64);
    Ok((result, LoadCost { ns, reported_bytes: free.saturating_sub(hip.free_bytes()?) }))
}
