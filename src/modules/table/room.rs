//! What is known of the room on each device: its reserve, and whether a whole module has failed to fit.

use std::sync::Arc;

use super::Table;
use super::parts::RealModule;
use crate::hip::Device;
use crate::os::Latch;

/// The most that is held in reserve on one device.
pub const MOST_RESERVED_BYTES: u64 = 8 << 20;

#[derive(Default)]
pub(super) struct Room {
    reserve: Option<RealModule>,
    /// A thread has taken the reserve out, and opens this when it has put it back.
    taken: Option<Arc<Latch>>,
    /// It lasts until the program unloads something.
    pub is_full: bool,
}

impl Table {
    /// What the bare runtime would have on `device` and hipshim has not loaded, up to the reserve's limit.
    pub fn spared_bytes(&self, device: Device) -> u64 {
        let sliced =
            self.store.iter().filter(|module| module.device == device && !module.parts.is_whole_loaded());
        sliced.map(|module| module.code.reserve_bytes()).sum::<u64>().min(MOST_RESERVED_BYTES)
    }

    /// The reserve, and the latch to open after [`Self::put_reserve`]. The error is the latch of a thread that has it.
    pub fn take_reserve(&mut self, device: Device) -> Result<(Option<RealModule>, Arc<Latch>), Arc<Latch>> {
        let room = self.rooms.entry(device).or_default();
        match &room.taken {
            Some(latch) => Err(Arc::clone(latch)),
            None => Ok((room.reserve.take(), Arc::clone(room.taken.insert(Arc::default())))),
        }
    }

    pub fn put_reserve(&mut self, device: Device, reserve: Option<RealModule>) {
        let room = self.rooms.entry(device).or_default();
        (room.reserve, room.taken) = (reserve, None);
    }

    /// The reserve, for the caller to unload, if no module on the device can need it any more.
    pub fn take_idle_reserve(&mut self, device: Device) -> Option<RealModule> {
        let is_idle = self.spared_bytes(device) == 0;
        self.rooms.get_mut(&device)?.reserve.take_if(|_| is_idle)
    }

    pub fn is_full(&self, device: Device) -> bool {
        self.rooms.get(&device).is_some_and(|room| room.is_full)
    }

    pub fn set_full(&mut self, device: Device) {
        self.rooms.entry(device).or_default().is_full = true;
    }
}
