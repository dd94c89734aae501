//! Keeping a panic from reaching the program.

use std::panic::{self, AssertUnwindSafe};

use crate::hip::Error;

/// Runs work that makes no call into HIP, and turns a panic in it into an error.
///
/// Calls into HIP stay outside, because catching a C++ exception here would abort.
#[inline]
pub fn catch_panic<T>(work: impl FnOnce() -> T) -> Result<T, Error> {
    panic::catch_unwind(AssertUnwindSafe(work)).map_err(|_| Error::UNKNOWN)
}
