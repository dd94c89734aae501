//! The one load path, for every entry point.

use std::io;
use std::sync::Arc;
use std::time::Instant;

use hipshim_image::{Container, Image};
use hipshim_settings::Lazy;

use super::modules::{Modules, Ops};
use super::real::{self, Loaded, Need};
use super::slices;
use super::validate::{self, LoadOptions};
use crate::code::{Code, Form, ImageRef, SMALL_IMAGE_BYTES};
use crate::diag::{self, Event, Message};
use crate::explain;
use crate::failure::LoadCause;
use crate::hip::{Device, Error, Handle};
use crate::module::{LoadOutcome, Origin, Unshared};
use crate::runtime::{DeviceCaps, Runtime};
use crate::table::{Mode, ModuleKey, Slot, View};

#[derive(Clone, Copy)]
pub struct LoadCall<'a> {
    pub image: &'a ImageRef<'a>,
    pub origin: &'a Origin,
    /// The caller wants a copy of its own.
    pub private: bool,
    pub started: Option<Instant>,
}

/// What the table has to offer to a load.
enum Offer {
    Module(View, LoadOutcome),
    /// The same image, which cannot be shared.
    Code(Arc<Code>, Unshared),
    /// Other bytes have the same key.
    Collision,
    /// The reason is given if the existing module can no longer be shared.
    Nothing(Option<Unshared>),
}

pub fn load<R: Runtime>(ops: Ops<R>, call: LoadCall) -> Result<Handle, Error> {
    let loaded = options(ops).and_then(|options| {
        let completed = complete_foreign_entries(call.image, options.caps);
        let call = LoadCall { image: completed.as_ref().unwrap_or(call.image), ..call };
        Load { ops, call, options }.run()
    });
    loaded.inspect_err(|&error| count_failure(ops.modules, call.origin, error, call.started))
}

/// Validates and analyses an image, so that [`load_copy`] can load it any number of times on that device.
pub fn prepare<R: Runtime>(
    ops: Ops<R>,
    image: &ImageRef,
    origin: &Origin,
) -> Result<(Arc<Code>, Device), Error> {
    let call = LoadCall { image, origin, private: true, started: None };
    let prepared = options(ops).and_then(|options| {
        let options = LoadOptions { analyse: true, defer: false, slice: false, ..options };
        Ok((Load { ops, call, options }.new_code()?, options.device))
    });
    prepared.inspect_err(|&error| count_failure(ops.modules, origin, error, None))
}

/// A private copy, on the device at once.
pub fn load_copy<R: Runtime>(
    ops: Ops<R>,
    image: &ImageRef,
    origin: &Origin,
    (code, device): (&Arc<Code>, Device),
) -> Result<Handle, Error> {
    let call = LoadCall { image, origin, private: true, started: diag::clock() };
    let options =
        LoadOptions { device, caps: ops.runtime.caps(device), analyse: true, defer: false, slice: false };
    let loaded = Load { ops, call, options }.add_module(code, Some(Unshared::Private), None);
    let loaded = loaded.and_then(|handle| handle.ok_or(Error::UNKNOWN));
    loaded.inspect_err(|&error| count_failure(ops.modules, origin, error, call.started))
}

/// For a load whose file could not be read.
pub fn note_unreadable_file(modules: &Modules, origin: &Origin, code: Error, error: io::Error) {
    count_failure(modules, origin, code, None);
    diag::fail(Message::LoadFailed { origin: origin.clone(), cause: LoadCause::File { code, error } });
}

pub fn count_failure(modules: &Modules, origin: &Origin, code: Error, started: Option<Instant>) {
    let _ = modules.table.with(|table| table.count_failed_load());
    diag::record(|| Event::LoadFailed { origin, code, started });
}

/// A load that makes no further real call leaves the last error as this one does.
fn options<R: Runtime>(Ops { modules, runtime }: Ops<R>) -> Result<LoadOptions, Error> {
    let device = runtime.current_device().inspect_err(|&code| {
        diag::fail(Message::CallFailed { call: "hipGetDevice", code });
    })?;
    let (policy, caps) = (&modules.policy, runtime.caps(device));
    Ok(LoadOptions {
        device,
        caps,
        analyse: policy.lazy != Lazy::Off || policy.fallback || policy.keep_bytes > 0,
        defer: policy.lazy != Lazy::Off,
        slice: policy.lazy == Lazy::Kernels,
    })
}

/// A bundle that is truncated only within entries for other GPUs loads, so it gets zeros for the rest.
fn complete_foreign_entries(image: &ImageRef, caps: &DeviceCaps) -> Option<ImageRef<'static>> {
    let &Form::Truncated { needs } = image.form() else { return None };
    let is_bundle = image.bytes().starts_with(b"__CLANG_OFFLOAD_BUNDLE__");
    (is_bundle && hipshim_image::check(image.bytes(), Some(caps.target.as_ref()?)).is_ok())
        .then(|| image.to_zero_extended(needs))?
}

struct Load<'a, R> {
    ops: Ops<'a, R>,
    call: LoadCall<'a>,
    options: LoadOptions,
}

impl<R: Runtime> Load<'_, R> {
    fn run(&self) -> Result<Handle, Error> {
        let by_choice = match self.ops.modules.policy.share {
            _ if self.call.private => Some(Unshared::Private),
            share => (!share).then_some(Unshared::Off),
        };
        loop {
            let offer = if by_choice.is_none() { self.offer()? } else { Offer::Nothing(None) };
            let added = match offer {
                Offer::Module(view, outcome) => return self.finish(&view, outcome, None),
                Offer::Code(code, why) => self.add_module(&code, Some(why), None),
                Offer::Collision => self.add_module(&self.new_code()?, Some(Unshared::Raced), None),
                Offer::Nothing(displaced) => {
                    let code = self.new_code()?;
                    // The copy was hashed anew, and the caller's bytes may have changed in between.
                    let raced =
                        code.key().filter(|&key| Some(key) != self.call.image.key()).map(|_| Unshared::Raced);
                    self.add_module(&code, by_choice.or(raced), displaced)
                }
            };
            if let Some(handle) = added? {
                return Ok(handle);
            }
        }
    }

    fn offer(&self) -> Result<Offer, Error> {
        let (table, image) = (&self.ops.modules.table, self.call.image);
        let Some(key) = image.key() else { return Ok(Offer::Nothing(None)) };
        loop {
            let (id, code) = match table.with(|table| table.slot(ModuleKey::new(self.options.device, key)))? {
                Slot::Shareable(id, code) => (id, code),
                Slot::Vacant(displaced) => return Ok(Offer::Nothing(displaced)),
            };
            if code.copy().is_some_and(|copy| copy != image.bytes()) {
                return Ok(Offer::Collision);
            }
            if let Err(why) = code.sharing() {
                return Ok(Offer::Code(code, why));
            }
            if let Some((view, outcome)) =
                table.with(|table| table.begin_shared_load(id, self.call.origin))?
            {
                return Ok(Offer::Module(view, outcome));
            }
        }
    }

    fn new_code(&self) -> Result<Arc<Code>, Error> {
        let (LoadCall { image, origin, .. }, options) = (self.call, self.options);
        let copy = image.to_padded_copy();
        // A copy of bytes with no known end is for the runtime alone: it may hold parts of other allocations.
        let validated = copy.as_ref().filter(|_| matches!(image.form(), Form::Known { .. })).unwrap_or(image);
        diag::record(|| Event::NewImage { image: validated.bytes(), key: validated.key() });
        let examined =
            validate::validate(validated, origin, options, &self.ops.modules.slices).map_err(|cause| {
                diag::fail(Message::LoadFailed { origin: origin.clone(), cause });
                let stand_in = validate::stand_in(image, options.caps);
                self.ops.runtime.load(&stand_in).err().unwrap_or(Error::INVALID_IMAGE)
            })?;
        Ok(Arc::new(Code::new(copy.as_ref().unwrap_or(image), options.caps.target.as_ref(), examined)))
    }

    /// Whether the load is sure to succeed, and to do nothing but put the code on the device.
    fn is_deferrable(&self, code_object_version: Option<u8>) -> bool {
        let caps = self.options.caps;
        let &Form::Known { container, .. } = self.call.image.form() else { return false };
        caps.can_defer(container)
            && code_object_version.is_some_and(|it| it <= caps.newest_code_object_version())
    }

    /// `None` if another thread has added the same code first.
    fn add_module(
        &self,
        code: &Arc<Code>,
        unshared: Option<Unshared>,
        displaced: Option<Unshared>,
    ) -> Result<Option<Handle>, Error> {
        let LoadOptions { device, defer, slice, .. } = self.options;
        let (mode, outcome) = if defer && code.copy().is_some() && self.is_deferrable(code.lazy_version()) {
            (
                Mode::Deferred { most_slices: if slice { slices::most_slices(code) } else { 0 } },
                LoadOutcome::Deferred,
            )
        } else {
            (Mode::Eager, LoadOutcome::Loaded)
        };
        if mode != Mode::Eager && self.call.image.bytes().starts_with(b"CCOB") {
            self.ops.runtime.start_unbundler();
        }
        let table = &self.ops.modules.table;
        let view =
            table.with(|table| table.begin_new_load((code, device), self.call.origin, mode, unshared))?;
        view.map(|view| self.finish(&view, outcome, unshared.or(displaced))).transpose()
    }

    /// Gives the program its handle, once the code is on the device or deferred.
    fn finish(&self, view: &View, outcome: LoadOutcome, unshared: Option<Unshared>) -> Result<Handle, Error> {
        let (table, LoadCall { origin, started, .. }) = (&self.ops.modules.table, self.call);
        let begun = scopeguard::guard((), |()| _ = table.with(|table| table.abandon_load(view.id)));
        let (real, outcome) = match view.mode {
            Mode::Eager if !view.is_whole_loaded => match self.load_now(view)? {
                Loaded::ByThisCall(real) => (Some(real), LoadOutcome::Loaded),
                _ => (None, LoadOutcome::Shared),
            },
            _ => (None, outcome),
        };
        scopeguard::ScopeGuard::into_inner(begun);
        let handle = table.with(|table| table.finish_load(view, real, outcome))?.ok_or(Error::UNKNOWN)?;
        diag::record(|| {
            let is_new = matches!(outcome, LoadOutcome::Loaded | LoadOutcome::Deferred);
            let is_sliced = is_new && matches!(view.mode, Mode::Deferred { most_slices: 1.. });
            let sliced_kernels =
                is_sliced.then(|| Some(view.code.symbols()?.kernel_count() as u64)).flatten();
            let unshared = unshared.or_else(|| is_new.then(|| self.why_unshareable(&view.code)).flatten());
            Event::Loaded { module: view.info(), origin, outcome, unshared, sliced_kernels, started }
        });
        Ok(handle)
    }

    fn load_now(&self, view: &View) -> Result<Loaded, Error> {
        let LoadCall { image, origin, .. } = self.call;
        real::load_part(self.ops, view, Need::Load(image.bytes())).inspect_err(|&error| {
            let cause =
                explain::load_failure(&self.ops.modules.table, image, view.device, self.options.caps, error);
            diag::fail(Message::LoadFailed { origin: origin.clone(), cause });
        })
    }

    /// For reports alone, so nothing is stored. A large compressed image is not examined, since decompressing it
    /// would slow the program.
    fn why_unshareable(&self, code: &Code) -> Option<Unshared> {
        if self.options.analyse || code.key().is_none() {
            return code.known_sharing().and_then(Result::err);
        }
        let is_compressed =
            matches!(self.call.image.form(), Form::Known { container: Container::Compressed { .. }, .. });
        if is_compressed && code.size() > SMALL_IMAGE_BYTES {
            return None;
        }
        let image = Image::open(self.call.image.bytes(), code.target()).ok();
        match image.and_then(|image| image.analyse(code.target())) {
            Some(analysis) => analysis.sharing.err().map(Unshared::HasState),
            None => Some(Unshared::UnknownFormat),
        }
    }
}
