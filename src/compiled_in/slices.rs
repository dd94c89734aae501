//! `HIPSHIM_LAZY=kernels`: filling a kernel's own placeholder from its library's working set, or from a slice.

use std::sync::Arc;

use hipshim_image::Buffer;
use hipshim_report::record::{self, Record};

use super::binary::Binary;
use super::devices::Devices;
use super::fat_binary::Format;
use super::index;
use super::placeholders::Part;
use super::symbols::Symbol;
use crate::code::{LibrarySets, SlicedBinary, Slices};
use crate::diag;
use crate::os::LeasedBytes;
use crate::runtime::Hip;

/// False if the whole binary is to supply the kernel.
pub(super) fn fill(
    hip: &Hip,
    slices: &Slices,
    devices: &'static Devices,
    binary: &Binary,
    kernel: &Symbol,
) -> bool {
    let Some(code) = binary.sliced.get_or_init(|| sliced(hip, devices, binary)) else { return false };
    let (name, path) = (binary.fat.read_name(&kernel.name), binary.library());
    let (name, library) = (name.to_bytes(), path.and_then(|path| index::library_of(binary, path)));
    let sets = library
        .as_deref()
        .zip(path)
        .map(|(it, path)| it.sets.get_or_init(|| LibrarySets::of(path, &devices.kinds, slices)));

    let started = diag::clock();
    let fill_from = |part: &Part, kind| {
        let (parsed, is_first) = part.register(hip.functions())?;
        let is_filled = index::fill(binary, kernel.address, parsed, true);
        if is_first && (is_filled || kind != record::Part::Slice) {
            diag::record_timed(started, || Record::BinaryPart {
                binary: binary.id,
                part: kind,
                bytes: part.bytes(),
            });
        }
        Some(is_filled)
    };
    let fill_from_slice = |bundle: Option<Buffer>| {
        let slice = Part::new(bundle?);
        let is_filled = fill_from(&slice, record::Part::Slice);
        index::keep_slice(binary, slice, is_filled == Some(true));
        is_filled
    };
    let filled = match library.as_deref().zip(sets).filter(|(_, sets)| code.is_in(sets, name)) {
        Some((library, sets)) => {
            let from_set = || {
                let make = || sets.bundle().map(|(bundle, kernels)| (Part::new(bundle), kernels));
                let (part, kernels) = library.working_set.get_or_init(make).as_ref()?;
                fill_from(part, record::Part::WorkingSet { kernels: *kernels as u64 })
            };
            // Namesakes that came from one code object would share their attributes.
            let is_first_of_its_name = path.is_some_and(|path| index::claim_name(path, name, kernel.address));
            is_first_of_its_name
                .then(from_set)
                .flatten()
                .or_else(|| fill_from_slice(code.slice_from(sets, name)))
        }
        None => {
            let earlier_slices =
                if binary.fat.is_placeholder_filled() { usize::MAX } else { index::slice_count(binary) };
            fill_from_slice(code.slice(sets, name, earlier_slices))
        }
    };
    filled.is_some()
}

fn sliced(hip: &Hip, devices: &'static Devices, binary: &Binary) -> Option<SlicedBinary> {
    let image = match (binary.fat.format(), &devices.kinds[..]) {
        (Format::Image, _) => binary.fat.unchanging_image()?,
        (Format::Kpack, [only]) => {
            Arc::new(LeasedBytes::owning(binary.fat.read_kpack(hip, binary.library()?, only)?))
        }
        _ => return None,
    };
    SlicedBinary::new(image, &devices.kinds)
}
