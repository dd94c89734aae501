//! The calls that name a kernel or variable which is not yet known to work.

use std::sync::Arc;

use hipshim_image::{Container, Extent, Unreadable, extent};
use hipshim_settings::Sticky;
use once_cell::race::OnceBox;

use super::binary::{Binary, Mode};
use super::index;
use super::symbols::{Kind, Symbol};
use super::{device_code, explain};
use crate::diag::compiled_in::Cause;
use crate::diag::{self, Activity};
use crate::hip::{Device, Error, Status, Stream};
use crate::runtime::{DeviceCaps, Hip, Quirk, Runtime};
use crate::{config, last_error};

/// One kernel or variable that a call names.
#[derive(Clone, Copy)]
pub struct Use {
    pub address: usize,
    /// It decides the device. NULL stands for the current one.
    pub stream: Stream,
    pub need: Need,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Need {
    /// The code, and some releases crash if they cannot load it.
    Launch,
    /// The code.
    Code,
    /// The code, but programs make this call to learn whether there is any.
    Query,
    /// The code, in releases that act on an attribute.
    Attribute,
    /// Only the registration. The call neither loads code nor fails for lack of it.
    Registration,
}

struct Devices {
    caps: Vec<&'static DeviceCaps>,
    /// Whether they have different targets, so that success on one says nothing of another.
    are_mixed: bool,
}

static DEVICES: OnceBox<Devices> = OnceBox::new();

fn devices(hip: &Hip) -> Result<&'static Devices, Error> {
    DEVICES.get_or_try_init(|| {
        let caps: Vec<_> = (0..hip.device_count()?).map(|device| hip.caps(device)).collect();
        let are_mixed = caps.iter().zip(caps.iter().skip(1)).any(|(a, b)| a.target != b.target);
        Ok(Box::new(Devices { caps, are_mixed }))
    })
}

/// Makes the program's call through `real`, unless the runtime would crash in it.
pub fn guard(hip: &Hip, uses: impl Iterator<Item = Use>, real: impl FnOnce() -> Status) -> Status {
    let mut first_uses: Vec<_> = uses.filter_map(|used| FirstUse::find(hip, used)).collect();
    let Some((binary, name)) = first_uses.first().map(|it| (Arc::clone(&it.binary), it.symbol.name.clone()))
    else {
        return real();
    };
    first_uses.iter().try_for_each(FirstUse::check_pending_error)?;

    let started = diag::clock();
    let _activity = diag::activity(|| Activity::FirstUse { binary: binary.info(), symbol: name.to_bytes() });
    let outcome = first_uses.iter_mut().try_for_each(FirstUse::prepare).and_then(|()| {
        let outcome = real();
        first_uses.iter().for_each(|first_use| first_use.finish(outcome));
        outcome
    });
    for FirstUse { binary, symbol, .. } in &first_uses {
        binary.record_use(symbol.name.to_bytes(), started);
    }
    outcome
}

struct FirstUse<'a> {
    hip: &'a Hip,
    used: Use,
    binary: Arc<Binary>,
    symbol: Symbol,
    /// Where the call needs the code, if it does.
    device: Option<(&'static Devices, Device)>,
}

impl<'a> FirstUse<'a> {
    fn find(hip: &'a Hip, mut used: Use) -> Option<Self> {
        if [Stream::LEGACY, Stream::PER_THREAD].contains(&used.stream) {
            used.stream = Stream::NULL;
        }
        let is_ready_here =
            || hip.device_of(used.stream).is_some_and(|it| index::is_ready_on(used.address, it));
        if DEVICES.get().is_some_and(|devices| devices.are_mixed) && is_ready_here() {
            return None;
        }
        let (binary, symbol) = index::find(used.address)?;
        Some(Self { hip, used, binary, symbol, device: None })
    }

    fn check_pending_error(&self) -> Status {
        let settings = config::settings();
        let is_checked = self.symbol.kind == Kind::Kernel
            && !self.symbol.is_used
            && self.used.need != Need::Registration
            && settings.sticky != Sticky::Off
            && !settings.disable;
        if !is_checked {
            return Ok(());
        }
        match self.hip.peek() {
            Ok(()) => last_error::check_pending(self.hip, self.symbol.name.to_bytes()),
            Err(_) => last_error::check_pending(self.hip, &self.hip.demangle(&self.symbol.name)),
        }
    }

    /// Registers the binary if that was deferred. An error here is the result of the program's call.
    fn prepare(&mut self) -> Status {
        if self.used.need == Need::Registration {
            // Some of these calls leave the last error alone, so this makes none that would erase it.
            self.activate();
            return Ok(());
        }
        let current = self.hip.current_device()?;
        let devices = devices(self.hip)?;
        let stream = Some(self.used.stream).filter(|&stream| stream != Stream::NULL);
        let device = stream.and_then(|stream| self.hip.device_of(stream)).unwrap_or(current);
        let caps = self.hip.caps(device);
        let is_ignored = self.used.need == Need::Attribute && caps.has(Quirk::IgnoresKernelAttributes);
        if is_ignored || config::settings().disable {
            self.activate();
            return Ok(());
        }
        self.device = Some((devices, device));

        let cause = self.foreseen_crash(devices, caps).or_else(|| {
            let is_loadable = self.activate() && self.survives_launch(caps, device, current);
            (!is_loadable).then_some(None)
        });
        let Some(cause) = cause else { return Ok(()) };
        self.explain(cause);
        Err(match self.symbol.kind {
            Kind::Kernel => self.hip.fail_for_unknown_kernel(),
            Kind::Variable => self.hip.fail_for_unknown_variable(),
        })
    }

    /// Whether the runtime can follow the symbol to its binary.
    fn activate(&self) -> bool {
        let activate = |Binary { fat, mode, .. }: &Binary| match mode {
            Mode::Deferred if fat.is_active() => true,
            Mode::Deferred => device_code::truncation(fat).is_none() && fat.activate(self.hip.functions()),
            Mode::Immediate(_) => true,
            Mode::Refused => false,
        };
        for binary in index::alternatives(&self.binary, self.used.address) {
            activate(&binary);
        }
        activate(&self.binary)
    }

    /// What the image shows that the runtime would crash or abort on, with the cause if that is known by now.
    fn foreseen_crash(&self, devices: &Devices, caps: &'static DeviceCaps) -> Option<Option<Cause>> {
        let (fat, target) = (&self.binary.fat, caps.target.as_ref());
        if self.binary.mode == Mode::Deferred && !fat.is_active() {
            let is_bundle = matches!(fat.read(extent), Extent::Exact { container: Container::Bundle, .. });
            let lacks_a_device = || explain::wrong_arch(&self.binary, &devices.caps, 0, true).is_some();
            if fat.read(|image| caps.mistakes_for_elf(image))
                || (caps.has(Quirk::AbortsOnForeignBundle) && is_bundle && lacks_a_device())
            {
                return Some(None);
            }
        }
        let code = index::device_code(&self.binary, target);
        match code.damage {
            Some(damage) => Some(Some(Cause::Invalid(Unreadable::Damaged(damage)))),
            None if code.lacks(fat, target, self.symbol.name.to_bytes()) => {
                Some(Some(Cause::Missing { target: target.cloned() }))
            }
            None => None,
        }
    }

    /// Only the runtime knows all the reasons why it may not load code, so it is asked.
    fn survives_launch(&self, caps: &DeviceCaps, device: Device, current: Device) -> bool {
        if self.used.need != Need::Launch || !caps.has(Quirk::CrashesOnUnloadableKernel) {
            return true;
        }
        let is_elsewhere = device != current && self.hip.set_device(device).is_ok();
        let outcome = self.hip.load_kernel(self.used.address);
        if is_elsewhere {
            let _ = self.hip.set_device(current);
        }
        outcome.is_ok()
    }

    /// It makes no call into HIP, so the last error stays as the program's call left it.
    fn finish(&self, outcome: Status) {
        match (self.device, outcome) {
            (Some((devices, device)), Ok(())) => {
                index::set_ready(self.used.address, devices.are_mixed.then_some(device));
            }
            (_, Err(code)) if explain::LOAD_ERRORS.contains(&code) => self.explain(None),
            _ => {}
        }
    }

    fn explain(&self, cause: Option<Cause>) {
        let Some((devices, device)) = self.device else { return };
        let _ = crate::os::catch_panic(|| {
            let cause = cause.unwrap_or_else(|| explain::cause(&self.binary, &devices.caps, device));
            explain::report(self.hip, &self.binary, &self.symbol, cause, self.used.need == Need::Query);
        });
    }
}
