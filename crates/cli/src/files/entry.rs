//! The targets of an image, without decompressing its code.

use hipshim_image::{Container, Extent, Image, Target, bundle_targets, extent};

use super::problem::Fault;

/// The code for one AMD GPU.
pub struct Entry {
    /// `None` if it is newer than this release.
    pub target: Option<Target>,
    /// Decompressed.
    pub size: u64,
    /// The target in the code itself, if the bundle labels it wrongly. Compressed code is taken on trust.
    pub code_target: Option<Target>,
}

/// Bytes may follow the image.
pub fn of_image(image: &[u8]) -> Result<Vec<Entry>, Fault> {
    let mislabelled = match extent(image) {
        Extent::Exact { len, .. } | Extent::AtLeast(len) if len > image.len() as u64 => {
            return Err(Fault::truncated(len, image.len() as u64));
        }
        Extent::Exact { container: Container::Bundle, .. } => {
            Image::open(image, None)?.objects().filter_map(|object| object.mislabelled()).collect()
        }
        _ => Vec::new(),
    };
    let is_for_amd = |id: &[u8]| id.is_empty() || id.split(|&byte| byte == b'-').any(|part| part == b"amd");
    let entries = bundle_targets(image)?.into_iter().filter(|entry| entry.size > 0 && is_for_amd(&entry.id));
    let describe = |entry: hipshim_image::BundleEntry| {
        let wrong = mislabelled.iter().find(|(label, _)| Some(label) == entry.target.as_ref());
        Entry { code_target: wrong.map(|(_, code)| code.clone()), target: entry.target, size: entry.size }
    };
    Ok(entries.map(describe).collect())
}
