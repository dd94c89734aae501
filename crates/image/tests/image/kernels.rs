use hipshim_image::fixtures::Spec;
use hipshim_image::{Image, Kernargs, Resources, SymbolKind, check};

use crate::tools::{assemble, assembly_kernel, clang, clang_with};
use crate::{ask, replaced};

fn symbols(image: &[u8]) -> Vec<(String, SymbolKind)> {
    let mut symbols: Vec<_> = ask(image, |object| {
        let symbols = object.symbols().unwrap();
        symbols
            .iter()
            .map(|symbol| (String::from_utf8_lossy(symbol.name).into_owned(), symbol.kind))
            .collect()
    });
    symbols.sort_by(|a, b| a.0.cmp(&b.0));
    symbols
}

fn kernargs(image: &[u8]) -> Kernargs {
    ask(image, |object| object.kernels().unwrap().remove(0).kernargs)
}

#[test]
fn symbols_are_those_that_lookups_know() {
    let others = "
        .text
        .globl helper, hidden, label
        .hidden hidden
        .type helper,@function
        .type hidden,@function
        .type local,@function
        helper: hidden: local: label: s_endpgm
        .data
        .weak counter
        .type counter,@object
        .type private,@object
        counter: private: .long 0";
    let image = assemble(&[&assembly_kernel("answer", ".kernarg_segment_size: 0"), others], &[]);
    let expected = [
        ("answer", SymbolKind::Kernel),
        ("answer.kd", SymbolKind::Descriptor),
        ("counter", SymbolKind::Variable),
        ("helper", SymbolKind::Function),
    ];
    assert_eq!(symbols(&image), expected.map(|(name, kind)| (name.to_owned(), kind)));
}

#[test]
fn a_descriptor_without_metadata_makes_no_kernel() {
    let image = replaced(&Spec::default().build(), b"\xa6answer", b"\xa6anther");
    assert_eq!(symbols(&image)[0], ("answer".to_owned(), SymbolKind::Function));
}

#[test]
fn kernels_come_from_every_linked_note() {
    let [first, second] = ["first", "second"].map(|name| assembly_kernel(name, ".kernarg_segment_size: 0"));
    let image = assemble(&[&first, &second], &[]);
    assert_eq!(symbols(&image).iter().filter(|(_, kind)| *kind == SymbolKind::Kernel).count(), 2);
    assert_eq!(ask(&image, |object| object.needs_eager_load()), None);

    let kernels = ask(&image, |object| object.kernels().unwrap());
    assert_eq!([&kernels[0].name[..], &kernels[1].name], [&b"first"[..], b"second"]);
    let expected = Resources {
        vgprs: 4,
        agprs: 2,
        sgprs: 8,
        vgpr_spills: 3,
        sgpr_spills: 1,
        lds_bytes: 512,
        scratch_bytes: 16,
        wavefront_size: 64,
        max_workgroup_size: 256,
    };
    assert_eq!(kernels[1].resources, expected);
}

#[test]
fn clang_declares_a_whole_implicit_block_or_none() {
    let whole = kernargs(&clang("SHARED_MEMORY"));
    assert_eq!((whole.explicit_end(), whole.implicit_block()), (12, Some(16..272)));
    assert_eq!((whole.declared_size, whole.reserve_size(), whole.has_partial_suffix()), (272, 272, false));

    let none = kernargs(&clang("PLAIN"));
    assert_eq!((none.implicit_block(), none.reserve_size(), none.has_partial_suffix()), (None, 8, false));

    let v4 = kernargs(&clang_with("PLAIN", &["--offload-arch=gfx90a", "-mcode-object-version=4", "-O0"]));
    assert_eq!((v4.implicit_block(), v4.reserve_size(), v4.has_partial_suffix()), (Some(8..64), 64, false));
}

#[test]
fn a_partial_suffix_is_valid_and_needs_the_whole_block_reserved() {
    let fields = ".kernarg_segment_size: 24, .args: [
        {.offset: 0, .size: 8, .value_kind: global_buffer, .address_space: global, .name: out},
        {.offset: 8, .size: 8, .value_kind: hidden_global_offset_x},
        {.offset: 16, .size: 8, .value_kind: hidden_global_offset_y}]";
    for (version, reserve) in [("-mcode-object-version=4", 64), ("-mcode-object-version=5", 264)] {
        let image = assemble(&[&assembly_kernel("convolve", fields)], &[version]);
        assert_eq!((check(&image, None), Image::open(&image, None).unwrap().sharing(None)), (Ok(()), Ok(())));
        let kernargs = kernargs(&image);
        assert_eq!((kernargs.has_partial_suffix(), kernargs.reserve_size()), (true, reserve));
        assert_eq!(kernargs.arguments[0].name, b"out");
    }
}

#[test]
fn an_odd_kernarg_layout_is_never_refused() {
    for (arguments, kernarg_size, reserve) in [
        (&[("by_value", 0, 40)][..], 8, 40),
        (&[("by_value", 0, 4)], 512, 512),
        (&[("hidden_none", 0, 8), ("by_value", 100, 4)], 0, 104),
        (&[("by_value", u64::MAX, 8), ("hidden_none", u64::MAX, 8)], 8, u64::MAX),
    ] {
        let image = Spec { arguments, kernarg_size, ..Spec::default() }.build();
        assert_eq!((check(&image, None), Image::open(&image, None).unwrap().sharing(None)), (Ok(()), Ok(())));
        assert_eq!(kernargs(&image).reserve_size(), reserve);
    }
}
