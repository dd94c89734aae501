//! Which code can be loaded lazily.

use hipshim_image::{Eager, fixtures};

use crate::tools::{assemble, assembly_kernel, clang, hipcc};
use crate::{ask, at, patched, replaced, word};

fn eager(image: &[u8]) -> Option<Eager> {
    ask(image, |object| object.needs_eager_load())
}

#[test]
fn ordinary_code_can_be_lazy_even_with_state() {
    for case in ["PLAIN", "VTABLE", "SHARED_MEMORY", "DEVICE_VARIABLE", "LOCAL_STATIC"] {
        assert_eq!(eager(&clang(case)), None, "{case}");
    }
}

#[test]
fn a_load_with_side_effects_cannot_be_lazy() {
    let by_kind = assemble(&[&assembly_kernel("start", ".kernarg_segment_size: 0, .kind: init")], &[]);
    for image in [clang("CONSTRUCTOR"), clang("DESTRUCTOR"), by_kind] {
        assert_eq!(eager(&image), Some(Eager::InitOrFini));
    }
    assert_eq!(eager(&hipcc(&["-DMANAGED"])), Some(Eager::ManagedVariable));
}

#[test]
fn a_load_that_may_fail_cannot_be_lazy() {
    assert_eq!(eager(&clang("UNDEFINED")), Some(Eager::UndefinedSymbol));

    let elf = fixtures::elf(&["answer"], 0);
    let note = at::section(&elf, at::NOTE);
    for (what, image, why) in [
        ("version 3", patched(&elf, 8, 1, 1), Eager::Version),
        ("version 7", patched(&elf, 8, 1, 5), Eager::Version),
        ("another OS", patched(&elf, 7, 1, 65), Eager::Layout),
        ("not linked", patched(&elf, 16, 2, 1), Eager::Layout),
        ("no segments", patched(&elf, 56, 2, 0), Eager::Layout),
        ("more in the file than in memory", patched(&elf, 64 + 40, 8, 1), Eager::Layout),
        ("a terabyte of memory", patched(&elf, 64 + 56 + 40, 8, 1 << 40), Eager::Layout),
        ("odd symbol size", patched(&elf, at::section_header(&elf, at::DYNSYM) + 56, 8, 25), Eager::Layout),
        (
            "unpadded note",
            patched(&elf, 64 + 2 * 56 + 32, 8, word(&elf, 64 + 2 * 56 + 32) as u64 - 1),
            Eager::Layout,
        ),
        ("no metadata", patched(&elf, note + 8, 4, 33), Eager::Metadata),
        ("truncated metadata", patched(&elf, note + 20, 1, 0x8f), Eager::Metadata),
        ("no version", replaced(&elf, b"amdhsa.version", b"amdhsa.variant"), Eager::Metadata),
        ("no workgroup size", replaced(&elf, b".max_flat", b".min_flat"), Eager::Metadata),
        ("no such descriptor", replaced(&elf, b"answer.kd", b"anther.kd"), Eager::Metadata),
    ] {
        assert_eq!(eager(&image), Some(why), "{what}");
    }
}

#[test]
fn code_with_a_relocation_out_of_range_cannot_be_lazy() {
    let image = clang("VTABLE");
    let is_relocations = |&index: &usize| image[at::section_header(&image, index) + 4] == 4;
    let relocation = at::section(&image, (0..).find(is_relocations).unwrap());
    assert_eq!(eager(&patched(&image, relocation, 8, 1 << 30)), Some(Eager::Layout));
}
