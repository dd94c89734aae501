//! The exports: they check arguments, call in, and return.
//!
//! `api`, `report`, `rotation` and `scratch` are hipshim's own, and make up `hipshim.h`. The rest handle HIP's functions.
//! A call to one of those enters at a stub in `exports`, which jumps to the handler of the same name.
//! All are `C-unwind`, so that a C++ exception from the runtime reaches the program.

#![allow(non_snake_case, non_camel_case_types, reason = "these are C's names")]

mod api;
/// cbindgen:ignore
mod attributes;
/// cbindgen:ignore
mod capture;
/// cbindgen:ignore
mod dlfcn;
/// cbindgen:ignore
mod entry;
/// cbindgen:ignore
mod exports;
/// cbindgen:ignore
mod failed_launch;
/// cbindgen:ignore
mod forward;
/// cbindgen:ignore
mod graph;
/// cbindgen:ignore
mod load;
/// cbindgen:ignore
mod lookup;
/// cbindgen:ignore
mod pointers;
/// cbindgen:ignore
mod process;
/// cbindgen:ignore
mod register;
mod report;
/// cbindgen:ignore
mod resolve;
mod rotation;
mod scratch;
/// cbindgen:ignore
mod uses;

// HIP's own types, under the names that the header gives them.
use std::ffi::c_int as hipError_t;

use crate::hip::{Function as hipFunction_t, Handle as hipModule_t, Stream as hipStream_t};
