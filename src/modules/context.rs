//! A process's modules, and the runtime that they are loaded on.

use hipshim_settings::Settings;

use super::open_captures::Captures;
use super::table::{Attribute, Conflict, Table};
use crate::code::{DiskCache, Slices};
use crate::diag::{self, Name};
use crate::hip::Function;
use crate::os::Locked;

/// A process's modules. `captures` may be locked inside `table`, and no other lock inside another.
pub struct Modules {
    pub(super) settings: Settings,
    pub table: Locked<Table>,
    pub(super) captures: Locked<Captures>,
    pub slices: Slices,
}

/// The modules, and the runtime as the current call sees it.
pub struct Context<'a, R> {
    pub modules: &'a Modules,
    pub runtime: &'a R,
}

impl<R> Clone for Context<'_, R> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<R> Copy for Context<'_, R> {}

impl Modules {
    pub fn new(settings: Settings) -> Self {
        Self {
            table: Locked::new(Table::new(settings.keep, settings.fallback)),
            captures: Locked::new(Captures::default()),
            slices: Slices::new(DiskCache::new(&settings)),
            settings,
        }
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
            diag::log_line!(
                AttributeConflict,
                "{attribute} of {kernel} changed from {old} to {new}, but {handles} handles share that kernel \
                 and all get the new value; set HIPSHIM_SHARE=off if they need their own"
            );
        }
    }

    #[cfg(not(all(test, feature = "loom")))]
    pub fn hold_for_fork(&self) {
        self.table.hold_for_fork();
        self.captures.hold_for_fork();
        self.slices.images.hold_for_fork();
    }

    #[cfg(not(all(test, feature = "loom")))]
    pub fn resume_after_fork(&self, is_child: bool) {
        self.slices.images.resume_after_fork(|images| {
            if is_child {
                images.clear();
            }
        });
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
