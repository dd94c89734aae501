use hipshim_image::fixtures::{bundle, compressed};
use hipshim_image::{Compression, Image, State, check};

use crate::tools::{assemble, assembly_kernel, bundler, clang, clang_with, hipcc};
use crate::{ask, device, replaced};

fn sharing(image: &[u8]) -> Result<(), State> {
    assert_eq!(check(image, None), Ok(()));
    Image::open(image, None).unwrap().sharing(None)
}

fn mentions(image: &[u8], text: &str) -> bool {
    memchr::memmem::find(image, text.as_bytes()).is_some()
}

#[test]
fn what_only_looks_like_state_is_shared() {
    for (case, evidence) in [
        ("PLAIN", "__hip_cuid_"),
        ("CONSTANT_TABLE", "primes"),
        ("STRING", "as printf"),
        ("VTABLE", ".data.rel.ro"),
        ("SHARED_MEMORY", "answer"),
    ] {
        let image = clang(case);
        assert!(mentions(&image, evidence), "{case} has no {evidence}");
        assert_eq!(sharing(&image), Ok(()), "{case}");
    }
}

#[test]
fn each_kind_of_state_is_found() {
    for (case, state) in [
        ("DEVICE_VARIABLE", State::WritableData),
        ("ONE_BYTE_VARIABLE", State::WritableData),
        ("CONSTANT_VARIABLE", State::WritableData),
        ("EXPORTED_CONSTANT", State::ExportedVariable),
        ("CONSTRUCTOR", State::InitOrFini),
        ("DESTRUCTOR", State::InitOrFini),
        ("UNDEFINED", State::UndefinedSymbol),
    ] {
        assert_eq!(sharing(&clang(case)), Err(state), "{case}");
    }
}

#[test]
fn a_local_static_is_state_though_it_has_no_symbol() {
    let image = clang("LOCAL_STATIC");
    assert!(ask(&image, |object| !object
        .symbols()
        .unwrap()
        .iter()
        .any(|symbol| symbol.is_program_variable())));
    assert_eq!(sharing(&image), Err(State::WritableData));
}

#[test]
fn the_rule_holds_for_every_code_object_version() {
    for version in 4..=6 {
        let option = format!("-mcode-object-version={version}");
        let build = |case| clang_with(case, &["--offload-arch=gfx1100", &option]);
        assert_eq!(
            ask(&build("VTABLE"), |object| (object.version(), object.sharing())),
            (Some(version), Ok(()))
        );
        assert_eq!(sharing(&build("LOCAL_STATIC")), Err(State::WritableData));
    }
}

#[test]
fn hipcc_output_with_printf_and_coordinates_is_shared() {
    assert_eq!(sharing(&hipcc(&[])), Ok(()));
}

#[test]
fn a_managed_variable_is_state() {
    assert_eq!(sharing(&hipcc(&["-DMANAGED"])), Err(State::WritableData));
}

#[test]
fn an_init_kernel_is_known_by_its_kind_alone() {
    let with_kind = |name, kind| {
        sharing(&assemble(
            &[&assembly_kernel(name, &format!(".kernarg_segment_size: 0, .kind: {kind}"))],
            &[],
        ))
    };
    assert_eq!(with_kind("start", "init"), Err(State::InitOrFini));
    assert_eq!(with_kind("stop", "fini"), Err(State::InitOrFini));
    assert_eq!(with_kind("amdgcn.device.init", "normal"), Ok(()));
}

#[test]
fn only_clangs_own_marker_byte_is_ignored() {
    assert_eq!(sharing(&replaced(&clang("PLAIN"), b"__hip_cuid_", b"__my_flags_")), Err(State::WritableData));
}

#[test]
fn state_counts_in_any_entry_that_the_device_may_get() {
    let plain = clang("PLAIN");
    for (case, expected) in [("PLAIN", Ok(())), ("LOCAL_STATIC", Err(State::WritableData))] {
        let other = clang_with(case, &["--offload-arch=gfx942", "--no-gpu-bundle-output"]);
        let code = [("gfx90a", &plain[..]), ("gfx942", &other[..])];
        let by_zlib = compressed(&bundler(&code, &[]), 3, Compression::Zlib);
        for image in [bundler(&code, &["--bundle-align=4096"]), bundler(&code, &["--compress"]), by_zlib] {
            assert_eq!(sharing(&image), expected, "{case}");
            assert_eq!(Image::open(&image, None).unwrap().sharing(Some(&device())), Ok(()), "{case}");
        }
    }
}

#[test]
fn what_cannot_be_read_is_not_shared() {
    let plain = clang("PLAIN");
    for image in [
        bundle(&[]),
        bundle(&[("gfx90a", &plain), ("amdgcnspirv", b"\x03\x02\x23\x07")]),
        assemble(&[&assembly_kernel("unlinked", ".kernarg_segment_size: 0")], &["-c"]),
        replaced(&plain, b"AMDGPU\0", b"AMDCPU\0"),
    ] {
        assert_eq!(sharing(&image), Err(State::NotMachineCode));
    }
}

#[test]
fn an_undefined_symbol_counts_only_if_a_relocation_uses_it() {
    let kernel = assembly_kernel("answer", ".kernarg_segment_size: 0");
    let unused = assemble(&[&format!("{kernel}\n.set spare, 3\n.set spare, UNDEF\n")], &[]);
    assert!(mentions(&unused, "UNDEF\0"));
    assert_eq!(sharing(&unused), Ok(()));
    ask(&unused, |object| assert_eq!((object.undefined_symbol(), object.needs_eager_load()), (None, None)));
    ask(&clang("UNDEFINED"), |object| assert_eq!(object.undefined_symbol(), Some(&b"elsewhere"[..])));
}
