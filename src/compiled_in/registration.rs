//! Registering a binary: at once, later, or not at all.
//!
//! A real registration is the safe one, since HIP then knows the kernels however a call reaches it. So a binary is
//! held back only where HIP would unpack it on the spot.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Instant;

use once_cell::race::OnceBool;

use super::binary::{Binary, Registration};
use super::devices::Devices;
use super::fat_binary::{FatBinary, Format};
use super::index;
use crate::runtime::{self, Binding, Functions, Hip, Runtime};
use crate::{config, diag};

/// Until the first call that is no registration, the settings are not fixed, and so records wait.
static ARE_SETTINGS_FIXED: AtomicBool = AtomicBool::new(false);
static HAS_REGISTERED: AtomicBool = AtomicBool::new(false);
static HAS_HELD_BACK: AtomicBool = AtomicBool::new(false);
/// The program may have a route to the runtime that passes hipshim by.
static MAY_BE_BYPASSED: AtomicBool = AtomicBool::new(false);

/// Returns the program's handle. `address` lies in the program or library that makes the call, and `forward`
/// passes that call on.
pub fn register(
    binding: &'static Binding,
    fat: FatBinary,
    address: usize,
    forward: impl FnOnce(&FatBinary) -> Option<usize>,
) -> usize {
    HAS_REGISTERED.store(true, SeqCst);
    let is_late = may_hold_back(binding) && binding.unpacks_at_registration();
    if is_late {
        introduce_thread(&Hip::new(binding));
    }
    let registration = if is_late && fat.is_embedded() && needs_unpacking(&fat) {
        HAS_HELD_BACK.store(true, SeqCst);
        if fat.format() == Format::Image {
            binding.start_unbundler();
        }
        Registration::HeldBack
    } else if fat.is_truncated() {
        Registration::Refused
    } else {
        let started = Instant::now();
        forward(&fat).map_or(Registration::Refused, |_| Registration::Immediate(started.elapsed()))
    };
    let binary = Arc::new(Binary::new(fat, registration, address));
    index::add(&binary);
    // Another thread may have stopped holding back just now, too early to see this binary.
    if binary.is_held_back() && MAY_BE_BYPASSED.load(SeqCst) {
        binary.fat.fill_placeholder(&binding.next);
    }
    if ARE_SETTINGS_FIXED.load(SeqCst) {
        binary.record_registration();
    }
    binary.handle()
}

fn may_hold_back(binding: &Binding) -> bool {
    static RUNTIME_ALLOWS_IT: OnceBool = OnceBool::new();
    let runtime_allows_it = || runtime::loads_code_at_first_use() && binding.allows_holding_back();
    settings_allow_holding_back()
        && !MAY_BE_BYPASSED.load(SeqCst)
        && RUNTIME_ALLOWS_IT.get_or_init(runtime_allows_it)
}

fn settings_allow_holding_back() -> bool {
    let settings = config::provisional_settings();
    settings.hold_back && settings.dlsym && !settings.disable
}

fn needs_unpacking(fat: &FatBinary) -> bool {
    fat.format() == Format::Kpack || fat.image().read(|image| image.starts_with(b"CCOB")) == Some(true)
}

/// HIP 6 crashes when a thread that has never called it must wait for one of its locks, and a registration does not
/// count as a call. This one leaves the last error alone.
fn introduce_thread(hip: &Hip) {
    let _ = hip.peek();
}

/// Registers every binary that is held back, and holds none back from now on.
pub fn stop_holding_back() {
    MAY_BE_BYPASSED.store(true, SeqCst);
    let Some(hip) = runtime::bound().filter(|_| HAS_HELD_BACK.load(SeqCst)).map(Hip::new) else { return };
    let binaries = index::binaries();
    // A child that was forked during a first use would wait for ever, here or for one of HIP's locks.
    if binaries.iter().any(|binary| binary.fat.image().has_lost_readers()) {
        return;
    }
    introduce_thread(&hip);
    let devices = Devices::without_side_effects(&hip);
    for binary in binaries.iter().filter(|binary| binary.is_held_back()) {
        devices.inspect(|devices| binary.unpack(devices));
        register_now(hip.functions(), binary, b"");
    }
}

/// The real handle of a binary that was held back. A managed variable, a texture or a surface needs it at once,
/// since the runtime uses those in calls that do not name them.
pub fn register_now(functions: &Functions, binary: &Binary, symbol: &[u8]) -> Option<usize> {
    if !binary.fat.is_placeholder_filled() {
        let started = ARE_SETTINGS_FIXED.load(SeqCst).then(diag::clock);
        binary.fat.fill_placeholder(functions);
        started.inspect(|&started| binary.record_use(symbol, started));
    }
    binary.fat.real_handle()
}

/// Records the registrations so far, now that the settings are fixed.
pub fn start() {
    ARE_SETTINGS_FIXED.store(true, SeqCst);
    index::binaries().iter().for_each(|binary| binary.record_registration());
    // The program may have changed a setting after its libraries were registered.
    if !settings_allow_holding_back() {
        stop_holding_back();
    }
}

/// Whether something was registered that a report or a timeline should show.
pub fn wants_report() -> bool {
    let settings = HAS_REGISTERED.load(SeqCst).then(config::provisional_settings);
    settings.is_some_and(|it| !it.disable && (it.report.is_some() || it.trace.is_some()))
}
