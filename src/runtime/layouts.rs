//! What hipshim knows of HIP's structs and enums. The test `exports.layouts` compares each with HIP's headers.
//!
//! `_AT` is a field's offset, `_BYTES` a struct's size, and `_ROOM` enough for that struct in any release.

pub const PROPERTIES_ROOM: usize = 4096;
/// `hipDeviceProp_t::gcnArchName`, from HIP 6.0 and before it.
pub const PROPERTIES_ARCH_NAME_AT: usize = 1160;
pub const OLD_PROPERTIES_ARCH_NAME_AT: usize = 396;
/// The device's limits, from HIP 6.0.
pub const PROPERTIES_SHARED_BYTES_AT: usize = 296;
pub const PROPERTIES_BLOCK_THREADS_AT: usize = 320;
pub const PROPERTIES_HOST_ATOMICS_AT: usize = 664;

pub const FUNCTION_ATTRIBUTES_ROOM: usize = 256;
/// `hipFuncAttribute`s. The `hipFunction_attribute`s of the same meaning have the same numbers.
pub const SHARED_MEMORY_LIMIT: i32 = 8;
pub const SHARED_MEMORY_CARVEOUT: i32 = 9;
/// A `hipFunction_attribute`.
pub const BLOCK_THREADS_LIMIT: i32 = 0;

/// `hipLaunchConfig_t` starts with its grid.
pub const LAUNCH_CONFIG_BLOCK_AT: usize = 12;
pub const LAUNCH_CONFIG_SHARED_BYTES_AT: usize = 24;
pub const LAUNCH_CONFIG_STREAM_AT: usize = 32;
/// `hipLaunchParams`, which starts with the kernel's address.
pub const LAUNCH_PARAMS_BYTES: usize = 56;
pub const LAUNCH_PARAMS_STREAM_AT: usize = 48;

pub const KERNEL_NODE_BYTES: usize = 64;
pub const KERNEL_NODE_FUNCTION_AT: usize = 24;
/// `hipGraphNodeParams` starts with its node's type, and has that type's own struct here.
pub const NODE_PARAMS_UNION_AT: usize = 16;

/// `hipGraphNodeType`s. The others up to the last hold no kernel.
pub const KERNEL_NODE: i32 = 0;
pub const CHILD_GRAPH_NODE: i32 = 4;
pub const LAST_KNOWN_NODE: i32 = 14;
