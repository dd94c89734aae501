//! GPU targets, and whether code for one runs on another.

use std::fmt;

use object::LittleEndian as LE;
use object::elf::{EM_AMDGPU, ET_DYN, FileFlags};
use object::write::elf::FileHeader;

use crate::elf;

/// A processor with its `sramecc` and `xnack` settings. In code, an absent setting suits either.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Target {
    processor: String,
    sramecc: Option<bool>,
    xnack: Option<bool>,
}

/// Whether a device takes some code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fit {
    /// Every runtime loads it.
    Yes,
    /// No runtime loads it.
    No,
    /// It depends on the runtime, as for generic targets and SPIR-V.
    Unknown,
}

impl Fit {
    /// The fit when both conditions must hold.
    pub(crate) fn and(self, other: Self) -> Self {
        match (self, other) {
            (Self::No, _) | (_, Self::No) => Self::No,
            (Self::Yes, Self::Yes) => Self::Yes,
            _ => Self::Unknown,
        }
    }
}

const SPIRV: &str = "amdgcnspirv";

impl Target {
    /// Reads a target id such as `gfx90a:sramecc+:xnack-`.
    pub fn parse(id: &str) -> Option<Self> {
        let mut parts = id.split(':');
        let processor = parts.next()?;
        let is_model = |model: &str| {
            (1..32).contains(&model.len()) && model.bytes().all(|c| c.is_ascii_alphanumeric() || c == b'-')
        };
        if processor != SPIRV && !processor.strip_prefix("gfx").is_some_and(is_model) {
            return None;
        }
        let mut target = Self { processor: processor.to_owned(), sramecc: None, xnack: None };
        for feature in parts {
            let setting = match feature {
                "sramecc+" | "sramecc-" => &mut target.sramecc,
                "xnack+" | "xnack-" => &mut target.xnack,
                _ => return None,
            };
            if setting.replace(feature.ends_with('+')).is_some() {
                return None;
            }
        }
        Some(target)
    }

    /// The target in an ELF header's flags, if its processor is known here.
    pub(crate) fn of_elf(header: &elf::Header) -> Option<Self> {
        let version = elf::code_object_version(header)?;
        let flags = header.e_flags.get(LE).0;
        let (_, processor) = PROCESSORS.iter().find(|(number, _)| *number == flags as u8)?;
        // From version 4 a feature has two bits: unsupported, any, off, on. Before, it had one.
        let setting = |bits: u32| (bits & 2 != 0).then_some(bits & 1 != 0);
        let (xnack, sramecc) = match version {
            4.. => (setting(flags >> 8), setting(flags >> 10)),
            _ => ((flags & 0x100 != 0).then_some(true), (flags & 0x200 != 0).then_some(true)),
        };
        Some(Self { processor: (*processor).to_owned(), sramecc, xnack })
    }

    /// The header of a linked code object for this target, if its processor is known here.
    pub(crate) fn elf_header(&self, version: u8) -> Option<FileHeader> {
        let (number, _) = PROCESSORS.iter().find(|(_, name)| *name == self.processor)?;
        let bits = |setting: Option<bool>, supported_by: &[&str]| match setting {
            Some(on) => 2 + u32::from(on),
            None => supported_by.iter().any(|prefix| self.processor.starts_with(prefix)).into(),
        };
        let xnack = bits(self.xnack, &["gfx9", "gfx101"]);
        let sramecc = bits(self.sramecc, &["gfx906", "gfx908", "gfx90a", "gfx94", "gfx95"]);
        let e_flags = FileFlags(u32::from(*number) | xnack << 8 | sramecc << 10);
        let (os_abi, abi_version) = (elf::OSABI_AMDGPU_HSA, version - 2);
        Some(FileHeader { os_abi, abi_version, e_type: ET_DYN, e_machine: EM_AMDGPU, e_entry: 0, e_flags })
    }

    pub fn processor(&self) -> &str {
        &self.processor
    }

    /// Whether this release knows the processor's number in an ELF header.
    pub fn is_known(&self) -> bool {
        PROCESSORS.iter().any(|(_, name)| *name == self.processor)
    }

    pub fn is_spirv(&self) -> bool {
        self.processor == SPIRV
    }

    /// Whether ROCm 7 takes code for this target on `device`. A feature that `device` leaves out, as in a
    /// plain `gfx90a` on the command line, may have either setting.
    pub fn runs_on(&self, device: &Target) -> bool {
        self.is_spirv() || self.covers(&device.processor) && self.features_fit(device) != Fit::No
    }

    /// Whether it is that processor, or a generic target that includes it.
    pub(crate) fn covers(&self, processor: &str) -> bool {
        self.processor == processor
            || GENERIC.iter().any(|(name, members)| *name == self.processor && members.contains(&processor))
    }

    pub(crate) fn features_fit(&self, device: &Target) -> Fit {
        let feature = |code: Option<bool>, device: Option<bool>| match (code, device) {
            (Some(code), Some(device)) if code != device => Fit::No,
            (Some(_), None) => Fit::Unknown,
            _ => Fit::Yes,
        };
        feature(self.sramecc, device.sramecc).and(feature(self.xnack, device.xnack))
    }

    /// Whether code for this target runs on `device`, with past and future runtimes too.
    pub fn fits(&self, device: &Target) -> Fit {
        if self.is_spirv() {
            return Fit::Unknown;
        }
        let processor = match self.processor.strip_suffix("-generic") {
            // A generic target spans part of one generation: a processor's name less its last two digits.
            Some(family) => {
                let generation = &device.processor[..device.processor.len() - 2];
                if family.split('-').next() == Some(generation) { Fit::Unknown } else { Fit::No }
            }
            None if self.processor == device.processor => Fit::Yes,
            None => Fit::No,
        };
        processor.and(self.features_fit(device))
    }
}

impl serde::Serialize for Target {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.processor)?;
        for (name, setting) in [("sramecc", self.sramecc), ("xnack", self.xnack)] {
            if let Some(on) = setting {
                write!(f, ":{name}{}", if on { '+' } else { '-' })?;
            }
        }
        Ok(())
    }
}

/// The processors that each generic target covers.
#[rustfmt::skip]
const GENERIC: &[(&str, &[&str])] = &[
    ("gfx9-generic", &["gfx900", "gfx902", "gfx904", "gfx906", "gfx909", "gfx90c"]),
    ("gfx9-4-generic", &["gfx940", "gfx941", "gfx942", "gfx950"]),
    ("gfx10-1-generic", &["gfx1010", "gfx1011", "gfx1012", "gfx1013"]),
    ("gfx10-3-generic", &["gfx1030", "gfx1031", "gfx1032", "gfx1033", "gfx1034", "gfx1035", "gfx1036"]),
    ("gfx11-generic", &[
        "gfx1100", "gfx1101", "gfx1102", "gfx1103", "gfx1150", "gfx1151", "gfx1152", "gfx1153", "gfx1154",
    ]),
    ("gfx11-7-generic", &["gfx1170", "gfx1171", "gfx1172"]),
    ("gfx12-generic", &["gfx1200", "gfx1201"]),
    ("gfx12-5-generic", &["gfx1250", "gfx1251"]),
    ("gfx13-generic", &["gfx1310"]),
];

/// The `EF_AMDGPU_MACH` numbers.
#[rustfmt::skip]
const PROCESSORS: &[(u8, &str)] = &[
    (0x20, "gfx600"), (0x21, "gfx601"), (0x3a, "gfx602"),
    (0x22, "gfx700"), (0x23, "gfx701"), (0x24, "gfx702"), (0x25, "gfx703"), (0x26, "gfx704"), (0x3b, "gfx705"),
    (0x28, "gfx801"), (0x29, "gfx802"), (0x2a, "gfx803"), (0x3c, "gfx805"), (0x2b, "gfx810"),
    (0x2c, "gfx900"), (0x2d, "gfx902"), (0x2e, "gfx904"), (0x2f, "gfx906"), (0x30, "gfx908"), (0x31, "gfx909"),
    (0x3f, "gfx90a"), (0x32, "gfx90c"), (0x40, "gfx940"), (0x4b, "gfx941"), (0x4c, "gfx942"), (0x4f, "gfx950"),
    (0x33, "gfx1010"), (0x34, "gfx1011"), (0x35, "gfx1012"), (0x42, "gfx1013"),
    (0x36, "gfx1030"), (0x37, "gfx1031"), (0x38, "gfx1032"), (0x39, "gfx1033"),
    (0x3e, "gfx1034"), (0x3d, "gfx1035"), (0x45, "gfx1036"),
    (0x41, "gfx1100"), (0x46, "gfx1101"), (0x47, "gfx1102"), (0x44, "gfx1103"),
    (0x43, "gfx1150"), (0x4a, "gfx1151"), (0x55, "gfx1152"), (0x58, "gfx1153"), (0x57, "gfx1154"),
    (0x5d, "gfx1170"), (0x5e, "gfx1171"), (0x5c, "gfx1172"),
    (0x48, "gfx1200"), (0x4e, "gfx1201"), (0x49, "gfx1250"), (0x5a, "gfx1251"), (0x50, "gfx1310"),
    (0x51, "gfx9-generic"), (0x5f, "gfx9-4-generic"), (0x52, "gfx10-1-generic"), (0x53, "gfx10-3-generic"),
    (0x54, "gfx11-generic"), (0x62, "gfx11-7-generic"), (0x59, "gfx12-generic"), (0x5b, "gfx12-5-generic"),
    (0x63, "gfx13-generic"),
];
