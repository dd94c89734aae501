//! The wording for a compiled-in kernel or variable that cannot be used.

use std::env;
use std::fmt::{self, Display};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use hipshim_image::{Escaped, Target, Unreadable};

use super::origin::text;
use crate::hip::{Device, Version};

pub struct Unusable {
    pub library: Option<PathBuf>,
    /// Demangled.
    pub name: Vec<u8>,
    pub is_kernel: bool,
    pub result: CallResult,
    pub cause: Cause,
}

/// What becomes of the call that named the symbol.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum CallResult {
    /// It fails, but it is the call by which a correct program asks whether a kernel can run.
    Answer,
    Error,
    Abort,
}

/// `usable` lists the devices that do have code.
pub enum Cause {
    WrongArch {
        targets: Vec<Target>,
        device: Device,
        target: Target,
        usable: Vec<Device>,
    },
    OtherDevice {
        targets: Vec<Target>,
        other: Device,
        target: Target,
        usable: Vec<Device>,
    },
    Missing {
        target: Option<Target>,
    },
    Truncated {
        needs: u64,
        has: u64,
    },
    Invalid(Unreadable),
    TooNew {
        version: u8,
        newest: u8,
        runtime: Version,
    },
    UnknownCompression(Version),
    UnknownWrapper(Version),
    KpackUnsupported(Version),
    /// `hide` has a device of another kind, and those of this one.
    KpackLacksCode {
        device: Device,
        target: Option<Target>,
        hide: Option<(Device, Vec<Device>)>,
    },
    NotLoaded {
        device: Device,
    },
}

impl Display for Unusable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} \"{}\"", if self.is_kernel { "kernel" } else { "variable" }, Escaped(&self.name))?;
        if let Some(library) = &self.library {
            write!(f, " of {}", text(library))?;
        }
        write!(f, " cannot be used: {}", self.cause)?;
        if self.result == CallResult::Abort {
            f.write_str("; aborting, as HIP would crash (HIPSHIM_BAD_LAUNCH=error returns an error)")?;
        }
        Ok(())
    }
}

impl Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const REBUILD: &str = "reinstall or rebuild it";
        let processor =
            |target: &Option<Target>| target.as_ref().map_or("this GPU", Target::processor).to_owned();
        match self {
            Self::WrongArch { targets, device, target, usable } => {
                let processor = target.processor();
                write!(f, "{}, but device {device} is {target}; ", BuiltFor(targets))?;
                write!(f, "install a build for {processor}, or compile it with --offload-arch={processor}")?;
                if !usable.is_empty() {
                    write!(f, ", or {}", Hide(*device, usable))?;
                }
                TargetOverride.fmt(f)
            }
            Self::OtherDevice { targets, other, target, usable } => write!(
                f,
                "{}, and HIP rejects it because another visible GPU, device {other}, is {target}; {}{TargetOverride}",
                BuiltFor(targets),
                Hide(*other, usable)
            ),
            Self::Missing { target } => write!(
                f,
                "the host code registers it, but the code for {} lacks it; look for an #if that hides it from \
                 the device compiler, or for objects from different builds",
                processor(target)
            ),
            Self::Truncated { needs, has } => {
                write!(
                    f,
                    "its code is truncated: the headers claim {needs} bytes, but there are {has}; {REBUILD}"
                )
            }
            Self::Invalid(why) => write!(f, "its code is damaged: {why}; {REBUILD}"),
            Self::TooNew { version, newest, runtime } => write!(
                f,
                "it has code object version {version}, but HIP {runtime} loads up to version {newest}; \
                 compile it with -mcode-object-version={newest}, or update ROCm"
            ),
            Self::UnknownCompression(runtime) => write!(
                f,
                "it is compressed in a way that HIP {runtime} cannot read; \
                 build it without --offload-compress, or update ROCm"
            ),
            Self::UnknownWrapper(runtime) => write!(
                f,
                "HIP {runtime} does not know the format in which it was registered; use the ROCm that it was built for"
            ),
            Self::KpackUnsupported(runtime) => write!(
                f,
                "its code is in kpack archives, which HIP {runtime} cannot read; use the ROCm that it was built for"
            ),
            Self::KpackLacksCode { device, target, hide: Some((other, alike)) } => write!(
                f,
                "its code is in kpack archives, from which HIP serves only one kind of GPU, and device {device} is \
                 another kind than device {other}; {}, and check that the device package for {} is installed",
                Hide(*other, alike),
                processor(target)
            ),
            Self::KpackLacksCode { device, target, hide: None } => write!(
                f,
                "its code is in kpack archives, and HIP found none for device {device}; \
                 install its device package for {}{TargetOverride}",
                processor(target)
            ),
            Self::NotLoaded { device } => write!(
                f,
                "HIP failed to load its code on device {device}; run with AMD_LOG_LEVEL=1 for the reason"
            ),
        }
    }
}

fn joined<T: ToString>(items: &[T], separator: &str) -> String {
    items.iter().map(T::to_string).collect::<Vec<_>>().join(separator)
}

struct BuiltFor<'a>(&'a [Target]);

impl Display for BuiltFor<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            [] => f.write_str("it has no device code"),
            targets => write!(f, "it has code for {}", joined(targets, ", ")),
        }
    }
}

/// How to hide one device and keep the others.
struct Hide<'a>(Device, &'a [Device]);

impl Display for Hide<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self(device, keep) = self;
        // With one of these set, ordinals count its entries.
        let is_set = |name: &&str| env::var_os(name).is_some_and(|value| !value.is_empty());
        match ["HIP_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES"].into_iter().find(is_set) {
            Some(variable) => {
                write!(f, "hide device {device} by removing entry {} of {variable}", device + 1)
            }
            None => write!(f, "hide device {device} with HIP_VISIBLE_DEVICES={}", joined(keep, ",")),
        }
    }
}

/// Ends any message about a device's target. It is empty unless that target is overridden.
pub struct TargetOverride;

impl Display for TargetOverride {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const VARIABLE: &str = "HSA_OVERRIDE_GFX_VERSION";
        let Some(value) = env::var_os(VARIABLE) else { return Ok(()) };
        let value = Escaped(value.as_bytes());
        write!(f, "; but first check {VARIABLE}={value}, which changes the target that every GPU reports")
    }
}
