//! When and how a module's code goes to the device. This alone decides it, first by the header and then by the analysis.

use std::env;

use hipshim_image::{Analysis, Slicer, names_tensile};
use hipshim_settings::Lazy;

use super::image_ref::{Form, ImageRef};
use crate::os;
use crate::runtime::{DeviceCaps, bypass};

/// On a GPU a real load costs about this much of the memory that `hipMemGetInfo` reports, whatever its size.
pub const LOAD_GRANULE: u64 = 2 << 20;
/// Below this, a whole module loads about as quickly as a few slices. `auto` goes so low only for Tensile: rocBLAS always
/// loads hundreds of its helper kernels, which it seldom uses, and no JIT is mistaken for it.
const SLICE_FROM_BYTES: u64 = 256 << 10;
const SLICE_FROM_KERNELS: usize = 16;
/// An uncompressed image names its first kernel within so many bytes.
const HEAD_BYTES: usize = 16 << 10;
const LEAST_SLICES: u64 = 4;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Loading {
    /// During the load call.
    #[default]
    Eager,
    /// Whole, at the first lookup.
    Lazy,
    /// At lookups, by a working set and slices, and whole once those will not do.
    Sliced(Budget),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Budget {
    /// So many kernels outside the working set get a slice. Together they cost about what the whole would.
    pub most_slices: usize,
    pub most_set_bytes: u64,
    /// What it adds to its device's reserve until it is loaded whole.
    pub reserve_bytes: u64,
}

/// What `HIPSHIM_LAZY` comes to for this image, by its header.
pub(super) fn by_header(image: &ImageRef, caps: &DeviceCaps, setting: Lazy) -> Lazy {
    let is_sliceable_from =
        |bytes| image.decompressed_size() >= bytes && caps.target.as_ref().is_some_and(Slicer::knows);
    let suits_auto = || {
        is_sliceable_from(LOAD_GRANULE)
            || is_sliceable_from(SLICE_FROM_BYTES) && names_tensile(&image.head(HEAD_BYTES))
    };
    match setting {
        _ if !matches!(*image.form(), Form::Known(container) if caps.can_load_lazily(container)) => Lazy::Off,
        Lazy::Auto if !(suits_auto() && are_late_loads_safe(caps)) => Lazy::Off,
        Lazy::Kernels if !is_sliceable_from(SLICE_FROM_BYTES) => Lazy::On,
        setting => setting,
    }
}

/// `mode` is from [`by_header`].
pub(super) fn by_analysis(analysis: &Analysis, caps: &DeviceCaps, mode: Lazy) -> Loading {
    let (least_bytes, otherwise) = match mode {
        _ if !is_sure_to_load(analysis, caps) => return Loading::Eager,
        Lazy::Off => return Loading::Eager,
        Lazy::On => return Loading::Lazy,
        Lazy::Auto if analysis.has_debug_information => return Loading::Eager,
        Lazy::Auto if analysis.symbols.iter().any(|(name, _)| names_tensile(name)) => {
            (SLICE_FROM_BYTES, Loading::Eager)
        }
        Lazy::Auto => (LOAD_GRANULE, Loading::Eager),
        Lazy::Kernels => (SLICE_FROM_BYTES, Loading::Lazy),
    };
    let has_many_kernels = analysis.symbols.kernel_count() >= SLICE_FROM_KERNELS;
    analysis.size.filter(|size| has_many_kernels && u64::from(size.in_file) >= least_bytes).map_or(
        otherwise,
        |size| {
            Loading::Sliced(Budget {
                most_slices: (u64::from(size.in_file) / LOAD_GRANULE).max(LEAST_SLICES) as usize,
                most_set_bytes: u64::from(size.on_device) / 3,
                reserve_bytes: if mode == Lazy::Auto { size.on_device.into() } else { 0 },
            })
        },
    )
}

/// Whether nothing but a full device could make its load fail.
pub(super) fn is_sure_to_load(analysis: &Analysis, caps: &DeviceCaps) -> bool {
    analysis.lazy_version.is_some_and(|version| version <= caps.newest_code_object_version())
}

fn are_late_loads_safe(caps: &DeviceCaps) -> bool {
    // Without SDMA, a load's copy can wait behind a kernel that spins.
    let is_sdma_off = |name| env::var_os(name).is_some_and(|value| value == "0");
    caps.allows_auto_slicing
        && crate::config::settings().dlsym
        && !bypass::may_modules_be_bypassed()
        && crate::runtime::loads_code_at_first_use()
        && !["HSA_ENABLE_SDMA", "HSA_ENABLE_PEER_SDMA"].into_iter().any(is_sdma_off)
        && !os::is_under_debugger()
}
