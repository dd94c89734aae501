//! The one load path, for every entry point.

use std::io;
use std::sync::Arc;
use std::time::Instant;

use hipshim_image::mistaken_file;
use hipshim_report::record::{Outcome, Record};
use hipshim_settings::Lazy;

use super::context::{Context, Modules};
use super::full_device::full_device;
use super::real::{self, Loaded, Purpose};
use super::reserve;
use super::table::{ModuleKey, Slot, View};
use crate::code::{self, Code, Form, ImageRef, LOAD_GRANULE, Loading, Needs, Unshared};
use crate::diag::{self, Cause, Message, Origin, record_error};
use crate::hip::{Device, Error, Handle};
use crate::os::{self, exit};
use crate::runtime::Runtime;

/// A hit up to this size is confirmed byte for byte. Above it the key of 128 bits decides, which saves a second pass.
const CONFIRM_UP_TO_BYTES: usize = 64 << 10;

#[derive(Clone, Copy)]
pub struct LoadCall<'a> {
    pub image: &'a ImageRef<'a>,
    pub origin: &'a Origin,
    /// The caller wants a copy of its own.
    pub private: bool,
    pub started: Option<Instant>,
}

/// What the table has under an image's key.
enum Existing {
    Module(View, Outcome),
    /// The same image, which cannot be shared.
    Code(Arc<Code>, Unshared),
    /// Other bytes have the same key.
    Collision,
    /// The reason is given if the existing module can no longer be shared.
    Nothing(Option<Unshared>),
}

pub fn load<R: Runtime>(context: Context<R>, call: LoadCall) -> Result<Handle, Error> {
    on_current_device(context, call, |load| load.run())
}

/// Checks and analyses an image, so that [`load_copy`] can load it any number of times on that device.
pub fn prepare<R: Runtime>(
    context: Context<R>,
    image: &ImageRef,
    origin: &Origin,
) -> Result<(Arc<Code>, Device), Error> {
    let (call, needs) =
        (LoadCall { image, origin, private: true, started: None }, Needs { lazy: Lazy::Off, analysis: true });
    on_current_device(context, call, |load| Ok((load.new_code(needs)?, load.device)))
}

/// Does `work` with the image as the current device needs it, and counts a failure.
fn on_current_device<R: Runtime, T>(
    context: Context<R>,
    call: LoadCall,
    work: impl FnOnce(Load<R>) -> Result<T, Error>,
) -> Result<T, Error> {
    let attempt = || {
        // If the load makes no other real call, this one leaves the last error as a real load would.
        let device = context.runtime.current_device();
        let device =
            device.inspect_err(|&code| diag::fail(Message::CallFailed { call: "hipGetDevice", code }))?;
        let completed = code::completed(call.image, context.runtime.caps(device));
        let completed =
            completed.or_else(|| is_large_and_new(context.modules, call.image).then(|| call.image.copied()));
        let image = completed.as_ref().unwrap_or(call.image);
        work(Load { context, call: LoadCall { image, ..call }, device })
    };
    os::with_ample_stack(attempt)
        .inspect_err(|&error| count_failure(context.modules, call.origin, error, call.started))
}

/// Such an image is sure to be copied, so hashing the program's bytes first would be wasted.
fn is_large_and_new(modules: &Modules, image: &ImageRef) -> bool {
    image.decompressed_size() >= LOAD_GRANULE
        && modules.table.with(|table| table.has_length(image.len() as u64)) == Ok(false)
}

/// A private copy, on the device at once.
pub fn load_copy<R: Runtime>(
    context: Context<R>,
    image: &ImageRef,
    origin: &Origin,
    (code, device): (&Arc<Code>, Device),
) -> Result<Handle, Error> {
    let call = LoadCall { image, origin, private: true, started: diag::clock() };
    let loaded = Load { context, call, device }.add_module(code, Some(Unshared::Private), None);
    let loaded = loaded.and_then(|handle| handle.ok_or(Error::UNKNOWN));
    loaded.inspect_err(|&error| count_failure(context.modules, origin, error, call.started))
}

/// For a load whose file could not be read.
pub fn note_unreadable_file(modules: &Modules, origin: &Origin, code: Error, error: io::Error) {
    count_failure(modules, origin, code, None);
    let cause = Cause::Other { code, detail: Some(error.to_string()) };
    diag::fail(Message::LoadFailed { origin: origin.clone(), cause });
}

pub fn count_failure(modules: &Modules, origin: &Origin, code: Error, started: Option<Instant>) {
    let _ = modules.table.with(|table| table.count_failed_load());
    diag::record_timed(started, || Record::LoadFailed { call: origin.call(), error: record_error(code) });
}

struct Load<'a, R> {
    context: Context<'a, R>,
    call: LoadCall<'a>,
    device: Device,
}

impl<R: Runtime> Load<'_, R> {
    fn run(&self) -> Result<Handle, Error> {
        let settings = &self.context.modules.settings;
        let needs = Needs { lazy: settings.lazy, analysis: settings.fallback || settings.keep > 0 };
        let by_choice = if self.call.private {
            Some(Unshared::Private)
        } else {
            (settings.share == Some(false)).then_some(Unshared::Off)
        };
        loop {
            let existing = if by_choice.is_none() { self.find_existing()? } else { Existing::Nothing(None) };
            let added = match existing {
                Existing::Module(view, outcome) => return self.finish(&view, outcome, None),
                Existing::Code(code, why) => self.add_module(&code, Some(why), None),
                Existing::Collision => self.add_module(&self.new_code(needs)?, Some(Unshared::Raced), None),
                Existing::Nothing(displaced) => {
                    let code = self.new_code(needs)?;
                    // The copy was hashed anew, and the caller's bytes may have changed in between.
                    let has_changed = || code.key().is_some_and(|now| Some(now) != self.call.image.key());
                    let unshared = by_choice.or_else(|| has_changed().then_some(Unshared::Raced));
                    self.add_module(&code, unshared, displaced)
                }
            };
            if let Some(handle) = added? {
                return Ok(handle);
            }
        }
    }

    fn find_existing(&self) -> Result<Existing, Error> {
        let (table, image) = (&self.context.modules.table, self.call.image);
        let Some(key) = image.key() else { return Ok(Existing::Nothing(None)) };
        loop {
            let (id, code) = match table.with(|table| table.slot(ModuleKey::new(self.device, key)))? {
                Slot::Shareable(id, code) => (id, code),
                Slot::Vacant(displaced) => return Ok(Existing::Nothing(displaced)),
            };
            if code.copy().is_some_and(|copy| copy.len() <= CONFIRM_UP_TO_BYTES && !image.equals(copy)) {
                return Ok(Existing::Collision);
            }
            if let Err(why) = code.sharing() {
                return Ok(Existing::Code(code, why));
            }
            if let Some((view, outcome)) =
                table.with(|table| table.begin_shared_load(id, self.call.origin))?
            {
                return Ok(Existing::Module(view, outcome));
            }
        }
    }

    fn new_code(&self, needs: Needs) -> Result<Arc<Code>, Error> {
        let (Context { modules, runtime }, LoadCall { image, origin, .. }) = (self.context, self.call);
        let caps = runtime.caps(self.device);
        let is_jit = needs.lazy == Lazy::Auto
            && modules.table.with(|table| table.uses_whole_modules(origin.caller))?;
        let needs = Needs { lazy: if is_jit { Lazy::Off } else { needs.lazy }, ..needs };
        code::prepare(image, origin, (self.device, caps), needs, &modules.slices).map_err(|cause| {
            diag::fail(Message::LoadFailed { origin: origin.clone(), cause });
            runtime.load(&code::stand_in(image, caps)).err().unwrap_or(Error::INVALID_IMAGE)
        })
    }

    /// `None` if another thread has added the same code first. `displaced` is why an earlier module of this code
    /// takes no new handles.
    fn add_module(
        &self,
        code: &Arc<Code>,
        unshared: Option<Unshared>,
        displaced: Option<Unshared>,
    ) -> Result<Option<Handle>, Error> {
        let outcome = if code.loading() == Loading::Eager { Outcome::Loaded } else { Outcome::Lazy };
        if code.is_unpacked_here() {
            self.context.runtime.start_unbundler();
        }
        let table = &self.context.modules.table;
        let view =
            table.with(|table| table.begin_new_load((code, self.device), self.call.origin, unshared))?;
        view.map(|view| self.finish(&view, outcome, unshared.or(displaced))).transpose()
    }

    /// Gives the program its handle, once the code is on the device or is left for a lookup to load.
    fn finish(&self, view: &View, outcome: Outcome, unshared: Option<Unshared>) -> Result<Handle, Error> {
        let (table, code) = (&self.context.modules.table, &view.code);
        let begun = scopeguard::guard((), |()| _ = table.with(|table| table.abandon_load(view.id)));
        let is_lazy = match outcome {
            Outcome::Lazy if code.reserve_bytes() > 0 => reserve::grow(self.context, self.device),
            _ => code.loading() != Loading::Eager,
        };
        if is_lazy {
            exit::expect_late_loads();
        }
        let (real, outcome) = match is_lazy || view.is_whole_loaded {
            false => match self.load_now(view)? {
                Loaded::ByThisCall(real) => (Some(real), Outcome::Loaded),
                _ => (None, Outcome::Shared),
            },
            true => (None, outcome),
        };
        scopeguard::ScopeGuard::into_inner(begun);
        let handle = table.with(|table| table.finish_load(view, real, outcome))?.ok_or(Error::UNKNOWN)?;
        diag::record_timed(self.call.started, || {
            let is_new = matches!(outcome, Outcome::Loaded | Outcome::Lazy);
            let is_sliced = outcome == Outcome::Lazy && matches!(code.loading(), Loading::Sliced(_));
            let sliced_kernels = is_sliced.then(|| Some(code.symbols()?.kernel_count() as u64)).flatten();
            let unshared =
                unshared.or_else(|| is_new.then(|| code.why_unshareable())?).map(|why| why.reason().into());
            Record::Loaded {
                module: view.info(),
                call: self.call.origin.call(),
                outcome,
                unshared,
                sliced_kernels,
            }
        });
        Ok(handle)
    }

    fn load_now(&self, view: &View) -> Result<Loaded, Error> {
        let (Context { modules, runtime }, LoadCall { image, origin, .. }) = (self.context, self.call);
        real::load_part(self.context, view, Purpose::LoadCall(image)).inspect_err(|&code| {
            let fault = match image.form() {
                Form::Opaque { why, head, .. } => Some(Cause::Unreadable {
                    code,
                    why: mistaken_file(head).map_or_else(|| why.to_string(), Into::into),
                }),
                _ => view.code.fault((self.device, runtime.caps(self.device)), code),
            };
            let cause = fault.or_else(|| full_device(&modules.table, self.device, code));
            let cause = cause.unwrap_or(Cause::Other { code, detail: None });
            diag::fail(Message::LoadFailed { origin: origin.clone(), cause });
        })
    }
}
