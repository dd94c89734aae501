//! What the operations work on.

use hipshim_settings::Lazy;

use super::cache::DiskCache;
use super::slices::Slices;
use crate::captures::Captures;
use crate::diag::{self, Message, Name};
use crate::hip::Function;
use crate::stats::Stats;
use crate::sync::Locked;
use crate::table::{Attribute, Conflict, Table};

/// The settings that the operations obey.
#[derive(Clone, Copy, Debug)]
pub struct Policy {
    pub share: bool,
    pub keep_bytes: u64,
    pub lazy: Lazy,
    pub fallback: bool,
    /// False if the program may begin a stream capture behind the shim's back.
    pub sees_all_captures: bool,
}

/// A process's modules. `captures` may be locked inside `table`, and no other lock inside another.
pub struct Modules {
    pub(super) policy: Policy,
    pub table: Locked<Table>,
    pub(super) captures: Locked<Captures>,
    pub(super) slices: Slices,
}

/// The modules, and the runtime as the current call sees it.
pub struct Ops<'a, R> {
    pub modules: &'a Modules,
    pub runtime: &'a R,
}

impl<R> Clone for Ops<'_, R> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<R> Copy for Ops<'_, R> {}

impl Modules {
    pub fn new(policy: Policy, cache: DiskCache) -> Self {
        Self {
            policy,
            table: Locked::new(Table::new(policy.keep_bytes, policy.fallback)),
            captures: Locked::new(Captures::default()),
            slices: Slices::new(cache),
        }
    }

    pub fn stats(&self) -> Stats {
        self.table.with(|table| table.stats()).unwrap_or_default()
    }

    pub fn any_capture_is_open(&self) -> bool {
        self.captures.with(|captures| captures.any()).unwrap_or(true)
    }

    /// Notes a change that the runtime has accepted.
    pub fn note_attribute(&self, function: Function, attribute: Attribute, new: i32) {
        if let Ok(Some(Conflict { kernel, old, handles })) =
            self.table.with(|table| table.set_attribute(function, attribute, new))
        {
            let kernel = Name(kernel.unwrap_or_else(|| b"an enumerated kernel".into()));
            diag::say(&Message::AttributeConflict {
                kernel,
                attribute: attribute.to_string(),
                old,
                new,
                handles,
            });
        }
    }

    #[cfg(not(all(test, feature = "loom")))]
    pub fn hold_for_fork(&self) {
        self.table.hold_for_fork();
        self.captures.hold_for_fork();
        self.slices.decompressed.hold_for_fork();
    }

    #[cfg(not(all(test, feature = "loom")))]
    pub fn resume_after_fork(&self, is_child: bool) {
        self.slices.decompressed.resume_after_fork(|_| {});
        self.captures.resume_after_fork(|captures| {
            if is_child {
                *captures = Captures::default();
            }
        });
        self.table.resume_after_fork(|table| {
            if is_child {
                table.reset_after_fork();
            }
        });
    }
}
