//! The visible devices, which decide what is needed of a fat binary.

use hipshim_image::{Target, bundle_targets};
use once_cell::race::OnceBox;

use crate::hip::{Device, Error};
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

/// What an image has code for, by its header. `None` if that cannot be read, or names an unknown target.
pub(super) fn targets_in(image: &[u8]) -> Option<Vec<Target>> {
    let entries = bundle_targets(image).ok()?.into_iter().filter(|entry| entry.is_for_hip && entry.size > 0);
    entries.map(|entry| entry.target).collect()
}

/// The devices that one of `targets` runs on, and the others.
pub(super) fn devices_by_code(targets: &[Target], devices: &[&DeviceCaps]) -> (Vec<Device>, Vec<Device>) {
    (0..devices.len() as Device).partition(|&device| {
        let device = devices.get(device as usize).and_then(|caps| caps.target.as_ref());
        device.is_none_or(|device| targets.iter().any(|target| target.runs_on(device)))
    })
}
