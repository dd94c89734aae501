//! What a kernel needs of the device, and how its arguments are laid out.

use std::ops::Range;

use crate::checked::try_push;
use crate::damage::Flaw;
use crate::elf::{Elf, code_object_version};
use crate::metadata::{Argument, KernelRecord, Metadata, Resources};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Kernel {
    pub name: Vec<u8>,
    pub resources: Resources,
    pub kernargs: Kernargs,
}

/// The kernarg segment: explicit arguments, then a block of implicit ones that the runtime fills in.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Kernargs {
    pub declared_size: u64,
    pub arguments: Vec<Argument>,
    implicit_block_size: u64,
}

impl Kernargs {
    pub fn explicit_end(&self) -> u64 {
        let explicit = self.arguments.iter().filter(|argument| !argument.is_implicit());
        explicit.map(|argument| argument.offset.saturating_add(argument.size)).max().unwrap_or(0)
    }

    /// The offsets that the whole implicit block would cover, if the kernel declares any of it.
    pub fn implicit_block(&self) -> Option<Range<u64>> {
        let implicit = self.arguments.iter().filter(|argument| argument.is_implicit());
        let start = implicit.map(|argument| argument.offset).min()?;
        Some(start..start.saturating_add(self.implicit_block_size))
    }

    /// Whether the segment ends inside the implicit block. That is valid, and common in assembly kernels.
    pub fn has_partial_suffix(&self) -> bool {
        self.implicit_block().is_some_and(|block| self.declared_size < block.end)
    }

    /// The bytes that a dispatcher must reserve if it writes the whole implicit block.
    pub fn reserve_size(&self) -> u64 {
        self.declared_size.max(self.explicit_end()).max(self.implicit_block().map_or(0, |block| block.end))
    }
}

pub(crate) fn list(elf: &Elf) -> Result<Vec<Kernel>, Flaw> {
    let implicit_block_size = if code_object_version(elf.header) >= Some(5) { 256 } else { 56 };
    let mut kernels = Vec::new();
    for kernel in &Metadata::read(elf)?.kernels {
        let record = KernelRecord::of(kernel)?;
        let arguments = record.arguments()?;
        let kernargs = Kernargs { declared_size: record.kernarg_size, arguments, implicit_block_size };
        try_push(&mut kernels, Kernel { name: record.name.to_vec(), resources: record.resources, kernargs })?;
    }
    Ok(kernels)
}
