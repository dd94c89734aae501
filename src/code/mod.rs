//! GPU code, whether it is a module's or compiled in: its bytes, key and symbols, whether it can load and why not,
//! and what the runtime should be given for one of its kernels.

#![deny(unsafe_code)]

mod cache;
mod explain;
mod image_ref;
mod library;
mod loadable;
mod policy;
mod prepare;
mod sharing;
mod slices;
mod stored;
mod used_kernels;

pub use cache::DiskCache;
pub use explain::{ERRORS_OF_A_FULL_DEVICE, devices_by_code, targets_in, wrong_arch};
pub use image_ref::{BUNDLE_HEADER_BYTES, Form, ImageRef};
pub use library::{LibrarySets, SlicedBinary};
pub use loadable::{kernels_of, reserve_image, stand_in};
pub use policy::{LOAD_GRANULE, Loading};
pub use prepare::{Needs, completed, prepare};
pub use sharing::Unshared;
pub use slices::Slices;
pub use stored::{Code, decompressed_size};
