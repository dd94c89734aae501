//! Past these limits an image is not examined. Vendor files reach 100 MB and compress 25 to 1.

/// The size of an image as it is stored.
pub const IMAGE_BYTES: u64 = 2 << 30;
/// The entries of one bundle.
pub const BUNDLE_ENTRIES: u64 = 4096;
/// The size of a compressed bundle once decompressed.
pub const DECOMPRESSED_BYTES: u64 = 4 << 30;
/// The greatest compression ratio of a bundle that decompresses to over [`ANY_RATIO_BYTES`].
pub const COMPRESSION_RATIO: u64 = 1000;
pub const ANY_RATIO_BYTES: u64 = 256 << 20;
/// The bytes that a table's records refer to may add up to this many times the file's size, so work stays linear.
pub(crate) const OVERLAP: u64 = 16;
