//! A library that sits between a program and AMD's HIP runtime.
//!
//! It loads equal code once, frees it with its last handle, turns the runtime's crashes into errors, and says
//! why a module call failed. A correct program cannot tell that it is there.
//!
//! Calls go one way: `ffi`, then `ops`, `registry`, `rotation` and `scratch`, then `table`, `code` and `runtime`.
//! `docs/architecture.md` has the reasons.

// This runs inside other people's processes, which must not hear from it or die of it.
#![cfg_attr(
    not(test),
    deny(
        clippy::print_stdout,
        clippy::print_stderr,
        clippy::panic,
        clippy::unwrap_used,
        clippy::expect_used,
        clippy::indexing_slicing
    )
)]
#![cfg_attr(all(test, feature = "loom"), allow(unused, reason = "only the table is modelled"))]

#[cfg(not(all(
    target_os = "linux",
    target_env = "gnu",
    any(target_arch = "x86_64", target_arch = "aarch64")
)))]
compile_error!("hipshim needs Linux with glibc, on x86-64 or aarch64");

mod captures;
mod code;
mod config;
mod diag;
mod explain;
mod failure;
#[cfg(not(all(test, feature = "loom")))]
mod ffi;
mod hip;
mod last_error;
mod module;
mod ops;
mod os;
/// cbindgen:ignore
#[cfg(not(all(test, feature = "loom")))]
mod process;
mod registry;
mod rotation;
mod runtime;
mod scratch;
mod stats;
mod sync;
mod table;
mod temp_dir;
