//! Compiled-in kernels and variables: what constructors register, and what happens at each one's first use.
//! `docs/compiled-in.md` describes the behaviour.

#![forbid(unsafe_code)]

mod binary;
mod device_code;
mod devices;
mod explain;
mod first_use;
mod index;
mod registration;
mod symbols;

pub use first_use::{Need, Use, guard};
pub use index::{
    Owner, add_symbol, hold_for_fork, is_ready, needs_guard, owner_of, remove, resume_after_fork,
};
pub use registration::{forwarded_to, register, register_now, start, stop_holding_back, wants_report};
pub use symbols::{Kind, Symbol};
