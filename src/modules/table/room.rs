//! What is known of the room on a device: its reserve, and whether a whole module has failed to fit.

use std::sync::Arc;

use super::parts::RealModule;
use crate::os::Latch;

/// The most that is held in reserve on one device.
pub const MOST_RESERVED_BYTES: u64 = 8 << 20;

#[derive(Default)]
pub struct Room {
    pub(super) reserve: Option<RealModule>,
    /// A thread has taken the reserve out, and opens this when it has put it back.
    taken: Option<Arc<Latch>>,
    /// It lasts until the program unloads something.
    pub is_full: bool,
}

impl Room {
    /// The reserve, and the latch to open after [`Self::put_reserve`]. The error is the latch of a thread that has it.
    pub fn take_reserve(&mut self) -> Result<(Option<RealModule>, Arc<Latch>), Arc<Latch>> {
        match &self.taken {
            Some(latch) => Err(Arc::clone(latch)),
            None => Ok((self.reserve.take(), Arc::clone(self.taken.insert(Arc::default())))),
        }
    }

    pub fn put_reserve(&mut self, reserve: Option<RealModule>) {
        (self.reserve, self.taken) = (reserve, None);
    }
}
