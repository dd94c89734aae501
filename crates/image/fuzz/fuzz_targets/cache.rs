//! The disk cache's reader returns parts only from the very bytes that were written for them and their key.
#![no_main]

use hipshim_cache::{Key, Parts, entry};
use hipshim_image::ContentKey;

type Input<'a> = (u16, u16, u64, Parts<&'a [u8]>, &'a [u8]);

fn written(key: &Key, parts: Parts<&[u8]>) -> Vec<u8> {
    [entry::header(key, parts), parts.concat()].concat()
}

// Random bytes would never pass the checksum, so they overwrite part of a valid entry.
libfuzzer_sys::fuzz_target!(|input: Input| {
    let (at, truncate_by, false_size, parts, damage) = input;
    let key = Key { image: ContentKey::of(b"image"), target: "gfx90a", version: 1 };
    let valid = written(&key, parts);
    assert_eq!(entry::read(&key, &valid[..], valid.len() as u64).unwrap(), parts);

    let mut bytes = valid.clone();
    let at = usize::from(at) % (bytes.len() + 1);
    bytes.splice(at..bytes.len().min(at + damage.len()), damage.iter().copied());
    bytes.truncate(bytes.len().saturating_sub(truncate_by.into()));
    // A file may change between its size being taken and its being read.
    for size in [bytes.len() as u64, valid.len() as u64, false_size] {
        if let Ok(found) = entry::read(&key, &bytes[..], size) {
            assert_eq!(bytes[..size as usize], written(&key, found.each_ref().map(Vec::as_slice)));
        }
    }
});
