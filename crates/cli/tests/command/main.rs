//! The subcommands that need no HIP runtime, run as a user runs them.

mod build;
mod cache;
mod check;
mod containers;
mod inspect;
mod support;
mod verdicts;
