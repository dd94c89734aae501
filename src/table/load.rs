//! The one load path, for every entry point.

use std::io;
use std::sync::Arc;
use std::time::Instant;

use super::Table;
use super::content::{Content, Depth};
use super::explain::may_lack_room;
use super::module::{Module, ModuleId};
use super::upload::{ImageRef, Intake};
use crate::diag::{self, Event, LoadCause, Message};
use crate::hip::{Error, Handle};
use crate::module::{LoadOutcome, Origin, Unshared};
use crate::runtime::Runtime;

/// Loading these in place of a dangerous image gives the runtime's own code and last error for a bad one.
static NO_CODE_OBJECT: [u8; 4096] = [b'x'; 4096];

/// One load call.
pub(super) struct Load<'a, R> {
    pub table: &'a Table,
    runtime: &'a R,
    pub upload: &'a ImageRef<'a>,
    pub origin: &'a Origin,
    pub intake: Intake,
    started: Option<Instant>,
}

/// A new module's place in the table.
#[derive(Clone, Copy)]
pub(super) enum Role {
    /// Later loads of equal bytes may join it.
    Leader {
        displaces: Option<Unshared>,
    },
    Alone(Unshared),
}

impl Table {
    pub fn load(&self, runtime: &impl Runtime, call: LoadCall) -> Result<Handle, Error> {
        let LoadCall { upload, origin, private, started } = call;
        let loaded = self.intake(runtime).and_then(|intake| {
            let load = Load { table: self, runtime, upload, origin, intake, started };
            if private {
                load.add(Role::Alone(Unshared::Private), None)
            } else if self.policy.share {
                load.share()
            } else {
                load.add(Role::Alone(Unshared::Off), None)
            }
        });
        loaded.inspect_err(|&code| self.count_failed_load(origin, code, started))
    }

    /// Reads an image's names, so that [`Table::load_copy`] can place it any number of times.
    pub fn prepare(
        &self,
        runtime: &impl Runtime,
        upload: &ImageRef,
        origin: &Origin,
    ) -> Result<Arc<Content>, Error> {
        let admitted = self.intake(runtime).and_then(|intake| {
            let intake = Intake { depth: Depth::Everything, is_rotated: true, ..intake };
            Load { table: self, runtime, upload, origin, intake, started: None }.admit()
        });
        admitted.inspect_err(|&code| self.count_failed_load(origin, code, None))
    }

    /// A private copy, on the device at once.
    pub fn load_copy(
        &self,
        runtime: &impl Runtime,
        upload: &ImageRef,
        origin: &Origin,
        content: &Arc<Content>,
    ) -> Result<Handle, Error> {
        let (device, machine) = (content.device, content.machine);
        let intake = Intake { device, machine, depth: Depth::Everything, may_defer: false, is_rotated: true };
        let load = Load { table: self, runtime, upload, origin, intake, started: diag::clock() };
        load.add(Role::Alone(Unshared::Private), Some(Arc::clone(content)))
            .inspect_err(|&code| self.count_failed_load(origin, code, load.started))
    }

    /// For a load that went to the runtime untouched, because its file could not be read.
    pub fn note_unreadable_file(&self, origin: &Origin, code: Error, error: io::Error) {
        self.count_failed_load(origin, code, None);
        diag::fail(Message::LoadFailed { origin: origin.clone(), cause: LoadCause::File { code, error } });
    }

    pub fn count_failed_load(&self, origin: &Origin, code: Error, started: Option<Instant>) {
        let _ = self.locked(|state| state.counts.failed_loads += 1);
        diag::record(|| Event::LoadFailed { origin, code, started });
    }

    /// A load that makes no further real call leaves the last error as this one does.
    fn intake(&self, runtime: &impl Runtime) -> Result<Intake, Error> {
        let device = runtime.current_device().inspect_err(|&code| {
            diag::fail(Message::CallFailed { call: "hipGetDevice", code });
        })?;
        let policy = &self.policy;
        let depth = match policy.keep_bytes {
            _ if policy.lazy || policy.fallback || policy.examine => Depth::Everything,
            0 => Depth::Outline,
            _ => Depth::Verdict,
        };
        Ok(Intake { device, machine: runtime.caps(device), depth, may_defer: policy.lazy, is_rotated: false })
    }

    /// The only real load. Kept modules give way if the device is full.
    pub(super) fn load_for_real(
        &self,
        runtime: &impl Runtime,
        content: &Content,
        image: &[u8],
        mut diagnose: impl FnMut(Error) -> LoadCause,
    ) -> Result<Handle, (Error, LoadCause)> {
        loop {
            let code = match runtime.load(image) {
                Ok(real) => return Ok(real),
                Err(code) => code,
            };
            let cause =
                crate::os::catch_panic(|| diagnose(code)).unwrap_or(LoadCause::Other { code, detail: None });
            if !may_lack_room(code, &cause) || !self.make_room(runtime, content) {
                return Err((code, cause));
            }
        }
    }
}

pub struct LoadCall<'a> {
    pub upload: &'a ImageRef<'a>,
    pub origin: &'a Origin,
    /// The caller wants a copy of its own.
    pub private: bool,
    pub started: Option<Instant>,
}

impl<R: Runtime> Load<'_, R> {
    fn admit(&self) -> Result<Arc<Content>, Error> {
        self.upload.admit(self.origin, self.intake).map_err(|cause| {
            diag::fail(Message::LoadFailed { origin: self.origin.clone(), cause });
            self.runtime.load(&NO_CODE_OBJECT).err().unwrap_or(Error::INVALID_IMAGE)
        })
    }

    /// Makes a new module. `known` is the record of equal bytes, if the table has one.
    pub fn add(&self, role: Role, known: Option<Arc<Content>>) -> Result<Handle, Error> {
        let content = known.map_or_else(|| self.admit(), Ok)?;
        let defers = self.intake.may_defer && content.can_defer && content.copy.is_some();
        let real_started = diag::clock();
        let real = if defers { None } else { Some(self.place(&content)?) };

        let mapping = if content.copy.is_some() { None } else { self.upload.mapping() };
        let (id, handle) = self.table.locked(|state| {
            let id = state.new_module_id();
            let mut module = Box::new(Module::new(id, Arc::clone(&content), self.origin.clone(), mapping));
            module.real = real;
            module.unshared = if let Role::Alone(why) = role { Some(why) } else { None };
            state.insert(module, matches!(role, Role::Leader { .. }));
            let handle = real.unwrap_or_else(|| state.new_alias());
            state.hold(handle, id, self.origin);
            state.counts.loads += 1;
            state.counts.real_loads += u64::from(!defers);
            (id, handle)
        })?;

        if !defers {
            diag::record(|| Event::RealLoad {
                module: content.subject(id),
                started: real_started,
                origin: self.origin,
                bytes: content.size,
                is_slice: false,
                symbol: None,
            });
        }
        let unshared = match role {
            Role::Alone(why) => Some(why),
            Role::Leader { displaces } => displaces.or_else(|| content.known_verdict()?.err()),
        };
        self.record(id, &content, if defers { LoadOutcome::Deferred } else { LoadOutcome::Loaded }, unshared);
        Ok(handle)
    }

    fn place(&self, content: &Content) -> Result<Handle, Error> {
        let image = content.copy.as_deref().unwrap_or_else(|| self.upload.image());
        let diagnose = |code| self.table.diagnose_load(self.upload, content, code);
        self.table.load_for_real(self.runtime, content, image, diagnose).map_err(|(code, cause)| {
            diag::fail(Message::LoadFailed { origin: self.origin.clone(), cause });
            code
        })
    }

    pub fn record(&self, id: ModuleId, content: &Content, outcome: LoadOutcome, unshared: Option<Unshared>) {
        let (origin, started, could_defer) = (self.origin, self.started, content.can_defer);
        diag::record(|| Event::Loaded {
            module: content.subject(id),
            origin,
            outcome,
            unshared,
            could_defer,
            sliced_kernels: None,
            started,
        });
    }
}
