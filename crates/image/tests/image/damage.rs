//! What `check` refuses, and what it leaves to the runtime.

use hipshim_image::fixtures::{self, bundle, bundle_of_ids, samples};
use hipshim_image::{Compression, Extent, Image, Opaque, check, extent, is_host_elf};

use crate::tools::{assemble, assembly_kernel, clang};
use crate::{at, device, patched, replaced};

fn message(image: &[u8]) -> String {
    check(image, None).unwrap_err().to_string()
}

#[test]
fn every_prefix_is_a_truncation() {
    for (name, image) in samples() {
        assert_eq!(check(&image, None), Ok(()), "{name}");
        for len in 0..image.len() {
            assert!(
                check(&image[..len], None).is_err_and(|damage| damage.is_truncation()),
                "{name} truncated at {len}"
            );
        }
    }
}

#[test]
fn a_truncation_gives_both_sizes() {
    let elf = clang("PLAIN");
    assert_eq!(
        message(&elf[..1000]),
        format!("the headers claim at least {} bytes but there are only 1000", elf.len())
    );
}

#[test]
fn a_truncation_is_noticed_even_when_other_bytes_follow_it() {
    let elf = clang("PLAIN");
    for image in [bundle(&[("gfx90a", &elf)]), elf.clone()] {
        let start = image.len() - elf.len();
        // The last section header is that of .strtab: a truncation within it leaves what the runtime reads.
        for len in start + 8..image.len() - 64 {
            for filler in [0, 0x5a] {
                let mut written = image[..len].to_vec();
                written.resize(image.len(), filler);
                assert!(check(&written, None).is_err(), "truncated at {len}, then {filler:#x}");
            }
        }
    }
}

#[test]
fn each_inconsistency_is_named() {
    let elf = fixtures::elf(&["answer"], 0);
    let text = at::section_header(&elf, at::TEXT);
    let dynsym = at::section_header(&elf, at::DYNSYM);
    let symbol = at::section(&elf, at::DYNSYM) + 24;
    for (offset, width, value, words) in [
        (4, 1, 1, "not a 64-bit little-endian"),
        (5, 1, 2, "not a 64-bit little-endian"),
        (16, 2, 4, "file type"),
        (58, 2, 40, "section table"),
        (60, 2, 0, "section table"),
        (62, 2, 0, "section names"),
        (62, 2, 99, "section names"),
        (text, 4, 9999, "section 5 has a name out of range"),
        (text + 32, 8, (elf.len() - at::section(&elf, at::TEXT)) as u64, "section 5 overlaps"),
        (at::section_header(&elf, at::RODATA) + 24, 8, text as u64, "section 4 overlaps"),
        (text + 40, 4, 99, "section 5 links"),
        (dynsym + 32, 8, 25, "symbol table"),
        (dynsym + 40, 4, at::TEXT as u64, "symbol table"),
        (symbol, 4, 9999, "symbol table"),
        (symbol + 6, 2, 99, "symbol table"),
        (at::section(&elf, at::NOTE) + 4, 4, 9999, "notes"),
    ] {
        let damaged = patched(&elf, offset, width, value);
        assert!(message(&damaged).contains(words), "{value} at {offset}: {}", message(&damaged));
        assert!(!check(&damaged, None).unwrap_err().is_truncation());
        let bundled = message(&bundle(&[("gfx90a", &elf), ("gfx942", &damaged)]));
        assert_eq!(bundled, format!("in bundle entry 2, {}", message(&damaged)));
    }
}

#[test]
fn an_entry_that_is_shorter_than_its_code_is_a_truncation() {
    let elf = fixtures::elf(&["answer"], 0);
    assert!(check(&bundle(&[("gfx90a", &elf[..500]), ("gfx942", &elf)]), None).unwrap_err().is_truncation());
}

#[test]
fn metadata_that_crashes_the_runtime_is_refused() {
    let elf = fixtures::elf(&["answer"], 0);
    let map_as_key = replaced(&elf, b"\xa5.size", b"\x81\x00\xa3abc");
    let array_as_argument = replaced(&elf, b".args\x91\x83", b".args\x91\x96");
    for garbled in [map_as_key, array_as_argument] {
        assert!(message(&garbled).contains("metadata"));
        assert!(message(&bundle(&[("gfx90a", &garbled)])).contains("metadata"));
    }
}

#[test]
fn stripped_code_is_refused_since_hip_crashes_on_it() {
    let stripped = assemble(&[&assembly_kernel("answer", ".kernarg_segment_size: 0")], &["-Wl,--strip-all"]);
    assert!(message(&stripped).contains("do not strip"));

    let for_x86 = patched(&stripped, 18, 2, 62);
    assert!(is_host_elf(&for_x86) && !is_host_elf(&stripped));
    assert!(message(&for_x86).contains("not for an AMD GPU"));
}

#[test]
fn what_the_runtime_rejects_cleanly_is_left_to_it() {
    let elf = fixtures::elf(&["answer"], 0);
    for image in [
        patched(&elf, 18, 2, 62),
        patched(&elf, 8, 1, 99),
        replaced(&elf, b".symbol", b".cymbal"),
        bundle(&[("gfx90a", b"BC\xc0\xde")]),
        bundle_of_ids(&[("openmp-nvptx64-nvidia-cuda--sm_80", &elf[..100])]),
        vec![b'x'; 5000],
    ] {
        assert_eq!(check(&image, None), Ok(()));
    }
    assert_eq!(extent(&[b'x'; 5000]), Extent::Opaque(Opaque::UnknownFormat));
}

#[test]
fn damage_in_another_gpus_entry_decides_nothing() {
    let (elf, device) = (fixtures::elf(&["answer"], 0), device());
    let stripped = assemble(&[&assembly_kernel("answer", ".kernarg_segment_size: 0")], &["-Wl,--strip-all"]);
    for damaged in [&elf[..500], &stripped] {
        let plain = bundle(&[("gfx906", damaged), ("gfx90a", &elf)]);
        assert_eq!(check(&plain, Some(&device)), Ok(()));
        assert!(check(&plain, None).unwrap_err().is_in_bundle_entry());
        let compressed = fixtures::compressed(&plain, 3, Compression::Zstd);
        assert!(Image::open(&compressed, None).is_err());
        for image in [plain, compressed] {
            let analysis = Image::open(&image, Some(&device)).unwrap().analyse(Some(&device)).unwrap();
            assert_eq!((analysis.sharing, analysis.lazy_version), (Ok(()), Some(4)));
        }
        let ours = bundle(&[("gfx906", &elf), ("gfx90a", damaged)]);
        assert!(check(&ours, Some(&device)).unwrap_err().is_in_bundle_entry());
        assert!(!check(damaged, Some(&device)).unwrap_err().is_in_bundle_entry());
    }
}

#[test]
fn a_bundle_may_end_early_only_in_another_gpus_entry() {
    let elf = fixtures::elf(&["answer"], 0);
    let truncated = |first, last| {
        let bundle = bundle(&[(first, &elf), (last, &elf)]);
        check(&bundle[..bundle.len() - 100], Some(&device()))
            .map_err(|damage| (damage.is_truncation(), damage.is_in_bundle_entry()))
    };
    assert_eq!(truncated("gfx90a", "gfx906"), Ok(()));
    assert_eq!(truncated("gfx906", "gfx90a"), Err((true, true)));
    assert_eq!(truncated("gfx906", "gfx908"), Err((true, false)));
}
