//! Files that people take for GPU code which HIP can load.

use object::elf::{EM_AMDGPU, EM_CUDA, ET_REL};

use crate::elf;

/// What a file with these first 64 bytes is, and what to do about it.
pub fn mistaken_file(head: &[u8]) -> Option<&'static str> {
    const CUDA_FATBIN: &[u8] = b"\x50\xed\x55\xba";
    let elf_header = if head.starts_with(elf::MAGIC) { head } else { &[] };
    let number = |at: usize| Some(u16::from_le_bytes(*elf_header.get(at..)?.first_chunk()?));
    let (file_type, machine) = (number(16), number(18));
    if head.starts_with(b"version https://git-lfs") {
        Some("it is a Git LFS pointer, and not the file itself; run git lfs pull")
    } else if head.starts_with(CUDA_FATBIN) || machine == Some(EM_CUDA.0) {
        Some("it is a CUDA fatbin or cubin, for NVIDIA's GPUs; install the build for ROCm")
    } else if (file_type, machine) == (Some(ET_REL.0), Some(EM_AMDGPU.0)) {
        Some("it is an object file that has not been linked; link it with ld.lld -shared")
    } else {
        None
    }
}
