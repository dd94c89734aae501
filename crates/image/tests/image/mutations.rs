//! No input makes the API panic or contradict itself.

use hipshim_image::fixtures::{exercise, samples, seeds};

use crate::tools::{bundler, clang};

#[test]
fn every_prefix_of_an_image_is_handled() {
    let elf = clang("VTABLE");
    let real = [bundler(&[("gfx90a", &elf)], &["--compress"]), elf];
    for image in samples().into_iter().map(|(_, image)| image).chain(real) {
        (0..=image.len()).for_each(|len| exercise(&image[..len]));
    }
}

fn change_each(mut image: Vec<u8>, offsets: std::ops::Range<usize>, masks: &[u8]) {
    for offset in offsets {
        for mask in masks {
            image[offset] ^= mask;
            exercise(&image);
            image[offset] ^= mask;
        }
    }
}

#[test]
fn every_change_of_one_header_byte_is_handled() {
    let every_mask: Vec<_> = (1..=u8::MAX).collect();
    for (_, image) in samples() {
        let header = match image[..5] {
            [b'C', .., 2] => 24,
            [b'C', ..] => 32,
            // A bundle's header ends where its first ELF file starts.
            _ => 64.max(memchr::memmem::find(&image, b"\x7fELF").unwrap()),
        };
        change_each(image, 0..header, &every_mask);
    }
}

#[test]
fn changes_to_any_byte_are_handled() {
    for image in seeds().into_iter().map(|(_, image)| image).chain([clang("VTABLE")]) {
        let len = image.len();
        change_each(image, 0..len, &[0x01, 0x10, 0x80, 0xff]);
    }
}
