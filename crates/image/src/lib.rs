//! The images that `hipModuleLoad*` takes: ELF code objects, offload bundles and compressed bundles.
//!
//! There are three steps, each dearer than the one before, and a caller stops as early as it can:
//!
//! 1. [`extent`] finds where an image ends, from its headers alone.
//! 2. [`check`] refuses structure that would crash the HIP runtime.
//! 3. [`Image::open`] inflates if it must, and gives targets, symbols, kernels and state.
//!
//! Any bytes may be passed to any function: none panics, and time and memory stay within [`limits`].

#![forbid(unsafe_code)]

mod bundle;
mod code_object;
mod compressed;
mod damage;
mod eager;
mod elf;
mod escaped;
mod extent;
#[cfg(feature = "fixtures")]
pub mod fixtures;
mod image;
mod kernel;
mod key;
mod metadata;
mod sharing;
mod symbols;
mod target;

pub use code_object::CodeObject;
pub use compressed::Compression;
pub use damage::Damage;
pub use eager::Eager;
pub use elf::is_host_elf;
pub use escaped::Escaped;
pub use extent::{Container, Extent, Opaque, extent};
pub use image::{Image, Limit, Unreadable, Unsupported, check};
pub use kernel::{Argument, Kernargs, Kernel, Resources};
pub use key::ContentKey;
pub use sharing::State;
pub use symbols::{Symbol, SymbolKind};
pub use target::{Fit, Target};

/// Past these an image is not examined. Vendor files reach 100 MB and inflate 25 times.
pub mod limits {
    /// The size of an image as it is stored.
    pub const IMAGE_BYTES: u64 = 2 << 30;
    /// The entries of one bundle.
    pub const BUNDLE_ENTRIES: u64 = 4096;
    /// The size of a compressed bundle once inflated.
    pub const INFLATED_BYTES: u64 = 4 << 30;
    /// How many times its stored size a bundle may inflate to, once that is over [`ANY_RATIO_BYTES`].
    pub const INFLATION_RATIO: u64 = 1000;
    pub const ANY_RATIO_BYTES: u64 = 256 << 20;
    /// How many times over a table's records may refer to the same bytes. It keeps all work linear.
    pub(crate) const OVERLAP: u64 = 16;
}

/// The `len` bytes at `offset`, if they are all there.
fn slice(bytes: &[u8], offset: u64, len: u64) -> Option<&[u8]> {
    bytes.get(usize::try_from(offset).ok()?..)?.get(..usize::try_from(len).ok()?)
}

/// `Vec::push` for lists whose length the image decides.
fn try_push<T>(list: &mut Vec<T>, item: T) -> Result<(), damage::Flaw> {
    list.try_reserve(1).map_err(|_| damage::Flaw::TooLarge)?;
    list.push(item);
    Ok(())
}
