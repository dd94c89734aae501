//! HIP's handles and error codes, as plain values that safe code can compare and store.

use std::ffi::c_int;
use std::fmt;
use std::num::NonZeroI32;

/// A `hipModule_t`: the runtime's own, or an alias made by the table.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub struct Handle(pub usize);

impl Handle {
    pub const NULL: Handle = Handle(0);
}

/// A `hipFunction_t`. It is always the runtime's own.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub struct Function(pub usize);

/// A `hipStream_t`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub struct Stream(pub usize);

impl Stream {
    pub const NULL: Stream = Stream(0);
    pub const LEGACY: Stream = Stream(1);
    pub const PER_THREAD: Stream = Stream(2);

    /// NULL for any of the default streams, which all belong to the current device.
    pub fn default_as_null(self) -> Stream {
        if [Self::LEGACY, Self::PER_THREAD].contains(&self) { Self::NULL } else { self }
    }
}

/// A `hipGraph_t` or a `hipGraphExec_t`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub struct Graph(pub usize);

/// What a program can look up in GPU code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SymbolKind {
    Kernel,
    Variable,
}

impl fmt::Display for SymbolKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if *self == Self::Kernel { "kernel" } else { "variable" })
    }
}

/// What a launch asks of its device.
#[derive(Clone, Copy)]
pub struct Shape {
    /// In blocks.
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub shared_bytes: u64,
}

/// A device's ordinal.
pub type Device = c_int;

/// A `hipError_t` other than success.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Error(NonZeroI32);

pub type Status = Result<(), Error>;

macro_rules! codes {
    ($($constant:ident = $number:literal $name:literal,)*) => {
        impl Error {
            $(pub const $constant: Error = Error(NonZeroI32::new($number).unwrap());)*

            pub fn name(self) -> Option<&'static str> {
                match self {
                    $(Error::$constant => Some($name),)*
                    _ => None,
                }
            }
        }
    };
}

codes! {
    INVALID_VALUE = 1 "hipErrorInvalidValue",
    OUT_OF_MEMORY = 2 "hipErrorOutOfMemory",
    NOT_INITIALIZED = 3 "hipErrorNotInitialized",
    INVALID_CONFIGURATION = 9 "hipErrorInvalidConfiguration",
    INVALID_DEVICE_FUNCTION = 98 "hipErrorInvalidDeviceFunction",
    NO_DEVICE = 100 "hipErrorNoDevice",
    INVALID_DEVICE = 101 "hipErrorInvalidDevice",
    INVALID_IMAGE = 200 "hipErrorInvalidImage",
    NO_BINARY_FOR_GPU = 209 "hipErrorNoBinaryForGpu",
    INVALID_KERNEL_FILE = 218 "hipErrorInvalidKernelFile",
    FILE_NOT_FOUND = 301 "hipErrorFileNotFound",
    SHARED_OBJECT_INIT_FAILED = 303 "hipErrorSharedObjectInitFailed",
    INVALID_HANDLE = 400 "hipErrorInvalidHandle",
    ILLEGAL_STATE = 401 "hipErrorIllegalState",
    NOT_FOUND = 500 "hipErrorNotFound",
    NOT_READY = 600 "hipErrorNotReady",
    ILLEGAL_ADDRESS = 700 "hipErrorIllegalAddress",
    LAUNCH_OUT_OF_RESOURCES = 701 "hipErrorLaunchOutOfResources",
    PEER_ACCESS_ALREADY_ENABLED = 704 "hipErrorPeerAccessAlreadyEnabled",
    CONTEXT_IS_DESTROYED = 709 "hipErrorContextIsDestroyed",
    LAUNCH_FAILURE = 719 "hipErrorLaunchFailure",
    NOT_SUPPORTED = 801 "hipErrorNotSupported",
    CAPTURE_UNSUPPORTED = 900 "hipErrorStreamCaptureUnsupported",
    CAPTURE_INVALIDATED = 901 "hipErrorStreamCaptureInvalidated",
    CAPTURE_UNMATCHED = 903 "hipErrorStreamCaptureUnmatched",
    CAPTURE_WRONG_THREAD = 908 "hipErrorStreamCaptureWrongThread",
    UNKNOWN = 999 "hipErrorUnknown",
}

impl Error {
    pub fn number(self) -> c_int {
        self.0.get()
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({})", self.name().unwrap_or("HIP error"), self.0)
    }
}

/// Reads what a HIP function returned.
pub fn status(returned: c_int) -> Status {
    NonZeroI32::new(returned).map_or(Ok(()), |number| Err(Error(number)))
}

/// What an export returns.
pub fn returned(status: Status) -> c_int {
    status.err().map_or(0, Error::number)
}

/// A release of HIP.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Version(pub u32, pub u32);

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.0, self.1)
    }
}
