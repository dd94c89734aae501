//! `HIPSHIM_DUMP`: each image is on disk before the runtime sees it, so it outlives a crash.

use hipshim_image::{Container, ContentKey, Extent};

use super::destination;
use crate::{config, os};

/// `key` is absent if the image's end is unknown. Then `image` is as much as could safely be read.
pub fn dump(image: &[u8], key: Option<ContentKey>) {
    let Some(directory) = &config::settings().dump else { return };
    let _uncancellable = os::Uncancellable::begin();
    let extension = match (key, hipshim_image::extent(image)) {
        (Some(_), Extent::Exact { container: Container::Elf, .. }) => "hsaco",
        (Some(_), Extent::Exact { container: Container::Bundle, .. }) => "bundle",
        (Some(_), Extent::Exact { container: Container::Compressed { .. }, .. }) => "ccob",
        _ => "partial",
    };
    let key = key.unwrap_or_else(|| ContentKey::of(image));
    let path = config::resolve(directory).join(format!("{key}.{extension}"));
    if !path.metadata().is_ok_and(|saved| saved.len() == key.len) {
        destination::write("an image", path, &|out| out.write_all(image));
    }
}
