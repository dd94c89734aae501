//! Room that is held on a device for kernels that are loaded late.
//!
//! The bare runtime takes a module's room at its load, and a server may then take all that is left. The reserve is a code
//! object with no code, since freeing ordinary memory would wait for the device.

use std::sync::Arc;

use hipshim_report::record::Record;

use super::context::Context;
use super::table::{MOST_RESERVED_BYTES, RealModule};
use crate::code::{self, ERRORS_OF_A_FULL_DEVICE, LOAD_GRANULE};
use crate::diag;
use crate::hip::{Device, Error, Handle, Status};
use crate::os::{Deadline, Latch};
use crate::runtime::Runtime;
use crate::runtime::last_error::SavedError;

/// A load takes whole pages, so this much more than its image is left free for it.
const SLACK_BYTES: u64 = 8 << 10;

/// Makes the reserve as large as what is spared on `device`, which must be current. False if there is no room for that,
/// and so none for the bare load either.
pub fn grow<R: Runtime>(context: Context<R>, device: Device) -> bool {
    Taken::from(context, device).is_none_or(|mut reserve| {
        let (held, saved) = (reserve.bytes(), SavedError::of(context.runtime));
        let wanted = reserve.wanted_bytes();
        if wanted != held && !saved.allows_a_load(context.runtime, wanted) {
            return false;
        }
        let has_grown = reserve.resize(wanted).is_ok();
        if !has_grown {
            let _ = reserve.resize(held);
            saved.restore(context.runtime);
        }
        has_grown
    })
}

/// Gives up what is no longer spared on `device`, which must be current.
pub fn shrink<R: Runtime>(context: Context<R>, device: Device) {
    if let Some(mut reserve) = Taken::from(context, device) {
        reserve.resize_quietly(reserve.wanted_bytes().min(reserve.bytes()));
    }
}

/// Unloads the reserve if no module needs it. It makes no load, so any device may be current.
pub fn release_if_idle<R: Runtime>(context: Context<R>, device: Device) {
    if let Ok(Some(reserve)) = context.modules.table.with(|table| table.take_idle_reserve(device)) {
        unload(context, device, reserve);
    }
}

/// Runs `load`, which needs at most `bytes` on the current `device`, and takes them from the reserve if it must.
pub fn spend_on<R: Runtime>(
    context: Context<R>,
    device: Device,
    bytes: u64,
    load: impl Fn() -> Result<Handle, Error>,
) -> Result<Handle, Error> {
    // A failed attempt replaces the pending error, so it is risked only if that can be restored.
    let saved = SavedError::of(context.runtime);
    if saved.can_be_restored() {
        match load() {
            Err(code) if ERRORS_OF_A_FULL_DEVICE.contains(&code) => saved.restore(context.runtime),
            outcome => return outcome,
        }
    }
    if let Some(mut reserve) = Taken::from(context, device).filter(|reserve| reserve.bytes() > 0) {
        let held = reserve.bytes();
        reserve.resize_quietly(0);
        let outcome = load();
        // The rest is taken back, or the program might allocate it.
        reserve.resize_quietly(if outcome.is_ok() { held.saturating_sub(bytes + SLACK_BYTES) } else { held });
        if outcome.is_ok() {
            return outcome;
        }
    }
    // If it fails, this leaves its error as the last one.
    load()
}

/// A device's reserve, while one thread has it out of the table.
struct Taken<'a, R: Runtime> {
    context: Context<'a, R>,
    device: Device,
    loaded: Option<RealModule>,
    latch: Arc<Latch>,
}

impl<'a, R: Runtime> Taken<'a, R> {
    /// `None` if another thread has it for too long.
    fn from(context: Context<'a, R>, device: Device) -> Option<Self> {
        let mut deadline = Deadline::for_bytes(0);
        loop {
            match context.modules.table.with(|table| table.room(device).take_reserve()).ok()? {
                Ok((loaded, latch)) => return Some(Self { context, device, loaded, latch }),
                Err(latch) if latch.wait(&mut deadline) => {}
                Err(_) => return None,
            }
        }
    }

    fn bytes(&self) -> u64 {
        self.loaded.as_ref().map_or(0, |loaded| loaded.device_bytes)
    }

    /// What is spared. Each change takes a real load, so a small one is not made, and a growth to near the limit goes
    /// all the way.
    fn wanted_bytes(&self) -> u64 {
        let spared = self.context.modules.table.with(|table| table.spared_bytes(self.device)).unwrap_or(0);
        match self.bytes() {
            0 => spared,
            held if spared.abs_diff(held) < LOAD_GRANULE => held,
            held if spared > held.max(MOST_RESERVED_BYTES / 2) => MOST_RESERVED_BYTES,
            _ => spared,
        }
    }

    fn resize(&mut self, bytes: u64) -> Status {
        let (runtime, device) = (self.context.runtime, self.device);
        if bytes != self.bytes() {
            self.loaded.take().into_iter().for_each(|reserve| unload(self.context, device, reserve));
            if let Some(image) =
                (bytes >= SLACK_BYTES).then(|| code::reserve_image(bytes, runtime.caps(device))).flatten()
            {
                let (handle, _image) = (runtime.load(&image)?, image.buffer().cloned());
                self.loaded = Some(RealModule { handle, device_bytes: bytes, _image });
                diag::record(|| Record::Reserve { device, bytes });
            }
        }
        Ok(())
    }

    /// For a size that the device had room for a moment ago.
    fn resize_quietly(&mut self, bytes: u64) {
        let saved = SavedError::of(self.context.runtime);
        if self.resize(bytes).is_err() {
            saved.restore(self.context.runtime);
        }
    }
}

impl<R: Runtime> Drop for Taken<'_, R> {
    fn drop(&mut self) {
        let _ =
            self.context.modules.table.with(|table| table.room(self.device).put_reserve(self.loaded.take()));
        self.latch.open();
        // Its last module may have gone meanwhile.
        release_if_idle(self.context, self.device);
    }
}

fn unload<R: Runtime>(context: Context<R>, device: Device, reserve: RealModule) {
    let saved = SavedError::of(context.runtime);
    if context.runtime.unload_beside_captures(reserve.handle, device).is_err() {
        saved.restore(context.runtime);
        // Tools may still read its image.
        return std::mem::forget(reserve);
    }
    diag::record(|| Record::Reserve { device, bytes: 0 });
}
