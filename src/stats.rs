//! The table's counters, as `hipshim_get_stats` and the report give them.

/// See `hipshim_stats` in the header for each field's meaning.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Stats {
    pub loads: u64,
    pub real_loads: u64,
    pub shared_loads: u64,
    pub failed_loads: u64,
    pub unloads: u64,
    pub real_unloads: u64,
    pub live_handles: u64,
    pub live_modules: u64,
    pub live_bytes: u64,
    pub bytes_saved: u64,
    pub kept_modules: u64,
    pub kept_bytes: u64,
    pub evictions: u64,
    pub pinned_modules: u64,
    pub deferred_modules: u64,
    pub fallbacks: u64,
    pub sticky_errors: u64,
}
