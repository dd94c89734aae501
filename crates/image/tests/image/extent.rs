use hipshim_image::fixtures::{self, bundle_of_ids, samples};
use hipshim_image::{Container, Extent, Image, Limit, Opaque, Unreadable, check, extent, limits};

use crate::tools::{bundler, clang, clang_with};
use crate::{at, patched};

/// Follows `AtLeast` from no bytes at all. Returns the answer and the number of calls.
fn measure(image: &[u8]) -> (Extent, usize) {
    let (mut len, mut calls) = (0, 1);
    loop {
        match extent(&image[..len]) {
            Extent::AtLeast(more) => (len, calls) = (more as usize, calls + 1),
            answer => return (answer, calls),
        }
    }
}

fn exact_len(bytes: &[u8]) -> u64 {
    match extent(bytes) {
        Extent::Exact { len, .. } => len,
        other => panic!("{other:?}"),
    }
}

#[test]
fn an_image_is_sized_exactly_whatever_follows_it() {
    let elf = clang("PLAIN");
    let real = [
        bundler(&[("gfx90a", &elf)], &[]),
        bundler(&[("gfx90a", &elf)], &["--compress"]),
        clang_with("PLAIN", &["--offload-arch=gfx90a", "--offload-arch=gfx1100"]),
        elf,
    ];
    for image in samples().into_iter().map(|(_, image)| image).chain(real) {
        let (answer, calls) = measure(&image);
        assert!(matches!(answer, Extent::Exact { len, .. } if len == image.len() as u64), "{answer:?}");
        assert!(calls < 14, "{calls} calls");
        for filler in [0, 0xff] {
            assert_eq!(extent(&[image.clone(), vec![filler; 5000]].concat()), answer);
        }
    }
}

#[test]
fn a_short_string_is_never_read_past_its_end() {
    for text in ["\0", "_\0", "__CLANG\0", "CC\0", "\x7fEL\0", "hello\0"] {
        assert_eq!(extent(text.as_bytes()), Extent::Opaque(Opaque::UnknownFormat), "{text:?}");
    }
    assert_eq!(extent(b"\x7fE"), Extent::AtLeast(3));
}

#[test]
fn a_section_after_the_section_table_belongs_to_the_image() {
    let elf = fixtures::elf(&["answer"], 0);
    let data = at::section_header(&elf, at::RODATA);
    let moved = patched(&patched(&elf, data + 24, 8, elf.len() as u64), data + 32, 8, 100);
    assert_eq!(exact_len(&moved), elf.len() as u64 + 100);
}

#[test]
fn a_segment_that_the_runtime_would_not_see_makes_the_image_opaque() {
    let elf = fixtures::elf(&["answer"], 0);
    let mut image = patched(&elf, 64 + 32, 8, elf.len() as u64 + 100);
    assert_eq!(extent(&image), Extent::AtLeast(elf.len() as u64 + 100), "bounds come first");
    image.extend([0; 100]);
    assert_eq!(extent(&image), Extent::Opaque(Opaque::DisagreeingExtents));
    assert_eq!(check(&image, None), Ok(()));
}

#[test]
fn an_empty_entry_does_not_lengthen_a_bundle() {
    let bundle = fixtures::bundle(&[("gfx90a", b"code")]);
    assert_eq!(exact_len(&patched(&bundle, 32, 8, 1 << 40)), bundle.len() as u64);
}

#[test]
fn claims_that_overflow_saturate() {
    let elf = fixtures::elf(&["answer"], 0);
    let bundle = fixtures::bundle(&[("gfx90a", &elf)]);
    for (image, offset) in [(&elf, 32), (&elf, 40), (&bundle, 24), (&bundle, 48)] {
        assert_eq!(
            extent(&patched(image, offset, 8, u64::MAX - 1)),
            Extent::AtLeast(u64::MAX),
            "at {offset}"
        );
    }
    assert_eq!(exact_len(&patched(&bundle, 40, 8, u64::MAX - 1)), u64::MAX);
}

#[test]
fn the_number_of_entries_is_limited_once_the_bounds_have_held() {
    let of = |count| bundle_of_ids(&vec![(fixtures::device_id("gfx90a"), &b"x"[..]); count as usize]);
    let (answer, calls) = measure(&of(limits::BUNDLE_ENTRIES));
    assert!(matches!(answer, Extent::Exact { container: Container::Bundle, .. }));
    assert!(calls < 30, "{calls} calls");

    let too_many = of(limits::BUNDLE_ENTRIES + 1);
    assert!(matches!(extent(&too_many), Extent::Opaque(why) if why.is_past_limit()));
    assert_eq!(check(&too_many, None), Ok(()));
    assert!(check(&too_many[..5000], None).unwrap_err().is_truncation());
}

#[test]
fn entries_may_share_bytes_but_not_without_limit() {
    let overlapping = |count: usize| {
        let bundle = [bundle_of_ids(&vec![("hipv4", &[][..]); count]), vec![0; 100_000]].concat();
        (0..count).fold(bundle, |bundle, entry| patched(&bundle, 32 + 29 * entry + 8, 8, 100_000))
    };
    assert_eq!(Image::open(&overlapping(8), None).unwrap().objects().count(), 8);
    assert_eq!(extent(&overlapping(100)), Extent::Opaque(Opaque::OverlappingEntries));
}

#[test]
fn an_image_past_the_size_limit_is_not_examined() {
    let header = bundle_of_ids(&[("hipv4", &[][..])]);
    // Untouched zero pages cost no memory.
    let mut image = vec![0; limits::IMAGE_BYTES as usize + header.len()];
    image[..header.len()].copy_from_slice(&patched(&header, 40, 8, limits::IMAGE_BYTES));
    assert_eq!(Image::open(&image, None).err(), Some(Unreadable::PastLimit(Limit::ImageBytes)));
    assert_eq!(check(&image, None), Ok(()));
}
