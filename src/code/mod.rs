//! GPU code, whether it is a module's or compiled in: its bytes, key and symbols, whether it can load and why not,
//! and what the runtime should be given for one of its kernels.

#![deny(unsafe_code)]

mod cache;
mod explain;
mod image_ref;
mod loadable;
mod prepare;
mod sharing;
mod slices;
mod stored;

pub use cache::DiskCache;
pub use explain::{ERRORS_OF_A_FULL_DEVICE, devices_by_code, targets_in, wrong_arch};
pub use image_ref::{Form, ImageRef};
pub use loadable::stand_in;
pub use prepare::{Needs, completed, prepare};
pub use sharing::Unshared;
pub use slices::Slices;
pub use stored::{Code, Loading};
