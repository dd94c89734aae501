//! The child process: the only part of the command that calls HIP.

use std::error::Error;
use std::fs::OpenOptions;
use std::io::{self, ErrorKind, Write};
use std::{env, fs, mem};

use hipshim_image::{Target, trial};
use hipshim_settings::{Settings, clashing_masks};

use super::findings::{DONE, Findings, MARK, Problem, ProblemId, Runtime, Task, Trial};
use super::hip::{self, Hip, Shim};
use super::slicing;

pub fn main(task: Task) -> ! {
    let mut findings = Findings::default();
    findings.problem = examine(&mut findings, task).err();
    announce(&mut findings, DONE);
    // SAFETY: always sound. It skips the runtime's exit handlers, which are one more chance to hang.
    unsafe { libc::_exit(0) }
}

fn announce(findings: &mut Findings, doing: &str) {
    findings.doing = doing.into();
    let maps = fs::read_to_string("/proc/self/maps").unwrap_or_default();
    let files = maps.lines().filter_map(|line| Some(&line[line.find('/')?..]));
    findings.compilers = files.filter(|file| file.contains("/libamd_comgr")).map(Into::into).collect();
    findings.compilers.dedup();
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
        return Err(match clashing_masks() {
            Some((cause, remedy)) => ProblemId::NoGpu.because(cause).with_remedy(remedy),
            None => ProblemId::NoGpu.because(format!("HIP finds no GPU{}", why_no_gpu())),
        });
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
        announce(findings, "running sliced kernels");
        findings.slicing = slicing::run(&findings.devices[0].target, &shim, &hip)?;
        return Ok(());
    }
    let target = &findings.devices[0].target;
    let parsed = Target::parse(target);
    let image = parsed.as_ref().and_then(|target| trial::empty_module(target, 0)).ok_or_else(|| {
        ProblemId::UnknownTarget.because(format!("this hipshim cannot make a test module for {target}"))
    })?;
    for _ in 0..2 {
        shim.load(&hip, &image)?;
    }
    let hip::Stats { loads, real_loads, .. } = shim.stats()?;
    findings.trial = Some(Trial { loads, real_loads, through_dlsym: shim.catches_dlsym_on(&hip) });

    const NUMBER: u32 = 1_000_000;
    if let Some(image) = parsed.and_then(|target| trial::runnable_module(&target, &[("plain", NUMBER)])) {
        announce(findings, "launching a kernel");
        let kernel = shim.kernel(&hip, shim.load(&hip, &image)?, c"plain")?;
        // SAFETY: the kernel has that signature.
        findings.is_plain_result_wrong = unsafe { shim.run(&hip, kernel) }? != NUMBER;
    }
    Ok(())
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
