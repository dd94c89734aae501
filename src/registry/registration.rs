//! Registering a binary: deferred, at once, or not at all.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

use super::binary::{Binary, Mode};
use super::{device_code, index, policy};
use crate::runtime::{self, Binding, FatBinary, Format, Functions, Hip, Runtime};
use crate::{config, diag};

/// Until the first call that is no registration, the settings are not fixed, and so events wait.
static HAS_STARTED: AtomicBool = AtomicBool::new(false);

fn has_started() -> bool {
    HAS_STARTED.load(Ordering::SeqCst)
}

/// Returns the program's handle. `address` lies in the program or library that makes the call.
pub fn register(binding: &Binding, fat: FatBinary, address: usize) -> usize {
    let may_defer = policy::defers(binding) && (!has_started() || policy::allow_deferral(config::settings()));
    let mode = if may_defer && fat.is_embedded() && fat.format() == Format::Image {
        Mode::Deferred
    } else if !fat.is_embedded() && device_code::truncation(&fat).is_some() {
        Mode::Refused
    } else {
        let started = Instant::now();
        fat.register(&binding.next).map_or(Mode::Refused, |_| Mode::Immediate(started.elapsed()))
    };
    let binary = Arc::new(Binary::new(fat, mode, address));
    index::add(&binary);
    if has_started() {
        binary.record_registration();
    }
    binary.handle()
}

/// Notes a handle that came from a call that was forwarded untouched.
pub fn forwarded_to(functions: &'static Functions, handle: usize) -> usize {
    index::add_forwarded(handle, functions);
    handle
}

/// The real handle of a deferred binary, for a managed variable, a texture or a surface. The runtime uses those
/// in calls that do not name them.
pub fn register_now(functions: &Functions, binary: &Binary, symbol: &[u8]) -> Option<usize> {
    binary.fat.real_handle().or_else(|| {
        let started = has_started().then(diag::clock);
        let handle = binary.fat.register(functions);
        if let Some(started) = started {
            binary.record_use(symbol, started);
        }
        handle
    })
}

/// Catches up, once the settings are fixed.
pub fn start() {
    HAS_STARTED.store(true, Ordering::SeqCst);
    let mut binaries = index::binaries();
    binaries.iter().for_each(|binary| binary.record_registration());

    // The program may have turned deferral off after its libraries were registered.
    binaries.retain(|binary| binary.mode == Mode::Deferred && !policy::allow_deferral(config::settings()));
    if let Some(hip) = runtime::bound().map(Hip::new)
        && !binaries.is_empty()
        && hip.current_device().is_ok()
    {
        for binary in binaries {
            binary.fat.activate(hip.functions());
        }
    }
}
