use hipshim_image::fixtures::{self, compressed};
use hipshim_image::{
    Compression, Container, Extent, Image, Limit, Opaque, Unreadable, Unsupported, check, extent, limits,
};

use crate::tools::{bundler, clang};
use crate::{ask, patched};

const METHODS: [Compression; 2] = [Compression::Zlib, Compression::Zstd];
const BAD_STREAM: Option<Unreadable> = Some(Unreadable::Unsupported(Unsupported::BadStream));

fn plain() -> Vec<u8> {
    fixtures::bundle(&[("gfx90a", &fixtures::elf(&["answer"], 0))])
}

#[test]
fn each_version_and_method_gives_back_the_code() {
    let elf = clang("PLAIN");
    let bundle = bundler(&[("gfx90a", &elf)], &["--bundle-align=4096"]);
    for (version, method) in [2, 3].into_iter().flat_map(|version| METHODS.map(|method| (version, method))) {
        let image = compressed(&bundle, version, method);
        let container = Container::Compressed { version, method, decompressed: bundle.len() as u64 };
        assert_eq!(extent(&image), Extent::Exact { container, len: image.len() as u64 });
        assert!(ask(&image, |object| object.bytes() == elf), "{container}");
    }
}

#[test]
fn clangs_own_compression_is_read_at_any_level_and_size() {
    let names: Vec<_> = (0..6000).map(|n| format!("kernel_{n}")).collect();
    let elf = fixtures::elf(&names.iter().map(String::as_str).collect::<Vec<_>>(), 0);
    assert!(elf.len() > 2 << 20, "it should take several steps to decompress");
    for level in ["--compression-level=1", "--compression-level=12"] {
        let image = bundler(&[("gfx90a", &elf)], &["--compress", level]);
        assert!(image.starts_with(b"CCOB\x02\x00\x01\x00"));
        assert!(ask(&image, |object| object.bytes() == elf));
    }
}

#[test]
fn other_versions_and_methods_pass_through() {
    let image = compressed(&plain(), 2, Compression::Zstd);
    for (offset, value, why) in
        [(4, 1, Opaque::CompressedV1), (4, 4, Opaque::UnknownCompression), (6, 2, Opaque::UnknownCompression)]
    {
        let image = patched(&image, offset, 2, value);
        assert_eq!((extent(&image), check(&image, None)), (Extent::Opaque(why), Ok(())));
    }
}

#[test]
fn the_decompressed_size_is_an_upper_bound_within_a_limit() {
    for method in METHODS {
        let open = |claim| Image::open(&patched(&compressed(&plain(), 3, method), 16, 8, claim), None).err();
        assert_eq!((open(0), open(plain().len() as u64 - 1)), (BAD_STREAM, BAD_STREAM));
        assert_eq!(open(limits::DECOMPRESSED_BYTES), None);
        assert_eq!(
            open(limits::DECOMPRESSED_BYTES + 1),
            Some(Unreadable::PastLimit(Limit::DecompressedBytes))
        );
    }
}

#[test]
fn a_stream_that_stops_short_is_bad() {
    for method in METHODS {
        let image = compressed(&plain(), 2, method);
        for len in 0..image.len() {
            assert_eq!(
                Image::open(&patched(&image, 8, 4, len as u64), None).err(),
                BAD_STREAM,
                "{method}, {len}"
            );
        }
    }
}

#[test]
fn what_was_decompressed_is_checked() {
    let mut bundle = plain();
    for method in METHODS {
        let open = |bundle: &[u8]| Image::open(&compressed(bundle, 2, method), None).err();
        assert!(matches!(open(&bundle[..700]), Some(Unreadable::Damaged(damage)) if damage.is_truncation()));
        assert_eq!(open(&fixtures::elf(&[], 0)), Some(Unreadable::Unsupported(Unsupported::NoBundleInside)));
        bundle[700..].fill(0);
        assert!(matches!(open(&bundle), Some(Unreadable::Damaged(damage)) if !damage.is_truncation()));
    }
}

#[test]
fn a_bundle_may_be_followed_by_padding_only() {
    for method in METHODS {
        let padded = |len| Image::open(&compressed(&[plain(), vec![0; len]].concat(), 2, method), None).err();
        assert_eq!((padded(4096), padded(2 << 20)), (None, BAD_STREAM));
    }
}
