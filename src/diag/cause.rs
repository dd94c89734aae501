//! Why GPU code cannot be used, whether it is a module's or compiled in.

use std::env;
use std::fmt::{self, Display};
use std::os::unix::ffi::OsStrExt;

use hipshim_image::{Damage, Escaped, Target};
use hipshim_settings::{Bytes, hip_mask};

use super::text::list;
use crate::hip::{Device, Error, SymbolKind, Version};

pub enum Cause {
    /// Its headers claim `needs` bytes. In memory there is no `has`, and the claim itself may be noise.
    Truncated {
        needs: u64,
        has: Option<u64>,
    },
    Damaged {
        damage: Damage,
        is_size_known: bool,
    },
    /// The runtime would take it for an ELF file, and follow its offsets into a crash.
    MistakenForElf {
        is_compressed: bool,
        runtime: Version,
    },
    /// A compressed bundle whose header would crash the runtime, as the clause says.
    BadCompressedHeader(&'static str),
    /// It is in no format that hipshim can read, and the runtime gave `code`.
    Unreadable {
        code: Error,
        why: String,
    },
    /// `usable` lists the devices that do have code, where that is known.
    WrongArch {
        targets: Vec<String>,
        device: Device,
        target: Target,
        usable: Vec<Device>,
        would_abort: bool,
    },
    /// It has code for the device, but none for `other`, which comes first.
    OtherDevice {
        targets: Vec<String>,
        other: Device,
        target: Target,
        usable: Vec<Device>,
    },
    /// The bundle entry for the device holds code for another GPU.
    Mislabelled {
        label: Target,
        code: Target,
    },
    TooNew {
        version: u8,
        newest: u8,
        runtime: Version,
    },
    UnknownCompression {
        runtime: Version,
    },
    UnknownWrapper {
        runtime: Version,
    },
    KpackUnsupported {
        runtime: Version,
    },
    KpackLacksCode {
        device: Device,
        processor: String,
    },
    /// `alike` lists the devices of the same kind as `device`.
    KpackOfOtherDevice {
        device: Device,
        processor: String,
        other: Device,
        alike: Vec<Device>,
    },
    /// The host code registers a symbol that the device code does not have.
    LacksSymbol {
        kind: SymbolKind,
        processor: String,
    },
    /// `loaders` counts the live modules by library.
    DeviceFull {
        code: Error,
        device: Device,
        modules: u64,
        bytes: u64,
        loaders: Vec<String>,
    },
    Other {
        code: Error,
        detail: Option<String>,
    },
}

impl Cause {
    /// Whether building the code again should help.
    pub(super) fn is_damage(&self) -> bool {
        matches!(self, Self::Truncated { .. } | Self::Damaged { .. })
    }
}

/// It completes a sentence whose subject is the image. What to do follows the first semicolon.
impl Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const OTHER_ROCM: &str = "use the ROCm that it was built for";
        match self {
            Self::Truncated { needs, has: Some(has) } if *needs < u64::MAX => {
                write!(f, "is truncated: its headers claim {needs} bytes, but there are {has}")
            }
            Self::Damaged { damage, is_size_known } if *is_size_known || !damage.is_truncation() => {
                write!(f, "is damaged: {damage}")
            }
            Self::Truncated { .. } | Self::Damaged { .. } => {
                f.write_str("is truncated: its headers point past its end")
            }
            Self::MistakenForElf { is_compressed: false, runtime } => {
                write!(f, "is no code object, and would crash HIP {runtime}; pass an ELF file or a bundle")
            }
            Self::BadCompressedHeader(fault) => write!(f, "is a compressed bundle whose header {fault}"),
            Self::WrongArch { targets, device, target, usable, .. } => {
                let (processor, built_for) = (target.processor(), BuiltFor(targets));
                write!(f, "{built_for}, but device {device} is {target}; ")?;
                match (variable_to_unset(), variable_to_set(targets, target).filter(|_| usable.is_empty())) {
                    (Some(harmful), _) => write!(f, "{harmful}")?,
                    (None, Some(helpful)) => write!(f, "set {helpful}, or else ")?,
                    (None, None) => {}
                }
                write!(f, "install a build for {processor}, or compile it with --offload-arch={processor}")?;
                if usable.is_empty() { Ok(()) } else { write!(f, ", or {}", HowToHide(*device, usable)) }
            }
            Self::OtherDevice { targets, other, target, usable } => write!(
                f,
                "{}, and HIP rejects it because another visible GPU, device {other}, is {target}; {}{}",
                BuiltFor(targets),
                variable_to_unset().unwrap_or_default(),
                HowToHide(*other, usable)
            ),
            Self::Mislabelled { label, code } => write!(
                f,
                "has a bundle entry whose label and code differ: it is labelled {label}, but its code is for {code}; \
                 compile it with --offload-arch={}",
                label.processor()
            ),
            Self::TooNew { version, newest, runtime } => write!(
                f,
                "has code object version {version}, but HIP {runtime} loads up to version {newest}; \
                 compile it with -mcode-object-version={newest}, or update ROCm"
            ),
            Self::MistakenForElf { is_compressed: true, runtime } | Self::UnknownCompression { runtime } => {
                write!(
                    f,
                    "is a compressed bundle of a kind that HIP {runtime} cannot read; \
                 build it without --offload-compress, or update ROCm"
                )
            }
            Self::UnknownWrapper { runtime } => {
                write!(f, "was registered in a format that HIP {runtime} does not know; {OTHER_ROCM}")
            }
            Self::KpackUnsupported { runtime } => {
                write!(f, "has its code in kpack archives, which HIP {runtime} cannot read; {OTHER_ROCM}")
            }
            Self::KpackLacksCode { device, processor } => write!(
                f,
                "has its code in kpack archives, and HIP found none for device {device}; \
                 {}install its device package for {processor}",
                variable_to_unset().unwrap_or_default()
            ),
            Self::KpackOfOtherDevice { device, processor, other, alike } => write!(
                f,
                "has its code in kpack archives, from which HIP serves only one kind of GPU, and device {device} is \
                 another kind than device {other}; {}, and check that the device package for {processor} is installed",
                HowToHide(*other, alike)
            ),
            Self::LacksSymbol { processor, .. } => write!(
                f,
                "registers a name that its code for {processor} lacks; look for an #if that hides it from the device \
                 compiler, or for objects from different builds"
            ),
            Self::DeviceFull { code, device, modules, bytes, loaders } => {
                write!(
                    f,
                    "failed to load with {code}, but its target matches, so device {device} is probably full: "
                )?;
                let comma = if loaders.is_empty() { "" } else { ", " };
                write!(f, "{modules} modules are live ({}){comma}{}", Bytes(*bytes), list(loaders))?;
                f.write_str("; unload what is no longer used")
            }
            Self::Unreadable { code, why } | Self::Other { code, detail: Some(why) } => {
                write!(f, "failed to load with {code}: {why}")
            }
            Self::Other { code, detail: None } => {
                write!(f, "failed to load with {code}; run with AMD_LOG_LEVEL=1 for the reason")
            }
        }
    }
}

struct BuiltFor<'a>(&'a [String]);

impl Display for BuiltFor<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            [] => f.write_str("has no device code"),
            targets => write!(f, "has code for {}", targets.join(", ")),
        }
    }
}

/// How to hide one device and keep the others.
struct HowToHide<'a>(Device, &'a [Device]);

impl Display for HowToHide<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self(device, keep) = self;
        let keep: Vec<_> = keep.iter().map(Device::to_string).collect();
        // With such a list, ordinals count its entries.
        match hip_mask() {
            Some((variable, _)) => {
                write!(f, "hide device {device} by removing entry {} of {variable}", device + 1)
            }
            None => write!(f, "hide device {device} with HIP_VISIBLE_DEVICES={}", keep.join(",")),
        }
    }
}

/// The start of a remedy, if a variable overrides the target of one GPU or of all.
fn variable_to_unset() -> Option<String> {
    let overrides =
        env::vars_os().filter(|(name, _)| name.as_bytes().starts_with(b"HSA_OVERRIDE_GFX_VERSION"));
    let overrides: Vec<_> = overrides
        .map(|(name, value)| format!("{}={}", Escaped(name.as_bytes()), Escaped(value.as_bytes())))
        .collect();
    (!overrides.is_empty()).then(|| {
        format!("unset {}, which changes the target that a GPU reports, or else ", overrides.join(" and "))
    })
}

/// The setting that makes code for one of `targets` run on `device`.
fn variable_to_set(targets: &[String], device: &Target) -> Option<String> {
    /// Processors that run each other's code, with the version that names each.
    const FAMILIES: [(&str, &[&str]); 2] = [
        ("10.3", &["gfx1030", "gfx1031", "gfx1032", "gfx1033", "gfx1034", "gfx1035", "gfx1036"]),
        ("9.0", &["gfx900", "gfx902", "gfx909", "gfx90c"]),
    ];
    let (name, processor) = (device.to_string(), device.processor());
    let has_code_for = |device: String| {
        Target::parse(&device).is_some_and(|device| {
            targets.iter().filter_map(|it| Target::parse(it)).any(|it| it.runs_on(&device))
        })
    };
    let by_xnack = [("xnack-", "xnack+", 1), ("xnack+", "xnack-", 0)]
        .into_iter()
        .find(|(now, other, _)| has_code_for(name.replace(now, other)));
    by_xnack.map(|(.., value)| format!("HSA_XNACK={value}")).or_else(|| {
        let (version, members) = FAMILIES.into_iter().find(|(_, members)| members.contains(&processor))?;
        let stepping = members
            .iter()
            .find(|member| has_code_for(name.replace(processor, member)))?
            .chars()
            .last()?
            .to_digit(16)?;
        Some(format!("HSA_OVERRIDE_GFX_VERSION={version}.{stepping}"))
    })
}
