//! The kernel descriptor: the 64 bytes from which the GPU starts a kernel.

use super::isa::Family;

#[derive(Clone, Copy)]
pub(crate) struct Descriptor(pub [u8; Self::BYTES]);

const ENTRY_OFFSET: usize = 16;
const RESOURCES_3: usize = 44;
const KERNARG_PRELOAD: usize = 58;

impl Descriptor {
    pub const BYTES: usize = 64;

    fn field<const N: usize>(&self, at: usize) -> [u8; N] {
        std::array::from_fn(|byte| self.0[at + byte])
    }

    /// The distance from the descriptor to the code, in two's complement.
    pub fn entry_offset(&self) -> u64 {
        u64::from_le_bytes(self.field(ENTRY_OFFSET))
    }

    pub fn with_entry_offset(mut self, offset: u64) -> Self {
        self.0[ENTRY_OFFSET..][..8].copy_from_slice(&offset.to_le_bytes());
        self
    }

    pub fn preloads_arguments(&self) -> bool {
        self.0[KERNARG_PRELOAD] & 0x7f != 0
    }

    /// How much code the GPU fetches from the entry before the kernel starts.
    pub fn prefetch_bytes(&self, family: Family) -> usize {
        let lines = u32::from_le_bytes(self.field(RESOURCES_3)) >> 4 & family.pick([0, 0, 0x3f, 0xff]);
        128 * lines as usize
    }
}
