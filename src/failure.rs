//! Why a load failed.

use std::io;

use hipshim_image::{Damage, Opaque, Target};

use crate::hip::{Device, Error, Version};

pub enum LoadCause {
    /// Its headers claim `needs` bytes. In memory there is no `has`, and the claim itself may be noise.
    Truncated {
        needs: u64,
        has: Option<u64>,
    },
    Damaged {
        damage: Damage,
        is_size_known: bool,
    },
    /// Bytes that this runtime would take for ELF, and follow into a crash.
    Misleading {
        is_compressed: bool,
        runtime: Version,
    },
    /// A compressed bundle whose header would crash the runtime, as the clause says.
    BadCompressedHeader(&'static str),
    WrongArch {
        targets: Vec<String>,
        device: Device,
        target: Target,
        refused: bool,
    },
    /// The bundle entry for the device holds code for another GPU.
    Mislabelled {
        label: Target,
        code: Target,
    },
    TooNew {
        version: u8,
        newest: u8,
        runtime: Version,
    },
    /// `loaders` counts the live modules by library.
    DeviceFull {
        code: Error,
        device: Device,
        modules: u64,
        bytes: u64,
        loaders: Vec<(String, u64)>,
    },
    File {
        code: Error,
        error: io::Error,
    },
    Opaque {
        code: Error,
        why: Opaque,
    },
    Other {
        code: Error,
        detail: Option<String>,
    },
}

/// What runtimes answer when the device has no room for valid code.
pub const ERRORS_OF_A_FULL_DEVICE: [Error; 3] =
    [Error::NO_BINARY_FOR_GPU, Error::SHARED_OBJECT_INIT_FAILED, Error::OUT_OF_MEMORY];
