//! The targets of an image, without decompressing its code.

use hipshim_image::{BundleEntry, Container, Extent, Image, Target, bundle_targets, extent};
use serde::Serialize;

use super::problem::Fault;

/// The code for one AMD GPU. This is also its JSON format.
#[derive(Serialize)]
pub struct DeviceCode {
    /// `None` if it is newer than this release.
    pub target: Option<Target>,
    /// The target in the code itself, if the bundle labels it wrongly. A compressed bundle's labels are not
    /// checked.
    pub code_target: Option<Target>,
    /// Decompressed.
    pub size: u64,
}

/// What JSON calls the container.
pub fn container_name(container: Container) -> &'static str {
    match container {
        Container::Elf => "elf",
        Container::Bundle => "bundle",
        Container::Compressed { .. } => "compressed-bundle",
    }
}

/// Bytes may follow the image.
pub fn of_image(image: &[u8]) -> Result<Vec<DeviceCode>, Fault> {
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
    let describe = |entry: BundleEntry| {
        let wrong = mislabelled.iter().find(|(label, _)| Some(label) == entry.target.as_ref());
        DeviceCode {
            code_target: wrong.map(|(_, code)| code.clone()),
            target: entry.target,
            size: entry.size,
        }
    };
    Ok(entries.map(describe).collect())
}
