//! The visible devices, which decide what is needed of a fat binary.

use once_cell::race::OnceBox;

use crate::hip::Error;
use crate::runtime::{DeviceCaps, Hip, Runtime};

static DEVICES: OnceBox<Devices> = OnceBox::new();

pub(super) struct Devices {
    pub caps: Vec<&'static DeviceCaps>,
    /// Whether they have different targets, so that success on one says nothing of another.
    pub are_mixed: bool,
}

impl Devices {
    pub fn of(hip: &Hip) -> Result<&'static Self, Error> {
        DEVICES.get_or_try_init(|| {
            let caps: Vec<_> = (0..hip.device_count()?).map(|device| hip.caps(device)).collect();
            let are_mixed = caps.iter().zip(caps.iter().skip(1)).any(|(a, b)| a.target != b.target);
            Ok(Box::new(Devices { caps, are_mixed }))
        })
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
