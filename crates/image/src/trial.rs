//! Modules made in memory, with no compiler: a device's reserve, and the trials of `hipshim doctor`.

use object::elf;
use object::write::elf::Sym;
use serde_json::{Value, json};

use crate::elf::write::{Contents, PAGE};
use crate::slice::descriptor::Descriptor;
use crate::slice::isa::Family;
use crate::slice::link::{Kernel, link};
use crate::target::Target;

/// A code object with no kernel, which suits a processor of any generation. On the device it takes `device_bytes`, or a
/// page if that is more. `None` if the processor is unknown.
pub fn empty_module(device: &Target, device_bytes: u64) -> Option<Vec<u8>> {
    let target = Target::parse(device.processor())?;
    let contents = Contents { bss_bytes: device_bytes.saturating_sub(PAGE), ..link(Family::Gfx9, &[])? };
    contents.write(&target.elf_header(4)?, &[metadata(&target, 4, Vec::new())?])
}

/// A code object with a sliceable `void NAME(int *out)` for each name and number. Its code and descriptors are
/// those that Clang gives `*out = number`. `None` if the processor's kernels are never sliced.
pub fn runnable_module(device: &Target, kernels: &[(&str, u32)]) -> Option<Vec<u8>> {
    let (family, processor) = (Family::of(device)?, device.processor());
    let is_cdna3 = processor.starts_with("gfx94") || processor.starts_with("gfx95");

    // Older processors get a scratch buffer in four registers, ahead of the kernarg pointer.
    let has_scratch_buffer = family <= Family::Gfx10 && !is_cdna3;
    let user_registers = match processor {
        // These must have at least 16 registers initialised.
        "gfx1100" | "gfx1102" => 15,
        _ if has_scratch_buffer => 6,
        _ => 2,
    };
    let resources_1 =
        family.pick([0xaf_0040, 0x60af_0000, 0x60af_0000, 0x600f_0000]) & !(u32::from(is_cdna3) << 6);
    let resources_2 = 0x80 | user_registers << 1;
    let inputs = family.pick([0x8, 0x408, 0x408, 0x408]) | u32::from(has_scratch_buffer);
    let mut descriptor = Descriptor([0; Descriptor::BYTES]);
    descriptor.0[8] = 8; // the kernarg size
    let words = [resources_1, resources_2, inputs].map(u32::to_le_bytes);
    descriptor.0[48..60].copy_from_slice(words.as_flattened());

    let parts: Vec<_> = kernels
        .iter()
        .map(|&(name, number)| (name, format!("{name}.kd"), code(family, has_scratch_buffer, number)))
        .collect();
    let linked: Vec<_> = parts.iter().map(|(name, kd, code)| kernel(name, kd, code, descriptor)).collect();
    let records = kernels.iter().map(|(name, _)| record(name, family.pick([64, 32, 32, 32]))).collect();
    let target = Target::parse(processor)?;
    link(family, &linked)?.write(&target.elf_header(4)?, &[metadata(&target, 4, records)?])
}

/// `kd` is the name of the descriptor's symbol.
pub(crate) fn kernel<'a>(name: &'a str, kd: &'a str, code: &'a [u8], descriptor: Descriptor) -> Kernel<'a> {
    let function = exported(name, elf::STT_FUNC, code.len());
    let descriptor_symbol = exported(kd, elf::STT_OBJECT, Descriptor::BYTES);
    Kernel { function, code, descriptor_symbol, descriptor, metadata: Default::default() }
}

/// A global symbol that has no address yet.
pub(crate) fn exported(name: &str, kind: elf::SymbolType, size: usize) -> (&[u8], Sym) {
    let st_info = elf::SymbolInfo::new(elf::STB_GLOBAL, kind);
    let (st_other, st_shndx, st_size) = (elf::SymbolOther(elf::STV_PROTECTED.0), elf::SHN_UNDEF, size as u64);
    (name.as_bytes(), Sym { section: None, st_name: 0, st_info, st_other, st_shndx, st_value: 0, st_size })
}

/// Loads the pointer, sets v0 to 0 and v1 to the number, waits for the pointer, stores, and ends.
#[rustfmt::skip]
fn code(family: Family, has_scratch_buffer: bool, number: u32) -> Vec<u8> {
    let base = if has_scratch_buffer { 2 } else { 0 };
    let words: &[u32] = match family {
        Family::Gfx9 => &[
            0xc006_0000 | base, 0, 0x7e00_0280, 0x7e02_02ff, number, 0xbf8c_c07f, 0xdc70_8000, 0x100, 0xbf81_0000,
        ],
        Family::Gfx10 => &[
            0xf404_0000 | base, 0xfa00_0000, 0x7e00_0280, 0x7e02_02ff, number, 0xbf8c_c07f, 0xdc70_8000, 0x100,
            0xbf81_0000,
        ],
        Family::Gfx11 => &[
            0xf404_0000, 0xf800_0000, 0xca10_0080, 0xff, number, 0xbf89_fc07, 0xdc6a_0000, 0x100,
            0xbf80_0000, 0xbfb6_0003, 0xbfb0_0000,
        ],
        Family::Gfx12 => &[
            0xf400_2000, 0xf800_0000, 0xca10_0080, 0xff, number, 0xbfc7_0000, 0xee06_8000, 0x80_0000, 0,
            0xbf80_0000, 0xbfb6_0003, 0xbfb0_0000,
        ],
    };
    words.iter().flat_map(|word| word.to_le_bytes()).collect()
}

/// The metadata document of a code object of this version.
pub(crate) fn metadata(target: &Target, version: u8, kernels: Vec<Value>) -> Option<Vec<u8>> {
    let document = json!({
        "amdhsa.kernels": kernels,
        "amdhsa.target": format!("amdgcn-amd-amdhsa--{target}"),
        "amdhsa.version": [1, if version > 4 { 2 } else { 1 }],
    });
    rmp_serde::to_vec(&document).ok()
}

/// The metadata of a kernel that takes one pointer.
pub(crate) fn record(name: &str, wavefront_size: u32) -> Value {
    json!({
        ".args": [{ ".address_space": "global", ".offset": 0, ".size": 8, ".value_kind": "global_buffer" }],
        ".group_segment_fixed_size": 0,
        ".kernarg_segment_align": 8,
        ".kernarg_segment_size": 8,
        ".max_flat_workgroup_size": 1024,
        ".name": name,
        ".private_segment_fixed_size": 0,
        ".sgpr_count": 10,
        ".symbol": format!("{name}.kd"),
        ".vgpr_count": 2,
        ".wavefront_size": wavefront_size,
    })
}
