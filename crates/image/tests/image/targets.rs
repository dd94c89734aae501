use hipshim_image::fixtures::{self, HOST_ID, Spec, bundle, bundle_of_ids, compressed};
use hipshim_image::{Compression, Fit, Image, Target, bundle_targets};

use crate::tools::clang_with;
use crate::{ask, device, patched};

fn code(target: &str) -> Vec<u8> {
    Spec { target, ..Spec::default() }.build()
}

#[test]
fn target_ids_are_parsed_and_put_in_order() {
    assert_eq!(Target::parse("gfx90a:xnack-:sramecc+").unwrap().to_string(), "gfx90a:sramecc+:xnack-");
    for bad in
        ["", "gfx", "sm_80", "gfx90a:", "gfx90a:xnack", "gfx90a:xnack+:xnack-", "gfx90a:tgsplit+", "gfx9\n"]
    {
        assert_eq!(Target::parse(bad), None, "{bad:?}");
    }
}

#[test]
fn code_fits_by_processor_and_by_each_feature_that_it_sets() {
    for (target, fit) in [
        ("gfx90a", Fit::Yes),
        ("gfx90a:xnack-", Fit::Yes),
        ("gfx90a:sramecc+:xnack-", Fit::Yes),
        ("gfx90a:xnack+", Fit::No),
        ("gfx90a:sramecc-", Fit::No),
        ("gfx906", Fit::No),
        ("gfx9-generic", Fit::Unknown),
        ("gfx9-generic:xnack+", Fit::No),
        ("gfx11-generic", Fit::No),
        ("amdgcnspirv", Fit::Unknown),
    ] {
        assert_eq!(Target::parse(target).unwrap().fits(&device()), fit, "{target}");
    }
    assert_eq!(device().fits(&Target::parse("gfx90a").unwrap()), Fit::Unknown);
}

#[test]
fn the_elf_header_gives_the_target_that_clang_was_asked_for() {
    let targets = [
        "gfx803",
        "gfx900:xnack-",
        "gfx906:sramecc-",
        "gfx908",
        "gfx90a:sramecc+:xnack+",
        "gfx942",
        "gfx1030",
        "gfx1100",
        "gfx1151",
        "gfx1201",
        "gfx10-3-generic",
    ];
    let option = format!("--offload-arch={}", targets.join(","));
    let image = clang_with("PLAIN", &[&option, "-mcode-object-version=6"]);
    let image = Image::open(&image, None).unwrap();
    assert_eq!(image.objects().count(), targets.len());
    for entry in image.objects() {
        assert!(targets.contains(&entry.target().unwrap().to_string().as_str()));
        assert_eq!(ask(entry.bytes(), |bare| bare.target()), entry.target());
    }
}

#[test]
fn an_unknown_processor_might_fit() {
    let future = patched(&code("gfx90a"), 48, 1, 0xf0);
    assert_eq!(ask(&future, |object| (object.target(), object.fits(&device()))), (None, Fit::Unknown));
}

/// Each row is what HIP 5.2 and 6.3 did with such a bundle.
#[test]
fn an_entry_fits_for_certain_only_if_both_runtimes_take_it() {
    for (id, elf_target, fit, aborts) in [
        ("hipv4-amdgcn-amd-amdhsa--gfx90a", "gfx90a", Fit::Yes, false),
        ("hip-amdgcn-amd-amdhsa--gfx90a:xnack-", "gfx90a", Fit::Yes, false),
        ("hipv4-amdgcn-amd-amdhsa--gfx90a", "gfx906", Fit::No, false),
        ("hipv4-amdgcn-amd-amdhsa--gfx906", "gfx90a", Fit::No, true),
        ("hipv4-amdgcn-amd-amdhsa--gfx90a:xnack+", "gfx90a", Fit::No, true),
        ("hip-amdgcn-amd-amdhsa--gfx90a", "gfx906", Fit::No, true),
        ("hip-amdgcn-amd-amdhsa--gfx906", "gfx90a", Fit::Unknown, false),
        ("hip-amdgcn-amd-amdhsa-gfx90a", "gfx90a", Fit::Unknown, false),
        ("hipv4-amdgcn-amd-amdhsa-gfx90a", "gfx90a", Fit::Unknown, true),
        ("hipv4-amdgcn-amd-amdhsa--gfx90a:xnack-:sramecc+", "gfx90a", Fit::Unknown, true),
        ("openmp-amdgcn-amd-amdhsa--gfx90a", "gfx90a", Fit::Unknown, true),
    ] {
        let image = bundle_of_ids(&[(HOST_ID, &[]), (id, &code(elf_target))]);
        let image = Image::open(&image, None).unwrap();
        assert_eq!(image.objects().next().unwrap().fits(&device()), fit, "{id} holding {elf_target}");
        assert_eq!(image.lacks_strict_match(&device()), aborts, "{id} holding {elf_target}");
        assert_eq!(image.object_for(&device()).is_some(), fit == Fit::Yes);
    }
}

fn chosen(image: &[u8]) -> Option<String> {
    Some(Image::open(image, None).unwrap().object_for(&device())?.target()?.to_string())
}

#[test]
fn the_object_for_a_device_is_its_only_candidate() {
    let (on, off, other) = (code("gfx90a:xnack+"), code("gfx90a:xnack-"), code("gfx1100"));
    let variants = bundle(&[("gfx1100", &other), ("gfx90a:xnack+", &on), ("gfx90a:xnack-", &off)]);
    assert_eq!(chosen(&variants).unwrap(), "gfx90a:xnack-");
    assert_eq!((chosen(&off).is_some(), chosen(&on)), (true, None));
    // The runtime stops at the first id that suits it, whatever that entry holds.
    assert_eq!(chosen(&bundle(&[("gfx90a", &other), ("gfx90a:xnack-", &off)])), None);
    assert_eq!(chosen(&bundle(&[("gfx90a", &[]), ("gfx90a:xnack-", &off)])), None);
}

#[test]
fn no_entry_fits_for_certain_if_a_plain_bundles_header_is_over_a_page() {
    let elf = fixtures::elf(&["answer"], 0);
    for place in [0, 90] {
        let mut entries = vec![("gfx906", &b"other"[..]); 90];
        entries.insert(place, ("gfx90a", &elf));
        assert_eq!(chosen(&bundle(&entries)), None);
        assert_eq!(chosen(&compressed(&bundle(&entries), 2, Compression::Zstd)).unwrap(), "gfx90a");
    }
}

#[test]
fn a_label_that_promises_more_than_the_code_is_found() {
    for (label, target, differs) in [
        ("gfx90a", "gfx906", true),
        ("gfx90a:xnack-", "gfx90a:xnack+", true),
        ("gfx90a", "gfx90a:xnack+", true),
        ("gfx9-4-generic", "gfx942", true),
        ("gfx90a:xnack-", "gfx90a", false),
        ("gfx942", "gfx9-4-generic", false),
        ("gfx11-generic", "gfx11-generic", false),
    ] {
        let found = ask(&bundle(&[(label, &code(target))]), |object| object.mislabelled());
        assert_eq!(found, Target::parse(label).zip(Target::parse(target)).filter(|_| differs), "{label}");
    }
}

#[test]
fn the_newest_processors_are_named() {
    for (number, name) in [
        (0x50, "gfx1310"),
        (0x57, "gfx1154"),
        (0x5c, "gfx1172"),
        (0x5d, "gfx1170"),
        (0x5e, "gfx1171"),
        (0x62, "gfx11-7-generic"),
        (0x63, "gfx13-generic"),
    ] {
        let target = ask(&patched(&code("gfx90a"), 48, 1, number), |object| object.target()).unwrap();
        assert_eq!(target.processor(), name);
    }
}

#[test]
fn rocm_7_takes_generic_code_on_exactly_its_processors() {
    for (code, device, runs) in [
        ("gfx9-generic", "gfx906:xnack-", true),
        ("gfx9-generic", "gfx908", false),
        ("gfx9-generic", "gfx90a", false),
        ("gfx9-generic:xnack+", "gfx906:xnack-", false),
        ("gfx9-4-generic", "gfx950", true),
        ("gfx10-3-generic", "gfx1036", true),
        ("gfx10-3-generic", "gfx1010", false),
        ("gfx11-generic", "gfx1151", true),
        ("gfx11-generic", "gfx1170", false),
        ("gfx12-generic", "gfx1250", false),
        ("gfx1100", "gfx1101", false),
        ("gfx90a:xnack+", "gfx90a", true),
        ("gfx90a:sramecc-", "gfx90a:sramecc+:xnack-", false),
        ("amdgcnspirv", "gfx1201", true),
    ] {
        let [code, device] = [code, device].map(|id| Target::parse(id).unwrap());
        assert_eq!(code.runs_on(&device), runs, "{code} on {device}");
    }
}

#[test]
fn every_container_lists_its_targets() {
    let list = |image: &[u8]| -> Vec<_> {
        let entries = bundle_targets(image).unwrap().into_iter();
        entries.map(|entry| (entry.target.unwrap().to_string(), entry.size as usize)).collect()
    };
    let (first, second) = (code("gfx90a:xnack-"), code("gfx1100"));
    let expected = [("gfx90a:xnack-".to_owned(), first.len()), ("gfx1100".to_owned(), second.len())];
    let plain = bundle(&[("gfx90a:xnack-", &first), ("gfx1100", &second)]);
    assert_eq!((list(&first), list(&plain[..300])), (expected[..1].to_vec(), expected.to_vec()));
    for method in [Compression::Zlib, Compression::Zstd] {
        let v2 = compressed(&plain, 2, method);
        let v1 = patched(&[&v2[..8], &v2[12..]].concat(), 4, 2, 1);
        for image in [v1, v2, compressed(&plain, 3, method)] {
            assert_eq!(list(&[image, vec![7; 100]].concat()), expected);
        }
    }
    assert!(bundle_targets(&plain[..100]).is_err() && bundle_targets(b"junk").is_err());
}
