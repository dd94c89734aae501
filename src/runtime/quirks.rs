//! The one table of what each release of the runtime does or crashes on. `docs/runtimes.md` repeats it.

use std::ops::Range;

use hipshim_image::{Container, Image, Target, is_compressed};

use super::functions::Functions;
use crate::hip::Version;

const FIRST: Version = Version(0, 0);
const LAST: Version = Version(u32::MAX, 1);
/// The first release of which nothing is known.
const UNKNOWN: Version = Version(7, 19);
/// HRX implements the same API with other code, so it has only quirks of its own.
const ONLY_HRX: Range<Version> = LAST..LAST;

macro_rules! quirks {
    ($($name:ident: $releases:expr, $text:literal;)*) => {
        #[derive(Clone, Copy, Debug)]
        pub enum Quirk { $(#[doc = $text] $name,)* }

        impl Quirk {
            #[cfg(test)]
            const ALL: &[(Quirk, &str)] = &[$((Quirk::$name, $text),)*];

            fn releases(self) -> Range<Version> {
                match self { $(Quirk::$name => $releases,)* }
            }
        }
    };
}

quirks! {
    LacksCodeObjectV5: FIRST..Version(5, 3), "Does not load code object version 5";
    LacksCodeObjectV6: FIRST..Version(6, 3), "Does not load code object version 6";
    LacksCompressedV2: FIRST..Version(6, 2), "Does not load compressed bundles";
    LacksCompressedV3: FIRST..Version(7, 0), "Does not load compressed bundles of version 3";
    AbortsOnForeignBundle: FIRST..Version(5, 7), "Aborts on a bundle with no code for the device";
    TakesElfByClass: FIRST..Version(7, 0), "Follows ELF offsets in any image whose fifth byte is 1 or 2";
    TakesElfByMachine: Version(7, 0)..LAST, "Follows ELF offsets in any image with machine 224 and OS ABI 64, without the magic";
    TrustsCompressedHeader: Version(6, 2)..LAST, "Reads as many bytes as offset 8 of a compressed bundle says, whatever its version";
    TellsBadEntries: Version(7, 0)..LAST, "Gives 218, not 200, for a bundle whose entry for the device is damaged";
    CrashesOnDirectory: FIRST..Version(6, 0), "Crashes when `hipModuleLoad` is given a directory";
    UnloadInvalidatesCapture: Version(7, 0)..LAST, "An unload fails with 900 and invalidates an open capture, unless the thread is in relaxed mode";
    AbortsOnDescriptor: FIRST..LAST, "Aborts when `NAME.kd` is looked up as a variable";
    IgnoresPartialGetGlobal: FIRST..Version(6, 2), "`hipModuleGetGlobal` does nothing if either result is NULL";
    OrdersByUnrecordedEvent: FIRST..Version(6, 4), "Waiting for an unrecorded event orders a stream after NULL";
    SuccessErasesLastError: FIRST..Version(7, 0), "Almost any call that succeeds erases the last error";
    AcceptsDestroyedStream: Version(7, 0)..LAST, "Most stream calls accept a destroyed stream, and some then crash";
    IgnoresKernelAttributes: FIRST..Version(6, 4), "`hipFuncSetAttribute` does nothing";
    LoadsCodeForCacheConfig: Version(7, 13)..LAST, "`hipFuncSetCacheConfig` loads a compiled-in kernel's code";
    EnforcesSharedMemoryLimit: Version(7, 11)..LAST, "May refuse a launch above the kernel's limit on dynamic shared memory";
    CrashesOnUnloadableKernel: Version(7, 0)..Version(7, 17), "Crashes at the launch of a compiled-in kernel whose code it has chosen but cannot load";
    CrashesWithoutCode: Version(7, 0)..Version(7, 11), "Crashes at the launch of a compiled-in kernel that has no code for the device";
    CrashesOnUnknownWrapper: FIRST..Version(7, 11), "Crashes at the launch of a kernel that was registered in a format that it does not know";
    ReadsKpackByIndex: Version(7, 14)..UNKNOWN, "Links a kpack reader whose `kpack_load_code_object` takes a binary's index";
    FollowsAnyHandle: ONLY_HRX, "Follows any module handle but NULL, so a miss cannot be replayed with an invalid one";
    ReadsLoadOptions: ONLY_HRX, "Reads the options of `hipModuleLoadDataEx`, and refuses some";
    NullQueryMayMissStreams: ONLY_HRX, "A query of the NULL stream is not known to cover the blocking streams";
}

impl Quirk {
    pub(super) fn is_of_hrx(self) -> bool {
        self.releases() == ONLY_HRX
    }
}

/// The release that the table goes by. The HIP of ROCm 7.10 to 7.12 calls itself 7.2, but has more functions.
pub(super) fn release_of(reported: Version, functions: &Functions) -> Version {
    match reported {
        Version(7, 2) if functions.hipKernelSetAttribute.is_some() => Version(7, 12),
        // 7.10 looks the same. Taking it for 7.11 leaves a crash as it is, and never aborts a launch that would return.
        Version(7, 2) if functions.hipKernelGetParamInfo.is_some() => Version(7, 11),
        other => other,
    }
}

pub(super) fn covers(release: Version) -> bool {
    release < UNKNOWN
}

/// One device under one runtime.
#[derive(Debug)]
pub struct DeviceCaps {
    pub version: Version,
    /// `None` if the runtime would not say.
    pub target: Option<Target>,
    pub limits: Option<Limits>,
    pub is_hrx: bool,
    /// `HIP_FORCE_SPIRV_CODEOBJECT` makes the runtime ignore the machine code in a bundle.
    pub forces_spirv: bool,
    /// Whether the table covers this release, and every call that takes a module's handle passes through hipshim.
    pub allows_auto_slicing: bool,
}

/// What a device allows a launch.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    pub block_threads: u64,
    pub shared_bytes: u64,
    /// Over PCIe. A kernel needs them to call the host.
    pub has_host_atomics: bool,
}

impl DeviceCaps {
    /// For a device that could not be asked. No load is lazy on it.
    pub const UNKNOWN: DeviceCaps = DeviceCaps {
        version: Version(u32::MAX, 0),
        target: None,
        limits: None,
        is_hrx: false,
        forces_spirv: false,
        allows_auto_slicing: false,
    };

    pub fn has(&self, quirk: Quirk) -> bool {
        if self.is_hrx { quirk.is_of_hrx() } else { quirk.releases().contains(&self.version) }
    }

    pub fn newest_code_object_version(&self) -> u8 {
        6 - u8::from(self.has(Quirk::LacksCodeObjectV6)) - u8::from(self.has(Quirk::LacksCodeObjectV5))
    }

    /// Whether the runtime is sure to understand `container`.
    pub fn knows(&self, container: Container) -> bool {
        match container {
            Container::Elf | Container::Bundle => true,
            Container::Compressed { version: 2, .. } => !self.has(Quirk::LacksCompressedV2),
            Container::Compressed { .. } => !self.has(Quirk::LacksCompressedV3),
        }
    }

    /// Whether a load of valid code for this device in `container` is sure to succeed.
    pub fn can_load_lazily(&self, container: Container) -> bool {
        !self.has(Quirk::FollowsAnyHandle)
            && self.knows(container)
            && (container == Container::Elf || !self.forces_spirv)
    }

    /// Whether the runtime would follow ELF offsets in an image with these first bytes, which is no ELF file.
    pub fn mistakes_for_elf(&self, head: &[u8]) -> bool {
        let is_known = head.starts_with(b"\x7fELF")
            || head.starts_with(b"__CLANG_OFFLOAD_BUNDLE__")
            || is_compressed(head) && !self.has(Quirk::LacksCompressedV2);
        let by_class = self.has(Quirk::TakesElfByClass) && matches!(head.get(4), Some(1 | 2));
        let by_machine = self.has(Quirk::TakesElfByMachine)
            && head.get(7) == Some(&64)
            && head.get(18..20) == Some(&[224, 0]);
        !is_known && (by_class || by_machine)
    }

    /// Whether the runtime would abort on `image`, for lack of code for this device.
    pub fn aborts_on(&self, image: &Image) -> bool {
        self.has(Quirk::AbortsOnForeignBundle)
            && self.target.as_ref().is_some_and(|it| image.lacks_strict_match(it))
    }

    /// The processor, for messages.
    pub fn processor(&self) -> String {
        self.target.as_ref().map_or("this GPU", Target::processor).into()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_manual_has_every_quirk() {
        let manual = include_str!("../../docs/runtimes.md");
        for &(quirk, text) in Quirk::ALL {
            let releases = match quirk.releases() {
                ONLY_HRX => "HRX".into(),
                Range { start: FIRST, end: LAST } => "all".into(),
                Range { start: FIRST, end } => format!("before {end}"),
                Range { start, end: LAST } => format!("from {start}"),
                Range { start, end } => format!("from {start}, before {end}"),
            };
            let row = format!("| {releases} | {text} |");
            assert!(manual.contains(&row), "docs/runtimes.md lacks the row {row}");
        }
    }
}
