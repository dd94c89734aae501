//! The visible devices, which decide what is needed of a fat binary.

use once_cell::race::OnceBox;

use crate::hip::Error;
use crate::runtime::{DeviceCaps, Hip, Runtime};

static DEVICES: OnceBox<Devices> = OnceBox::new();

pub(super) struct Devices {
    pub caps: Vec<&'static DeviceCaps>,
    /// The first of each target.
    pub kinds: Vec<&'static DeviceCaps>,
}

impl Devices {
    pub fn of(hip: &Hip) -> Result<&'static Self, Error> {
        DEVICES.get_or_try_init(|| {
            let caps: Vec<_> = (0..hip.device_count()?).map(|device| hip.caps(device)).collect();
            let is_first = |&(at, device): &(usize, &&DeviceCaps)| {
                caps.iter().take(at).all(|it| it.target != device.target)
            };
            let kinds = caps.iter().enumerate().filter(is_first).map(|(_, &device)| device).collect();
            Ok(Box::new(Devices { caps, kinds }))
        })
    }

    /// Whether they have different targets, so that success on one says nothing of another.
    pub fn are_mixed(&self) -> bool {
        self.kinds.len() > 1
    }

    /// It makes no call.
    pub fn known() -> Option<&'static Self> {
        DEVICES.get()
    }

    /// `None` if asking might erase the thread's last error.
    pub fn without_side_effects(hip: &Hip) -> Option<&'static Self> {
        Self::known().or_else(|| hip.peek().and_then(|()| Self::of(hip)).ok())
    }
}
