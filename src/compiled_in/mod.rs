//! Compiled-in kernels and variables: what constructors register, and what happens at each one's first use.
//! `docs/compiled-in.md` describes the behaviour.

#![deny(unsafe_code)]

mod binary;
mod devices;
mod fat_binary;
mod first_use;
mod index;
mod placeholders;
mod registration;
mod slices;
mod symbols;

pub use fat_binary::FatBinary;
pub use first_use::{SymbolNeed, Use, guard};
pub use index::{
    Owner, add_forwarded, add_symbol, hold_for_fork, is_ready, name_at, needs_guard, owner_of,
    resume_after_fork,
};
pub use registration::{register, register_now, start, stop_holding_back, unregister, wants_report};
pub use symbols::Symbol;
