//! The child process: the only part of the command that calls HIP.

use std::error::Error;
use std::ffi::CString;
use std::fs::OpenOptions;
use std::io::{self, ErrorKind, Write};
use std::{env, mem};

use hipshim_image::{Target, trial};
use hipshim_settings::Settings;

use super::findings::{DONE, Findings, MARK, Problem, ProblemId, Runtime, Slicing, Task, Trial};
use super::hip::{self, Hip, Shim};

pub fn main(task: Task) -> ! {
    let mut findings = Findings::default();
    findings.problem = examine(&mut findings, task).err();
    announce(&mut findings, DONE);
    // SAFETY: always sound. It skips the runtime's exit handlers, which are one more chance to hang.
    unsafe { libc::_exit(0) }
}

fn announce(findings: &mut Findings, doing: &str) {
    findings.doing = doing.into();
    if let Ok(line) = serde_json::to_string(findings) {
        // If the parent has gone, nobody needs the line.
        let _ = writeln!(io::stdout(), "\n{MARK}{line}");
    }
}

fn examine(findings: &mut Findings, task: Task) -> Result<(), Problem> {
    let (shim, shim_version) = Shim::find().unzip();
    findings.shim_version = shim_version;

    announce(findings, "its library was being opened");
    // The library is never closed, since the runtime's threads keep running its code.
    let hip = mem::ManuallyDrop::new(open_runtime()?);
    let path = hip.path()?.to_string_lossy().into_owned();
    findings.runtime = Some(Runtime { path: path.clone(), version: None });

    announce(findings, "looking for devices");
    findings.runtime = Some(Runtime { path, version: hip.version() });
    let (code, count) = hip.device_count()?;
    if matches!((code, count), (hip::NO_DEVICE | hip::INVALID_DEVICE, _) | (0, ..=0)) {
        return Err(ProblemId::NoGpu.because(format!("HIP finds no GPU{}", why_no_gpu())));
    }
    hip.check("hipGetDeviceCount", code)?;
    findings.devices = (0..count).map(|index| hip.device(index)).collect::<Result<_, _>>()?;
    if task == Task::Devices {
        return Ok(());
    }

    announce(findings, "loading a module");
    let shim =
        shim.ok_or_else(|| ProblemId::NotActive.because("the loader did not preload libhipshim.so"))?;
    if task == Task::Slice {
        findings.slicing = run_slices(findings, &shim, &hip)?;
        return Ok(());
    }
    let target = &findings.devices[0].target;
    let image = Target::parse(target).and_then(|target| trial::empty_module(&target)).ok_or_else(|| {
        ProblemId::UnknownTarget.because(format!("this hipshim cannot make a test module for {target}"))
    })?;
    for _ in 0..2 {
        shim.load(&hip, &image)?;
    }
    let hip::Stats { loads, real_loads, .. } = shim.stats()?;
    findings.trial = Some(Trial { loads, real_loads, through_dlsym: shim.catches_dlsym_on(&hip) });
    Ok(())
}

/// `None` if kernels for device 0 are never sliced.
fn run_slices(findings: &mut Findings, shim: &Shim, hip: &Hip) -> Result<Option<Slicing>, Problem> {
    // This many make the module large enough to be sliced.
    const KERNELS: u32 = 1024;
    let names: Vec<_> = (0..KERNELS).map(|index| format!("kernel_{index}")).collect();
    let kernels: Vec<_> = names.iter().map(String::as_str).zip(1_000_000..).collect();
    let target = Target::parse(&findings.devices[0].target);
    let Some(image) = target.and_then(|target| trial::runnable_module(&target, &kernels)) else {
        return Ok(None);
    };
    let module = shim.load(hip, &image)?;

    announce(findings, "running a sliced kernel");
    let chosen = [kernels[0], kernels[kernels.len() / 2], kernels[kernels.len() - 1]];
    let mut right_results = 0;
    for (name, number) in chosen {
        // SAFETY: the module was just loaded, and its kernels have that signature.
        let result = unsafe { shim.run(hip, module, &CString::new(name).unwrap_or_default()) }?;
        right_results += u64::from(result == number);
    }
    Ok(Some(Slicing {
        kernels: KERNELS.into(),
        kernels_run: chosen.len() as u64,
        right_results,
        module_bytes: image.len() as u64,
        loaded_bytes: shim.stats()?.live_bytes,
    }))
}

/// Opens the runtime that the shim would.
fn open_runtime() -> Result<Hip, Problem> {
    let (settings, _) = Settings::from_vars(env::vars_os());
    let mut cause = None;
    for name in settings.runtime_candidates() {
        let error = match Hip::open(&name) {
            Ok(hip) => return Ok(hip),
            Err(error) => error.source().map_or_else(|| error.to_string(), ToString::to_string),
        };
        // Most candidates are simply absent. An error about another file, such as a dependency, is worth
        // reporting.
        if settings.runtime.is_some() || !error.starts_with(&format!("{}: cannot open", name.display())) {
            cause.get_or_insert(error);
        }
    }
    Err(ProblemId::NoRuntime.because(match cause {
        Some(error) => format!("the HIP runtime cannot be opened: {error}"),
        None => {
            "the loader finds no HIP runtime; install ROCm, or name its libamdhip64.so in HIPSHIM_RUNTIME"
                .into()
        }
    }))
}

fn why_no_gpu() -> String {
    match OpenOptions::new().read(true).write(true).open("/dev/kfd").map_err(|error| error.kind()) {
        Err(ErrorKind::NotFound) => {
            return ": there is no /dev/kfd, so the amdgpu driver is not loaded or not passed into this container".into();
        }
        Err(ErrorKind::PermissionDenied) => {
            return ": you may not open /dev/kfd; join the group that owns it".into();
        }
        _ => {}
    }
    let masks = ["ROCR_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES"];
    let mask = masks.into_iter().find(|mask| env::var_os(mask).is_some());
    mask.map(|mask| format!(": {mask} may be hiding it")).unwrap_or_default()
}
