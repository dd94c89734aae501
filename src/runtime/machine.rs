//! One device under one runtime: what it can load, and what it crashes on.

use hipshim_image::{Container, Target};

use crate::hip::Version;

#[derive(Debug)]
pub struct Machine {
    pub version: Version,
    /// `None` if the runtime would not say.
    pub target: Option<Target>,
    /// HRX implements the same API with other code, so what is known of AMD's usual runtime does not apply.
    pub is_hrx: bool,
}

impl Machine {
    /// For a device that could not be asked. Nothing is refused or put off on it.
    pub const UNKNOWN: Machine = Machine { version: Version(u32::MAX, 0), target: None, is_hrx: false };

    fn is_before(&self, version: Version) -> bool {
        !self.is_hrx && self.version < version
    }

    pub fn newest_code_object_version(&self) -> u8 {
        match self.version {
            version if version < Version(5, 3) => 4,
            version if version < Version(6, 3) => 5,
            _ => 6,
        }
    }

    /// Whether the runtime is sure to understand `container`.
    pub fn knows(&self, container: Container) -> bool {
        match container {
            Container::Elf | Container::Bundle => true,
            Container::Compressed { version: 2, .. } => !self.is_before(Version(6, 2)),
            Container::Compressed { .. } => !self.is_before(Version(7, 0)),
        }
    }

    /// Before ROCm 7, whatever is no bundle is sized as ELF if its fifth byte could be an ELF class.
    pub fn mistakes_for_elf(&self, image: &[u8]) -> bool {
        let is_known_bundle = image.starts_with(b"CCOB") && !self.is_before(Version(6, 2));
        self.is_before(Version(7, 0))
            && matches!(image.get(4), Some(1 | 2))
            && !image.starts_with(b"\x7fELF")
            && !is_known_bundle
    }

    /// Older runtimes answer `hipModuleGetGlobal` with a bare success if either out-pointer is null.
    pub fn finds_part_of_a_variable(&self) -> bool {
        !self.is_before(Version(6, 2))
    }

    /// Whether a lookup with a bad handle fails just as one of a missing name does.
    pub fn can_replay_a_miss(&self) -> bool {
        !self.is_hrx
    }

    /// Whether `hipStreamWaitEvent` is sure to order a blocking stream after NULL, even with an event that was
    /// never recorded. HIP does not promise it, so this ends at the newest release that the tests run on.
    pub fn orders_a_blank_wait(&self) -> bool {
        self.is_before(Version(6, 4))
    }

    pub fn aborts_on_foreign_bundles(&self) -> bool {
        self.is_before(Version(5, 7))
    }

    pub fn aborts_on_descriptors(&self) -> bool {
        self.is_before(Version(7, 0))
    }
}
