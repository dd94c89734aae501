//! A library that sits between a program and AMD's HIP runtime.
//!
//! It loads equal code once, frees it with its last handle, turns the runtime's crashes into errors, and says
//! why a module call failed. A correct program cannot tell that it is there.
//!
//! Calls go one way: `ffi`, then `tuning`, then `modules` and `compiled_in`, then `code`, `runtime`, `diag` and `os`.
//! `docs/architecture.md` follows a load and a launch through them.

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

mod code;
mod compiled_in;
mod config;
mod diag;
#[cfg(not(all(test, feature = "loom")))]
mod ffi;
mod hip;
mod modules;
mod os;
mod runtime;
mod tuning;
