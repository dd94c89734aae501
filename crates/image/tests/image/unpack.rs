use hipshim_image::fixtures::{self, compressed};
use hipshim_image::{Compression, Container, Image, Target, trim, unpack};

const PROCESSORS: [&str; 4] = ["gfx906", "gfx90a", "gfx942", "gfx1100"];

fn code_for(processor: &str) -> Vec<u8> {
    processor.repeat(50_000).into()
}

fn bundle(method: Compression) -> Vec<u8> {
    let code = PROCESSORS.map(code_for);
    let entries: Vec<_> = PROCESSORS.into_iter().zip(code.iter().map(Vec::as_slice)).collect();
    compressed(&fixtures::bundle(&entries), 3, method)
}

fn unpacked_code(image: &[u8], devices: &[&str]) -> Option<Vec<Vec<u8>>> {
    let devices: Vec<_> = devices.iter().map(|device| Target::parse(device).unwrap()).collect();
    let plain = unpack(image, &Vec::from_iter(&devices)).ok()?;
    assert!(plain.len() >= 4096, "HIP reads this much of any bundle");
    let plain = Image::open(&plain, None).unwrap();
    assert_eq!(plain.container(), Container::Bundle);
    Some(plain.objects().map(|object| object.bytes().into()).collect())
}

#[test]
fn only_the_code_for_the_devices_is_unpacked() {
    for image in [Compression::Zlib, Compression::Zstd].map(bundle) {
        assert!(unpacked_code(&image, &["gfx90a", "gfx90a"]).unwrap() == [code_for("gfx90a")]);
        assert!(
            unpacked_code(&image, &["gfx1100", "gfx906"]).unwrap() == ["gfx906", "gfx1100"].map(code_for)
        );
        assert!(unpacked_code(&image, &PROCESSORS).unwrap() == PROCESSORS.map(code_for));
        assert!(unpacked_code(&image, &["gfx1201"]).unwrap().is_empty());
    }
}

#[test]
fn a_plain_or_truncated_bundle_is_not_unpacked() {
    let image = bundle(Compression::Zstd);
    assert!(unpacked_code(&image[..image.len() - 1], &["gfx906"]).is_none());
    assert!(unpacked_code(&fixtures::bundle(&[("gfx906", b"code")]), &["gfx906"]).is_none());
}

#[test]
fn a_plain_bundle_is_trimmed_if_that_saves_much() {
    let (code, device) = (PROCESSORS.map(code_for), Target::parse("gfx942").unwrap());
    let entries: Vec<_> = PROCESSORS.into_iter().zip(code.iter().map(Vec::as_slice)).collect();
    let trimmed = trim(&fixtures::bundle(&entries), &device).unwrap();
    assert!(Image::open(&trimmed, None).unwrap().objects().map(|object| object.bytes()).eq([entries[2].1]));
    assert!(trim(&fixtures::bundle(&entries[2..3]), &device).is_none());
}
