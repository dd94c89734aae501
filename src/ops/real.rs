//! The one real load, the one real unload, and the single-flight protocol that lets one thread load a part
//! while others wait.

use std::sync::Arc;

use hipshim_image::{Buffer, Image};

use super::modules::Ops;
use crate::code::Code;
use crate::diag::{self, Activity, Event};
use crate::failure::ERRORS_OF_A_FULL_DEVICE;
use crate::hip::{Device, Error, Handle};
use crate::last_error::SavedError;
use crate::os::catch_panic;
use crate::runtime::{self, DeviceCaps, Runtime};
use crate::sync::Deadline;
use crate::table::{Claim, Mode, Module, PartName, RealModule, Release, View};

/// Why a part is needed.
#[derive(Clone, Copy)]
pub enum Need<'a> {
    /// A load call, with the bytes that it brought.
    Load(&'a [u8]),
    Kernel(&'a [u8]),
    /// A variable, or with no name, an enumeration.
    Other(&'a [u8]),
}

pub enum Loaded {
    ByThisCall(Handle),
    Earlier(Handle),
    /// The program unloaded the module on another thread during this very call.
    Gone,
}

/// Makes sure that the part which meets `need` is on the device, which must be current.
pub fn load_part<R: Runtime>(ops: Ops<R>, view: &View, need: Need) -> Result<Loaded, Error> {
    let table = &ops.modules.table;
    let mut kernel = if let Need::Kernel(name) = need { Some(name) } else { None };
    let mut deadline = Deadline::for_bytes(view.code.size());
    loop {
        let Some((part, claim)) = table.with(|table| table.claim(view.id, kernel))? else {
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
        let symbol = if let Need::Kernel(name) | Need::Other(name) = need { Some(name) } else { None };
        let _doing = diag::activity(|| Activity::Loading { origin: &view.origin, symbol });
        let loaded = match part {
            PartName::Whole => Some(load_whole(ops, view, need)?),
            PartName::Slice(name) => load_slice(ops, view, name),
        };
        let Some(loaded) = loaded else {
            kernel = None;
            continue;
        };
        let (real, bytes, is_slice) = (loaded.handle, loaded.device_bytes, part != PartName::Whole);
        if table.with(|table| table.set_loaded(view.id, part, loaded.clone()))? {
            let origin = &view.origin;
            diag::record(|| Event::RealLoad {
                module: view.info(),
                origin,
                bytes,
                is_slice,
                symbol,
                started,
            });
            return Ok(Loaded::ByThisCall(real));
        }
        let _ = unload_part(ops, real, view.device, true);
    }
}

fn load_whole<R: Runtime>(ops: Ops<R>, view: &View, need: Need) -> Result<RealModule, Error> {
    let mut unpacked = None;
    if view.mode != Mode::Eager {
        ops.modules.slices.drop_decompressed(&view.code);
        // The runtime's temporary directory may be gone by now, and the program's lookup does not need it.
        unpacked =
            view.code.copy().and_then(|image| runtime::unpack(image, &[ops.runtime.caps(view.device)]));
    }
    let brought = if let Need::Load(image) = need { Some(image) } else { None };
    let image = unpacked.as_deref().or(view.code.padded_copy()).or(brought).ok_or(Error::UNKNOWN)?;
    let handle = load_bytes(ops, view, image)?;
    Ok(RealModule { handle, device_bytes: view.code.size(), _image: unpacked.map(Arc::new) })
}

/// `None` leaves it to the whole module, with no trace of this attempt.
fn load_slice<R: Runtime>(ops: Ops<R>, view: &View, kernel: &[u8]) -> Option<RealModule> {
    let slice = Buffer::from(catch_panic(|| ops.modules.slices.slice(&view.code, kernel)).ok()??);
    let saved = SavedError::of(ops.runtime);
    let handle = load_bytes(ops, view, &slice).inspect_err(|_| saved.restore(ops.runtime)).ok()?;
    Some(RealModule { handle, device_bytes: slice.len() as u64, _image: Some(Arc::new(slice)) })
}

/// The only real load. Kept modules are evicted if the device is full.
fn load_bytes<R: Runtime>(ops: Ops<R>, view: &View, image: &[u8]) -> Result<Handle, Error> {
    let Ops { modules, runtime } = ops;
    let may_evict = modules.policy.keep_bytes > 0;
    let saved = may_evict.then(|| SavedError::of(runtime));
    if saved.as_ref().is_some_and(|saved| !saved.can_be_restored()) {
        // A failed attempt would replace the program's pending error, so none may be risked.
        make_room(ops, view.device, u64::MAX);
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
                    && suits_device(&view.code, image, runtime.caps(view.device));
                // Another thread may have evicted the last kept module, too late for this attempt.
                let mut has_raced =
                    || evictions().is_ok_and(|(begun, _)| begun > ended) && deadline.left().is_some();
                if !may_lack_room || !(make_room(ops, view.device, view.code.size()) || has_raced()) {
                    return Err(error);
                }
                has_failed = true;
            }
        }
    }
}

/// False only if more room could not help.
fn suits_device(code: &Code, image: &[u8], caps: &DeviceCaps) -> bool {
    let suits = || {
        let Ok(image) = Image::open(image, code.target()) else { return true };
        let mut candidates = image.candidates_for(code.target());
        candidates.any(|object| object.version() <= Some(caps.newest_code_object_version()))
    };
    catch_panic(suits).unwrap_or(true)
}

/// Evicts about `bytes` from a device. False if there was nothing to evict.
fn make_room<R: Runtime>(ops: Ops<R>, device: Device, bytes: u64) -> bool {
    let mut freed = 0;
    while freed < bytes
        && let Some(evicted) = evict(ops, Some(device))
    {
        freed += evicted;
    }
    freed > 0
}

/// Evicts one module from `device`, or one that is over the limits, and gives its size.
fn evict<R: Runtime>(ops: Ops<R>, device: Option<Device>) -> Option<u64> {
    let modules = ops.modules;
    let module =
        modules.table.with(|table| (!modules.any_capture_is_open()).then(|| table.evict(device))?).ok()??;
    let _begun = scopeguard::guard((), |()| _ = modules.table.with(|table| table.finish_eviction()));
    let bytes = module.device_bytes();
    discard(ops, module, true);
    Some(bytes)
}

/// Carries out what the table decided for modules that no handle of the current call stands for.
pub fn finish_releases<R: Runtime>(ops: Ops<R>, releases: impl IntoIterator<Item = Release>) {
    for release in releases {
        match release {
            Release::Stays => {}
            Release::Kept(module) => diag::record(|| Event::Kept { module }),
            Release::Removed(module) => discard(ops, module, false),
        }
    }
    while ops.modules.policy.keep_bytes > 0 && evict(ops, None).is_some() {}
}

/// Unloads a module that the program did not ask to unload. If the runtime refuses, it is pinned.
fn discard<R: Runtime>(ops: Ops<R>, module: Box<Module>, evicted: bool) {
    let saved = SavedError::of(ops.runtime);
    if unload_module(ops, &module, true, evicted).is_err() {
        saved.restore(ops.runtime);
        let info = module.info();
        let _ = ops.modules.table.with(|table| table.insert_pinned(module));
        diag::record(|| Event::Pinned { module: info });
    }
}

/// Unloads every part of a module that has left the table. After an error it is still whole.
pub fn unload_module<R: Runtime>(
    ops: Ops<R>,
    module: &Module,
    relaxed: bool,
    evicted: bool,
) -> Result<(), Error> {
    let (mut parts, device) = (module.real_handles(), module.info().device);
    parts.next().map_or(Ok(()), |first| unload_part(ops, first, device, relaxed))?;
    parts.for_each(|part| _ = unload_part(ops, part, device, true));
    if module.mode() != Mode::Eager {
        ops.modules.slices.drop_decompressed(module.code());
    }
    diag::record(|| Event::Removed { module: module.info(), was_on_device: module.is_on_device(), evicted });
    Ok(())
}

/// The only real unload. A `relaxed` one leaves alone a capture that another thread has just begun.
fn unload_part<R: Runtime>(ops: Ops<R>, real: Handle, device: Device, relaxed: bool) -> Result<(), Error> {
    if relaxed { ops.runtime.unload_beside_captures(real, device) } else { ops.runtime.unload(real) }?;
    ops.modules.table.with(|table| table.count_real_unload())
}
