//! Private copies of the same code in several slots, so that each timed launch starts with a cold
//! instruction cache.

use std::cell::RefCell;
use std::ffi::CStr;
use std::sync::Arc;

use hipshim_image::SymbolIndex;

use crate::code::{Code, ImageRef};
use crate::diag::{self, Message, Origin};
use crate::hip::{Device, Error, Function, Handle, Status, SymbolKind};
use crate::modules::lookup::Asker;
use crate::modules::{Context, load, lookup, unload};
use crate::os::Mutex;
use crate::runtime::Runtime;

pub(crate) const MOST_SLOTS: usize = 65_536;
/// The largest instruction cache of a CDNA or RDNA compute unit.
const INSTRUCTION_CACHE_BYTES: u64 = 64 << 10;
/// Kernels start on such a boundary, so none takes less.
const KERNEL_ALIGNMENT: u64 = 256;
const MOST_AUTOMATIC_BYTES: u64 = 256 << 20;

pub struct Rotation {
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// 0 until the first image decides.
    slots: usize,
    device: Option<Device>,
    images: Vec<Copies>,
    /// Left by an add that an exception ended. They wait for the destroy, since an unload might throw too.
    orphans: Vec<Handle>,
    fallbacks: u64,
    is_destroyed: bool,
}

struct Copies {
    code: Arc<Code>,
    /// One for each slot, or for slot 0 alone.
    handles: Vec<Handle>,
}

#[repr(C)]
pub struct RotationStats {
    /// Set this to `sizeof` the struct before the call.
    pub struct_size: usize,
    /// 0 until the first add, if the number was left to hipshim.
    pub slots: u64,
    /// Different contents added.
    pub images: u64,
    /// Modules on the device, over all slots.
    pub copies: u64,
    /// Lookups in other slots that slot 0 answered.
    pub fallbacks: u64,
}

/// A call that cannot be served, and why.
struct Misuse(Error, &'static str);

fn refuse(call: &'static str, Misuse(code, why): Misuse) -> Error {
    diag::fail(Message::Rejected { call, why });
    code
}

impl Rotation {
    pub fn new(slots: usize) -> Self {
        Self { state: Mutex::new(State { slots, ..State::default() }) }
    }

    pub fn add(
        &self,
        context: Context<impl Runtime>,
        image: &ImageRef,
        origin: &Origin,
        base_only: bool,
    ) -> Status {
        let (code, device) = load::prepare(context, image, origin)?;
        loop {
            let (early_result, slots) = {
                let state = self.state.lock();
                (state.early_result(&code, device), state.slots)
            };
            if let Some(outcome) = early_result {
                return outcome.map_err(|misuse| refuse("hipshim_rotation_add", misuse));
            }
            let slots = if slots == 0 {
                automatic_slots(code.symbols().and_then(SymbolIndex::smallest_kernel), code.size())
            } else {
                slots
            };
            let handles = RefCell::new(Vec::new());
            let _thrown = scopeguard::guard((), |()| self.state.lock().orphans.extend(handles.take()));
            let count = if base_only { 1 } else { slots };
            let loaded = (0..count).try_for_each(|_| {
                let copy = load::load_copy(context, image, origin, (&code, device))?;
                handles.borrow_mut().push(copy);
                Ok(())
            });
            if loaded.is_ok() && self.state.lock().commit((&code, device), &mut handles.borrow_mut(), slots) {
                return Ok(());
            }
            loaded.and(unload_all(context, handles.take()))?;
        }
    }

    pub fn function(
        &self,
        context: Context<impl Runtime>,
        slot: usize,
        name: &CStr,
    ) -> Result<Function, Error> {
        let mut outcome = Err(Error::NOT_FOUND);
        let candidates = self.state.lock().candidates(slot, name.to_bytes());
        let candidates = candidates.map_err(|misuse| refuse("hipshim_rotation_get_function", misuse))?;
        for (handle, is_fallback) in candidates {
            outcome = lookup::kernel(context, handle, name, Asker::Rotation);
            if outcome != Err(Error::NOT_FOUND) {
                self.state.lock().fallbacks += u64::from(is_fallback && outcome.is_ok());
                break;
            }
        }
        outcome
    }

    pub fn stats(&self) -> RotationStats {
        let state = self.state.lock();
        RotationStats {
            struct_size: size_of::<RotationStats>(),
            slots: state.slots as u64,
            images: state.images.len() as u64,
            copies: state.images.iter().map(|image| image.handles.len() as u64).sum(),
            fallbacks: state.fallbacks,
        }
    }

    pub fn destroy(&self, context: Context<impl Runtime>) -> Status {
        let State { images, orphans, .. } =
            std::mem::replace(&mut *self.state.lock(), State { is_destroyed: true, ..State::default() });
        unload_all(context, images.into_iter().flat_map(|image| image.handles).chain(orphans))
    }
}

impl State {
    /// The result of an add that has nothing to load.
    fn early_result(&self, code: &Code, device: Device) -> Option<Result<(), Misuse>> {
        let is_same = |image: &Copies| image.code.is_same_as(code);
        if self.is_destroyed {
            Some(Err(Misuse(Error::INVALID_HANDLE, "the rotation was destroyed")))
        } else if self.device.is_some_and(|home| home != device) {
            Some(Err(Misuse(Error::INVALID_DEVICE, "the rotation belongs to another device")))
        } else {
            self.images.iter().any(is_same).then_some(Ok(()))
        }
    }

    /// Takes the handles, unless another thread has meanwhile added the same image, chosen another number of
    /// slots, or destroyed the rotation.
    fn commit(
        &mut self,
        (code, device): (&Arc<Code>, Device),
        handles: &mut Vec<Handle>,
        slots: usize,
    ) -> bool {
        let is_wanted = self.early_result(code, device).is_none() && [0, slots].contains(&self.slots);
        if is_wanted {
            (self.slots, self.device) = (slots, Some(device));
            self.images.push(Copies { code: Arc::clone(code), handles: std::mem::take(handles) });
        }
        is_wanted
    }

    /// The modules to ask for `name`, and whether each is a fallback to slot 0.
    ///
    /// One that is known to have the name is asked alone, since on ROCm 7 a miss would outlast the success.
    fn candidates(&self, slot: usize, name: &[u8]) -> Result<Vec<(Handle, bool)>, Misuse> {
        if slot >= self.slots.max(1) {
            return Err(Misuse(Error::INVALID_VALUE, "the rotation has no such slot"));
        }
        if self.images.is_empty() {
            return Err(Misuse(Error::NOT_FOUND, "no image has been added to the rotation"));
        }
        let in_slot = self.images.iter().filter_map(|image| Some((image, *image.handles.get(slot)?, false)));
        let base_only = self.images.iter().filter(|image| image.handles.len() <= slot);
        let all = in_slot.chain(base_only.filter_map(|image| Some((image, *image.handles.first()?, true))));
        let that_answer =
            |answer| all.clone().filter(move |(image, ..)| image.code.has_kernel(name) == answer);
        let to_ask = |(_, handle, is_fallback)| (handle, is_fallback);
        if let Some(sure) = that_answer(Some(true)).next() {
            return Ok(vec![to_ask(sure)]);
        }
        // This one is asked only so that the miss is the runtime's own, and is explained.
        let nearest = that_answer(Some(false)).max_by_key(|(image, ..)| likeness(&image.code, name));
        let mut unsure: Vec<_> = that_answer(None).collect();
        // Where the name is ambiguous, asking may abort the runtime, so those come last.
        unsure.sort_by_key(|(image, ..)| image.code.symbols().is_some());
        Ok(unsure.into_iter().chain(nearest).map(to_ask).collect())
    }
}

/// How close the best of its kernels' names comes to `name`.
fn likeness(code: &Code, name: &[u8]) -> u32 {
    code.symbols().map_or(0, |symbols| diag::best_likeness(name, SymbolKind::Kernel.names_in(symbols)))
}

/// Enough copies for the smallest kernel alone to fill the instruction cache twice over.
fn automatic_slots(smallest_kernel: Option<u64>, image_bytes: u64) -> usize {
    let footprint =
        smallest_kernel.unwrap_or(0).clamp(1, INSTRUCTION_CACHE_BYTES).next_multiple_of(KERNEL_ALIGNMENT);
    let affordable = MOST_AUTOMATIC_BYTES / image_bytes.max(1);
    (2 * INSTRUCTION_CACHE_BYTES).div_ceil(footprint).min(affordable).max(2) as usize
}

fn unload_all(context: Context<impl Runtime>, handles: impl IntoIterator<Item = Handle>) -> Status {
    handles.into_iter().map(|handle| unload::unload(context, handle)).fold(Ok(()), Result::and)
}

#[cfg(test)]
mod tests {
    use super::automatic_slots;

    #[test]
    fn automatic_slots_follow_the_documented_rule() {
        assert_eq!(automatic_slots(Some(40), 4096), 512);
        assert_eq!(automatic_slots(Some(8 << 10), 20_000), 16);
        assert_eq!(automatic_slots(Some(1 << 20), 2 << 20), 2);
        assert_eq!(automatic_slots(Some(40), 32 << 20), 8);
        assert_eq!(automatic_slots(None, 1 << 30), 2);
    }
}
