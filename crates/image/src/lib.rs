//! The images that `hipModuleLoad*` takes: ELF code objects, offload bundles and compressed bundles.
//!
//! There are three steps, each slower than the one before, and a caller stops as early as it can:
//!
//! 1. [`extent`] finds where an image ends, from its headers alone.
//! 2. [`check`] refuses structure that would crash the HIP runtime.
//! 3. [`Image::open`] decompresses if it must, and gives targets, symbols, kernels and state.
//!
//! A [`Slicer`] then cuts single kernels out of an open image, and a [`WorkingSet`] joins them again.
//!
//! Any bytes may be passed to any function: none panics, and time and memory stay within [`limits`].

#![forbid(unsafe_code)]

mod analysis;
mod buffer;
mod bundle;
mod checked;
mod code_object;
mod compressed;
mod damage;
mod decompress;
mod eager;
mod elf;
mod escaped;
mod extent;
#[cfg(feature = "fixtures")]
pub mod fixtures;
mod foreign;
mod format;
mod image;
mod index;
mod kernel;
mod key;
pub mod limits;
mod listing;
mod metadata;
mod sharing;
mod slice;
mod symbols;
mod target;
pub mod trial;
mod unpack;
mod unreadable;

pub use analysis::{Analysis, ObjectSize};
pub use buffer::Buffer;
pub use code_object::CodeObject;
pub use compressed::is_compressed;
pub use damage::Damage;
pub use eager::Eager;
pub use elf::is_host_elf;
pub use escaped::Escaped;
pub use extent::{extent, extent_by_copying};
pub use foreign::mistaken_file;
pub use format::{Compression, Container, Extent, Opaque};
pub use image::{Image, check};
pub use index::{Kinds, SymbolIndex};
pub use kernel::{Kernargs, Kernel};
pub use key::ContentKey;
pub use listing::{BundleEntry, bundle_targets};
pub use metadata::{Argument, Resources};
pub use sharing::State;
pub use slice::{KernelId, Member, Slicer, Unsliceable, WorkingSet, names_tensile};
pub use symbols::{Symbol, SymbolKind, name_hash};
pub use target::{Fit, Target};
pub use unpack::{pack, trim, unpack};
pub use unreadable::{Limit, Unreadable, Unsupported};

/// A hash of this crate's sources. It is part of the key of a cached [`Analysis`] or slice, so that a fix to a
/// check or to the proof also applies to images that an earlier build has seen.
pub const RULES_VERSION: u32 = match u32::from_str_radix(env!("HIPSHIM_RULES_VERSION"), 10) {
    Ok(version) => version,
    Err(_) => panic!("build.rs gives a number"),
};
