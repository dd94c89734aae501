//! The table's counters. This is `hipshim_stats` in the header.

/// Counts for this process. Bytes are those of images, decompressed, or of their slices.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(C)]
pub struct Stats {
    /// Set this to `sizeof` the struct before the call.
    pub struct_size: usize,
    /// Load calls that succeeded.
    pub loads: u64,
    /// Loads that the runtime made.
    pub real_loads: u64,
    /// Load calls served by a module that was there already.
    pub shared_loads: u64,
    pub failed_loads: u64,
    /// Unload calls that succeeded.
    pub unloads: u64,
    /// Unloads that the runtime made, evictions included.
    pub real_unloads: u64,
    pub live_handles: u64,
    /// Modules on a device now, kept and pinned ones included.
    pub live_modules: u64,
    pub live_bytes: u64,
    /// The sum over all shared loads.
    pub bytes_saved: u64,
    /// Modules that only `HIPSHIM_KEEP` holds now.
    pub kept_modules: u64,
    pub kept_bytes: u64,
    pub evictions: u64,
    pub pinned_modules: u64,
    /// Modules that `HIPSHIM_LAZY` has not put on a device yet.
    pub deferred_modules: u64,
    /// Lookups that `HIPSHIM_FALLBACK` answered.
    pub fallbacks: u64,
    /// Different error codes that kernel lookups found unread.
    pub sticky_errors: u64,
}
