//! The symbol index, and the analysis that holds it.

use hipshim_image::fixtures::{self, Spec, bundle, compressed};
use hipshim_image::{Analysis, Compression, Image, Kinds, State, SymbolIndex};

use crate::tools::clang;
use crate::{device, patched};

const KERNEL: Kinds = Kinds { kernel: true, function: false, variable: false };

fn index(image: &[u8]) -> Option<SymbolIndex> {
    Image::open(image, None).unwrap().symbols(Some(&device()))
}

fn analysis(image: &[u8]) -> Analysis {
    Image::open(image, None).unwrap().analyse(Some(&device())).unwrap()
}

#[test]
fn every_name_is_found_and_no_other() {
    let names: Vec<_> = (0..4000).map(|number| format!("kernel_{number}")).collect();
    let (present, absent) = names.split_at(3000);
    let kernels: Vec<_> = present.iter().map(String::as_str).collect();
    let spec = Spec { kernels: &kernels, functions: &["helper"], variables: &["counter"], ..Spec::default() };
    let index = index(&spec.build()).unwrap();
    assert!(present.iter().all(|name| index.get(name.as_bytes()) == KERNEL));
    let others = absent.iter().map(String::as_str).chain(["", "kernel_0.kd"]);
    assert!(others.into_iter().all(|name| index.get(name.as_bytes()) == Kinds::default()));
    assert_eq!(index.get(b"helper"), Kinds { function: true, ..Kinds::default() });
    assert_eq!(index.get(b"counter"), Kinds { variable: true, ..Kinds::default() });
    assert_eq!((index.kernel_count(), index.iter().count()), (3000, 3002));
    assert!(index.iter().all(|(name, kinds)| index.get(name) == kinds));
}

#[test]
fn names_with_one_hash_stay_apart() {
    let mut seen = std::collections::HashMap::new();
    let collides = |name: String| {
        seen.insert(hipshim_image::name_hash(name.as_bytes()) as u32, name.clone()).map(|other| (other, name))
    };
    let (first, second) = (0..).map(|number| format!("k{number}")).find_map(collides).unwrap();
    let one = index(&fixtures::elf(&[&first], 0)).unwrap();
    assert_eq!((one.get(first.as_bytes()), one.get(second.as_bytes())), (KERNEL, Kinds::default()));
    let both = index(&fixtures::elf(&[&first, &second], 0)).unwrap();
    assert_eq!((both.get(first.as_bytes()), both.get(second.as_bytes())), (KERNEL, KERNEL));
}

#[test]
fn a_small_module_has_a_small_index() {
    let (one, none) =
        (index(&fixtures::elf(&["answer"], 0)).unwrap(), index(&fixtures::elf(&[], 0)).unwrap());
    assert!(one.as_bytes().len() <= 32);
    assert_eq!((one.smallest_kernel(), none.smallest_kernel(), none.kernel_count()), (Some(4), None, 0));
}

#[test]
fn the_index_covers_all_that_the_device_may_get() {
    let plain = Spec { functions: &["helper"], ..Spec::default() }.build();
    let kernel = fixtures::elf(&["helper", "answer"], 0);
    let other = Spec { kernels: &["other"], target: "gfx906", ..Spec::default() }.build();
    let index =
        index(&bundle(&[("gfx90a", &plain), ("gfx90a:xnack-", &kernel), ("gfx906", &other)])).unwrap();
    assert_eq!(index.get(b"helper"), Kinds { function: true, ..KERNEL });
    assert_eq!((index.get(b"other"), index.kernel_count()), (Kinds::default(), 2));
}

#[test]
fn there_is_no_index_where_it_could_miss_a_name() {
    let code = fixtures::elf(&["answer"], 0);
    for image in [
        bundle(&[("gfx90a", &code), ("amdgcnspirv", b"\x03\x02\x23\x07 and so on")]),
        bundle(&[("gfx906", &code)]),
        patched(&code, 8, 1, 1),
    ] {
        assert_eq!(index(&image), None);
    }
}

#[test]
fn an_analysis_is_complete_and_reads_back_from_its_bytes() {
    let code = fixtures::elf(&["answer"], 0);
    for (image, sharing, version) in [
        (clang("PLAIN"), Ok(()), Some(5)),
        (clang("DEVICE_VARIABLE"), Err(State::WritableData), Some(5)),
        (clang("EXPORTED_CONSTANT"), Err(State::ExportedVariable), Some(5)),
        (clang("CONSTRUCTOR"), Err(State::InitOrFini), None),
        (clang("UNDEFINED"), Err(State::UndefinedSymbol), None),
        (compressed(&bundle(&[("gfx90a", &code)]), 3, Compression::Zstd), Ok(()), Some(4)),
        (bundle(&[("gfx90a", &code), ("gfx90a:xnack-", &code)]), Ok(()), None),
    ] {
        let analysis = analysis(&image);
        assert_eq!((analysis.sharing, analysis.lazy_version), (sharing, version));
        assert_eq!(analysis.symbols.get(b"answer"), KERNEL);
        assert_eq!(Analysis::from_bytes(analysis.to_bytes()), Some(analysis));
    }
}

#[test]
fn a_truncated_or_newer_analysis_is_refused() {
    let bytes = analysis(&fixtures::elf(&["first", "second"], 0)).to_bytes();
    let trailer = &bytes[bytes.len() - 3..];
    for len in 0..bytes.len() - 3 {
        assert_eq!(Analysis::from_bytes(bytes[..len].to_vec()), None);
        assert_eq!(Analysis::from_bytes([&bytes[..len], trailer].concat()), None);
    }
    assert_eq!(Analysis::from_bytes(patched(&bytes, bytes.len() - 1, 1, 99)), None);
}
