//! The one real load and the one real unload of a module's parts. When several threads need a part, one loads it and the others wait.

use hipshim_report::record::{Part, Record};

use super::context::Context;
use super::reserve;
use super::table::{Claim, Module, PartName, RealModule, Release, Table, View};
use crate::code::{self, ERRORS_OF_A_FULL_DEVICE, ImageRef, Loading};
use crate::diag::{self, record_text};
use crate::hip::{Device, Error, Handle};
use crate::os::Deadline;
use crate::runtime::last_error::SavedError;
use crate::runtime::{Loadable, Runtime};

/// Why a part is needed.
#[derive(Clone, Copy)]
pub enum Purpose<'a> {
    /// A load call, with the image that it brought.
    LoadCall(&'a ImageRef<'a>),
    Kernel(&'a [u8]),
    /// A lookup of a variable, or an enumeration, for which the name is empty.
    Other(&'a [u8]),
}

pub enum Loaded {
    ByThisCall(Handle),
    Earlier(Handle),
    /// The program unloaded the module on another thread during this very call.
    Gone,
}

/// Makes sure that the part which serves `purpose` is on the device, which must be current.
pub fn load_part<R: Runtime>(context: Context<R>, view: &View, purpose: Purpose) -> Result<Loaded, Error> {
    let (table, is_sliced) = (&context.modules.table, matches!(view.code.loading(), Loading::Sliced(_)));
    let mut kernel = if let Purpose::Kernel(name) = purpose { Some(name) } else { None };
    // A load that fails replaces the pending error, which must be restored if another part then supplies the kernel.
    let saved = kernel.filter(|_| is_sliced).map(|_| SavedError::of(context.runtime));
    let may_try_whole = saved.is_some_and(|saved| saved.allows_a_load(context.runtime, view.code.size()));
    let mut deadline = Deadline::for_bytes(view.code.size());
    loop {
        let Some((part, claim)) = table.with(|table| table.claim(view, kernel, may_try_whole))? else {
            return Ok(Loaded::Gone);
        };
        let _claimed = match claim {
            Claim::Loaded(real) => return Ok(Loaded::Earlier(real)),
            Claim::Wait(latch) if latch.wait(&mut deadline) => continue,
            // The loading thread may be waiting for this one, so both load, and the later copy is unloaded.
            Claim::Wait(_) => None,
            Claim::Load(latch) => Some(scopeguard::guard(latch, move |latch| {
                let _ = table.with(|table| table.release_claim(view.id, part));
                latch.open();
            })),
        };
        let started = diag::clock();
        let symbol =
            if let Purpose::Kernel(name) | Purpose::Other(name) = purpose { Some(name) } else { None };
        let _doing = diag::activity(|| Record::Began {
            first_use: false,
            call: view.origin.call(),
            symbol: symbol.map(record_text),
        });
        let Some((kind, image)) = image_of(context, view, part, purpose)? else {
            kernel = None;
            continue;
        };
        let bytes =
            image.buffer().filter(|_| kind != Part::Whole).map_or(view.code.size(), |it| it.len() as u64);
        let has_reserve = view.code.reserve_bytes() > 0 && !matches!(purpose, Purpose::LoadCall(_));
        // The reserve is not spent on what slices can replace, since that may be mostly kernels that are never used.
        let may_spend = has_reserve
            && match kind {
                Part::Slice => true,
                Part::WorkingSet { .. } => !may_try_whole,
                Part::Whole => kernel.is_none(),
            };
        let load = || load_image(context, view, &image);
        let outcome = if may_spend { reserve::spend_on(context, view.device, bytes, load) } else { load() };
        let real = match outcome {
            Ok(real) => real,
            Err(code) => {
                table.with(|table| choose_another_part(table, view, part, &mut kernel))?.ok_or(code)?;
                saved.ok_or(code)?.restore(context.runtime);
                continue;
            }
        };
        let loaded = RealModule { handle: real, device_bytes: bytes, _image: image.buffer().cloned() };
        if table.with(|table| table.set_loaded(view.id, part, loaded))? {
            diag::record_timed(started, || Record::RealLoad {
                module: view.info(),
                call: view.origin.call(),
                bytes,
                part: kind,
                symbol: symbol.map(record_text),
            });
            if has_reserve && kind == Part::Whole {
                reserve::shrink(context, view.device);
            }
            return Ok(Loaded::ByThisCall(real));
        }
        let _ = unload_part(context, real, view.device, true);
    }
}

/// `None` for the slice of a kernel that is not self-contained.
fn image_of<'a, R: Runtime>(
    context: Context<R>,
    view: &View,
    part: PartName,
    purpose: Purpose<'a>,
) -> Result<Option<(Part, Loadable<'a>)>, Error> {
    let caps = context.runtime.caps(view.device);
    Ok(match part {
        PartName::Whole => {
            let as_given = || if let Purpose::LoadCall(image) = purpose { image.as_given() } else { None };
            Some((Part::Whole, view.code.whole(caps).or_else(as_given).ok_or(Error::OUT_OF_MEMORY)?))
        }
        PartName::WorkingSet => view
            .code
            .working_set()
            .map(|set| (Part::WorkingSet { kernels: set.members().len() as u64 }, code::kernels_of(set))),
        PartName::Slice(name) => {
            view.code.slice(name, caps).map(|slice| (Part::Slice, code::kernels_of(&slice)))
        }
    })
}

/// Steers the next claim away from a part that has failed to load. `None` if no other could do better.
fn choose_another_part(
    table: &mut Table,
    view: &View,
    failed: PartName,
    kernel: &mut Option<&[u8]>,
) -> Option<()> {
    match failed {
        PartName::WorkingSet => table.give_up_working_set(view.id),
        PartName::Slice(_) if table.room(view.device).is_full => return None,
        // The runtime gives the same errors for a slice that it rejects as for one that does not fit.
        PartName::Slice(_) => *kernel = None,
        PartName::Whole if matches!(view.code.loading(), Loading::Sliced(_)) => {
            table.room(view.device).is_full = true;
            (*kernel)?;
        }
        PartName::Whole => return None,
    }
    Some(())
}

/// Kept modules are evicted if the device is full.
fn load_image<R: Runtime>(context: Context<R>, view: &View, image: &Loadable) -> Result<Handle, Error> {
    let Context { modules, runtime } = context;
    let may_evict = modules.settings.keep > 0;
    let saved = may_evict.then(|| SavedError::of(runtime));
    if saved.as_ref().is_some_and(|saved| !saved.can_be_restored()) {
        // A failed attempt would replace the program's pending error, so none may be risked.
        make_room(context, view.device, u64::MAX);
    }
    let (mut has_failed, mut deadline) = (false, Deadline::for_bytes(view.code.size()));
    let evictions = || if may_evict { modules.table.with(|table| table.evictions()) } else { Ok((0, 0)) };
    loop {
        let (_, ended) = evictions()?;
        match runtime.load(image) {
            Ok(real) => {
                saved.filter(|_| has_failed).into_iter().for_each(|saved| saved.restore(runtime));
                return Ok(real);
            }
            Err(error) => {
                let may_lack_room = may_evict
                    && ERRORS_OF_A_FULL_DEVICE.contains(&error)
                    && view.code.may_fit(runtime.caps(view.device));
                // Another thread may have evicted the last kept module, too late for this attempt.
                let mut has_raced =
                    || evictions().is_ok_and(|(begun, _)| begun > ended) && deadline.left().is_some();
                if !may_lack_room || !(make_room(context, view.device, view.code.size()) || has_raced()) {
                    return Err(error);
                }
                has_failed = true;
            }
        }
    }
}

/// Evicts about `bytes` from a device. False if there was nothing to evict.
fn make_room<R: Runtime>(context: Context<R>, device: Device, bytes: u64) -> bool {
    let mut freed = 0;
    while freed < bytes
        && let Some(evicted) = evict(context, Some(device))
    {
        freed += evicted;
    }
    freed > 0
}

/// Evicts one module from `device`, or one that is over the limits, and gives its size.
fn evict<R: Runtime>(context: Context<R>, device: Option<Device>) -> Option<u64> {
    let modules = context.modules;
    let module =
        modules.table.with(|table| (!modules.any_capture_is_open()).then(|| table.evict(device))?).ok()??;
    let _begun = scopeguard::guard((), |()| _ = modules.table.with(|table| table.finish_eviction()));
    let bytes = module.device_bytes();
    discard(context, module, true);
    Some(bytes)
}

/// Unloads modules that were released as a side effect, and evicts what is over the limits.
pub fn finish_releases<R: Runtime>(context: Context<R>, releases: impl IntoIterator<Item = Release>) {
    for release in releases {
        match release {
            Release::Stays => {}
            Release::Kept(module) => diag::record(|| Record::Kept(module)),
            Release::Removed(module) => discard(context, module, false),
        }
    }
    while context.modules.settings.keep > 0 && evict(context, None).is_some() {}
}

/// Unloads a module that the program did not ask to unload. If the runtime refuses, it is pinned.
fn discard<R: Runtime>(context: Context<R>, module: Box<Module>, evicted: bool) {
    let saved = SavedError::of(context.runtime);
    if unload_module(context, &module, true, evicted).is_err() {
        saved.restore(context.runtime);
        let info = module.info();
        let _ = context.modules.table.with(|table| table.insert_pinned(module));
        diag::record(|| Record::Pinned(info));
    }
}

/// Unloads every part of a module that has left the table. After an error, none has been unloaded.
pub fn unload_module<R: Runtime>(
    context: Context<R>,
    module: &Module,
    relaxed: bool,
    evicted: bool,
) -> Result<(), Error> {
    let (mut parts, device) = (module.real_handles(), module.info().device);
    parts.next().map_or(Ok(()), |first| unload_part(context, first, device, relaxed))?;
    parts.for_each(|part| _ = unload_part(context, part, device, true));
    if module.code().reserve_bytes() > 0 {
        reserve::release_if_idle(context, device);
    }
    module.code().save_working_set();
    diag::record(|| Record::Removed { module: module.info(), evicted });
    Ok(())
}

/// A `relaxed` unload leaves alone a capture that another thread has just begun.
fn unload_part<R: Runtime>(
    context: Context<R>,
    real: Handle,
    device: Device,
    relaxed: bool,
) -> Result<(), Error> {
    if relaxed {
        context.runtime.unload_beside_captures(real, device)
    } else {
        context.runtime.unload(real)
    }?;
    context.modules.table.with(|table| table.count_real_unload())
}
