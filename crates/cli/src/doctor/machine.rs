//! Mistakes in a machine's setup that break HIP programs, with or without the shim.

use std::collections::BTreeMap;
use std::env;
use std::path::{Path, PathBuf};

use hipshim_image::Target;

use crate::check::item::Status;
use crate::check::survey::survey;
use crate::check::tensile;
use crate::driver::{self, OVERRIDE};
use crate::output::list;
use crate::probe::findings::{Device, Problem, ProblemId};

/// HIP's compiler library writes to the temporary directory, and HIP crashes if it cannot.
pub fn bad_temp_directories() -> Vec<(&'static str, Problem)> {
    let check = |variable| {
        let path = PathBuf::from(env::var_os(variable).filter(|path| !path.is_empty())?);
        let error = tempfile::tempfile_in(&path).err()?;
        let error = if path.symlink_metadata().is_err() {
            "it does not exist".into()
        } else {
            error.kind().to_string()
        };
        let text = format!(
            "{variable} is {}, which is not a writable directory ({error}); HIP can crash when it compiles or decompresses code",
            path.display()
        );
        let remedy = format!("make it a directory that you can write to, or run: unset {variable}");
        Some((variable, ProblemId::BadTempDir.because(text).with_remedy(remedy)))
    };
    ["TMPDIR", "TMP", "TEMP", "TEMPDIR"].into_iter().filter_map(check).collect()
}

pub fn overrides() -> Vec<Problem> {
    let gpus = driver::gpus();
    let describe = |(variable, value): (String, String)| {
        let node = variable.strip_prefix(OVERRIDE)?;
        let applies = |gpu: &&driver::Gpu| match node {
            "" => env::var_os(format!("{OVERRIDE}_{}", gpu.node)).is_none(),
            _ => node == format!("_{}", gpu.node),
        };
        let mut hidden: Vec<_> = gpus.iter().filter(applies).map(|gpu| &gpu.actual).collect();
        hidden.sort();
        hidden.dedup();
        let unset = format!("unset {variable}");
        let (effect, remedy) = match driver::parse_override(&value) {
            None => ("is not a version such as 10.3.0, so HIP finds no GPU".into(), format!("run: {unset}")),
            Some(claimed) if hidden == [&claimed] => (
                format!("names {claimed}, which the GPU is anyway"),
                format!("it is not needed here; run: {unset}"),
            ),
            Some(claimed) => {
                hidden.retain(|actual| **actual != claimed);
                let actual = if hidden.is_empty() { "the GPU's real target".into() } else { list(&hidden) };
                let options: String = hidden.iter().map(|actual| format!("--target {actual} ")).collect();
                (
                    format!(
                        "hides {actual}: HIP takes it for {claimed} and loads code for that, which can hang or give wrong results"
                    ),
                    format!(
                        "run: {unset}; keep it only if `hipshim check {options}PATH` then shows that your libraries lack code"
                    ),
                )
            }
        };
        Some(ProblemId::GfxOverride.because(format!("{variable}={value} {effect}")).with_remedy(remedy))
    };
    let text = |(name, value): (std::ffi::OsString, std::ffi::OsString)| {
        Some((name.into_string().ok()?, value.to_string_lossy().into_owned()))
    };
    env::vars_os().filter_map(text).filter_map(describe).collect()
}

/// The usual case is a discrete GPU beside an integrated one, for which few libraries have code.
pub fn mixed_gpus(devices: &[Device]) -> Option<Problem> {
    // HIP numbers the devices that a mask has picked from 0, but a new mask replaces the old one.
    let (_, mask) = hipshim_settings::hip_mask().unwrap_or_default();
    let mut by_processor = BTreeMap::<&str, Vec<String>>::new();
    for device in devices {
        let picked = mask.split(',').nth(device.index as usize).filter(|_| !mask.is_empty());
        let processor = device.target.split(':').next().unwrap_or_default();
        let index = picked.map_or_else(|| device.index.to_string(), |index| index.trim().into());
        by_processor.entry(processor).or_default().push(index);
    }
    (by_processor.len() > 1).then(|| {
        let text = format!(
            "the GPUs have different targets ({}); a library that lacks code for one of them can crash on the others too",
            list(by_processor.keys())
        );
        let choice = |(processor, indexes): (_, Vec<_>)| format!("HIP_VISIBLE_DEVICES={} for {processor}", indexes.join(","));
        let choices: Vec<_> = by_processor.into_iter().map(choice).collect();
        ProblemId::MixedGpus.because(text).with_remedy(format!("use one kind at a time: {}", choices.join(", or ")))
    })
}

pub fn missing_atomics(devices: &[Device]) -> Option<Problem> {
    let lacking = Some(list(devices.iter().filter(|it| it.host_atomics == Some(false)).map(|it| it.index)))
        .filter(|it| !it.is_empty())?;
    let text = format!(
        "PCIe atomics are missing for device {lacking}, so a kernel that uses assert, printf or malloc fails to launch with 401"
    );
    let remedy =
        "enable PCIe atomics for this machine or VM, or compile with -DNDEBUG and -mprintf-kind=buffered";
    Some(ProblemId::NoAtomics.because(text).with_remedy(remedy))
}

/// The likely cause of a runtime's failure, if its compiler library is another install's. `loaded` are real paths.
pub fn mixed_installs(runtime: &Path, loaded: &[PathBuf]) -> Option<Problem> {
    let stranger = loaded.iter().find(|library| library.parent() != runtime.parent())?;
    let (runtime, stranger, directory) = (runtime.display(), stranger.display(), runtime.parent()?.display());
    let text = format!(
        "{runtime} uses {stranger}, which is from another install, and HIP needs its own to build its kernels"
    );
    Some(
        ProblemId::MixedInstalls
            .because(text)
            .with_remedy(format!("take the other out of LD_LIBRARY_PATH, or put {directory} first")),
    )
}

/// `file` is rocBLAS or hipBLASLt.
pub fn missing_blas_files(file: &Path, devices: &[Device]) -> Option<Problem> {
    let library = tensile::Library::of(file).filter(|_| !devices.is_empty())?;
    let directory = library.directory(file);
    let items = survey(std::slice::from_ref(&directory)).items;
    let kernels: Vec<_> = items.iter().filter(|item| item.path.is_dir()).collect();
    let is_served = |device: &Target| kernels.iter().any(|item| item.status(device).0 != Status::Missing);
    let targets = devices.iter().filter_map(|device| Target::parse(&device.target));
    let mut lacking: Vec<_> =
        targets.filter(|device| !is_served(device)).map(|device| device.processor().to_owned()).collect();
    lacking.sort();
    lacking.dedup();
    if lacking.is_empty() {
        return None;
    }

    let (name, variable, lacking) = (library.name, library.variable, list(lacking));
    let has = match list(kernels.iter().flat_map(|item| item.targets().0)) {
        _ if !directory.is_dir() => "is missing".into(),
        none if none.is_empty() => "has none for any GPU".into(),
        targets => format!("has {targets}"),
    };
    let text =
        format!("{name} ({}) has no files for {lacking}: {} {has}", file.display(), directory.display());
    let remedy = match env::var_os(variable).filter(|path| !path.is_empty()) {
        Some(_) => format!("{variable} chose that directory; correct it, or run: unset {variable}"),
        None if library.always_needs_kernels => {
            format!(
                "install a {name} that was built for {lacking}, or hide that GPU with HIP_VISIBLE_DEVICES"
            )
        }
        None => format!(
            "install a {name} that was built for {lacking}, or avoid it with ROCBLAS_USE_HIPBLASLT=0 and TORCH_BLAS_PREFER_HIPBLASLT=0"
        ),
    };
    Some(ProblemId::NoBlasFiles.because(text).with_remedy(remedy))
}

/// `in_python` are the runtimes in the Python environment, and `used` is the one that other programs get.
pub fn second_runtimes(in_python: &[PathBuf], used: Option<&Path>) -> Vec<Problem> {
    let Some(first) = used.or(in_python.first().map(PathBuf::as_path)) else { return Vec::new() };
    let describe = |second: &PathBuf| {
        let text = format!(
            "the Python environment has a second HIP runtime, {}, beside {}; a process that loads both cannot pass memory or kernels between them",
            second.display(),
            first.display()
        );
        let remedy = format!(
            "import the package that brings it before any other that uses HIP, and {}",
            how_to_check(second)
        );
        ProblemId::SecondRuntime.because(text).with_remedy(remedy)
    };
    in_python.iter().filter(|runtime| runtime.parent() != first.parent()).map(describe).collect()
}

pub fn how_to_check(runtime: &Path) -> String {
    let path = runtime.to_string_lossy();
    format!("check it with: HIPSHIM_RUNTIME={} hipshim doctor", shlex::try_quote(&path).unwrap_or_default())
}
