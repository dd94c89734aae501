//! Registering a binary at once, later or not at all, and unregistering it.
//!
//! A real registration is the safe one, since HIP then knows the kernels however a call reaches it. So a binary is
//! held back only where HIP would unpack it on the spot, or where `HIPSHIM_LAZY=kernels` asks for it.

use std::process;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::SeqCst};
use std::time::Instant;

use hipshim_settings::Lazy;
use once_cell::race::OnceBool;

use super::binary::{Binary, Registration};
use super::devices::Devices;
use super::fat_binary::{FatBinary, Format};
use super::index::{self, Owner, Registered};
use super::placeholders;
use crate::os::{self, exit};
use crate::runtime::{self, Binding, Functions, Hip, Runtime};
use crate::{config, diag};

/// Until the first call that is no registration, the settings are not fixed, and so records wait.
static ARE_SETTINGS_FIXED: AtomicBool = AtomicBool::new(false);
static HAS_REGISTERED: AtomicBool = AtomicBool::new(false);
static HAS_HELD_BACK: AtomicBool = AtomicBool::new(false);
/// hipshim has unregistered a placeholder of its own accord.
static OWES_A_WAIT: AtomicBool = AtomicBool::new(false);
/// The program may have a route to the runtime that passes hipshim by.
static MAY_BE_BYPASSED: AtomicBool = AtomicBool::new(false);

/// The process in which a thread is taking placeholders back, or 0. The runtime does not know their kernels meanwhile.
static TAKING_BACK_IN: AtomicU32 = AtomicU32::new(0);
/// A call has named a kernel or a variable, and so is about to start HIP if nothing else has.
static HAS_BEEN_USED: AtomicBool = AtomicBool::new(false);

/// Returns the program's handle. `address` lies in the program or library that makes the call, and `forward`
/// passes that call on.
pub fn register(
    binding: &'static Binding,
    fat: FatBinary,
    address: usize,
    forward: impl FnOnce(&FatBinary) -> Option<usize>,
) -> usize {
    HAS_REGISTERED.store(true, SeqCst);
    // A new library may have the addresses of one that an exit handler has closed.
    if exit::has_begun() {
        finish_unregistering(&binding.next, None);
    }
    let has_started = may_hold_back(binding).then(|| binding.has_started()).flatten();
    let is_late = has_started == Some(true);
    let by_kernel = has_started.is_some()
        && config::provisional_settings().lazy == Lazy::Kernels
        && fat.format() != Format::Unknown;
    if is_late {
        introduce_thread(&Hip::new(binding));
    }
    let registration = if fat.is_embedded() && (by_kernel || is_late && fat.needs_unpacking()) {
        HAS_HELD_BACK.store(true, SeqCst);
        if is_late && fat.format() == Format::Image {
            binding.start_unbundler();
        }
        if by_kernel {
            exit::watch();
        }
        Registration::HeldBack { is_late, by_kernel }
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
        hand_over(binding, std::slice::from_ref(&binary));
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

/// HIP 6 crashes when a thread that has never called it must wait for one of its locks, and a registration does not
/// count as a call. This one leaves the last error alone.
fn introduce_thread(hip: &Hip) {
    let _ = hip.peek();
}

/// Registers every binary that is held back, and holds none back from now on.
pub fn stop_holding_back() {
    MAY_BE_BYPASSED.store(true, SeqCst);
    let Some(binding) = runtime::bound().filter(|_| HAS_HELD_BACK.load(SeqCst)) else { return };
    let binaries: Vec<_> = index::binaries().into_iter().filter(|binary| binary.is_held_back()).collect();
    // A child that was forked during a first use would wait for ever, here or for one of HIP's locks.
    if !binaries.iter().any(|binary| binary.fat.image().has_lost_readers()) {
        hand_over(binding, &binaries);
    }
}

/// Gives the runtime all that it needs of binaries that were held back.
fn hand_over(binding: &'static Binding, binaries: &[Arc<Binary>]) {
    let (hip, functions) = (Hip::new(binding), &binding.next);
    TAKING_BACK_IN.store(process::id(), SeqCst);
    scopeguard::defer! { TAKING_BACK_IN.store(0, SeqCst); }
    if HAS_BEEN_USED.load(SeqCst) || binding.has_started() == Some(true) {
        TAKING_BACK_IN.store(0, SeqCst);
        introduce_thread(&hip);
        let devices = Devices::without_side_effects(&hip);
        for binary in binaries {
            devices.inspect(|devices| binary.unpack(devices));
            register_now(functions, binary, b"");
            binary.fat.parsed().inspect(|&parsed| index::fill_all(binary, parsed));
        }
        return;
    }
    // There is nothing to fill a placeholder with yet, so they are taken back. The runtime keeps the first registration of
    // an address, so all must go before any comes again.
    let mut kernels = Vec::new();
    for binary in binaries {
        let (placeholders, of_binary) = index::take_placeholders(binary);
        OWES_A_WAIT.fetch_or(placeholders.count() > 0, SeqCst);
        placeholders.unregister(functions);
        kernels.push(of_binary);
    }
    for (binary, kernels) in binaries.iter().zip(kernels) {
        binary.fat.fill_placeholder(functions);
        for (handle, kernel) in kernels.iter().filter_map(|kernel| Some((binary.fat.real_handle()?, kernel)))
        {
            placeholders::register_kernel(
                functions,
                handle,
                kernel.address,
                &binary.fat.read_name(&kernel.name),
            );
        }
    }
}

/// Makes the runtime's idea of `address` agree with the program's, ahead of a call that names it.
pub(super) fn before_use(functions: &Functions, address: usize) {
    HAS_BEEN_USED.store(true, SeqCst);
    while Some(TAKING_BACK_IN.load(SeqCst)).is_some_and(|it| it != 0 && it == process::id()) {
        os::pause();
    }
    if exit::has_begun() {
        finish_unregistering(functions, Some(address));
    }
}

/// For the binaries that were left at exit: those that have `address`, or else all.
fn finish_unregistering(functions: &Functions, address: Option<usize>) {
    index::take_left_at_exit(address).into_iter().for_each(|left| unregister_parts(functions, left));
}

/// `functions_of` gives the runtime that knows the handle.
pub fn unregister(handle: usize, functions_of: impl FnOnce(&Owner) -> Option<&'static Functions>) {
    static HAS_UNREGISTERED: AtomicBool = AtomicBool::new(false);
    // `registered` keeps the placeholders and the code in place until the runtime has forgotten them.
    let (owner, registered) = index::remove(handle);
    // The program may unmap its bytes next, so this waits until no thread is using them.
    registered.iter().for_each(|it| it.binary.fat.image().end());
    registered.iter().filter_map(|it| it.library.as_ref()?.sets.get()).for_each(|sets| sets.save());
    let Some(functions) = functions_of(&owner) else { return };
    // The runtime waits for its streams in the process's first unregistration, unless hipshim has used that up. Before the
    // exit, a wait of hipshim's own would spoil captures and the last error.
    if !HAS_UNREGISTERED.swap(true, SeqCst)
        && OWES_A_WAIT.load(SeqCst)
        && exit::has_begun()
        && let Some(binding) = runtime::bound().filter(|it| it.has_started() == Some(true))
    {
        let _ = Hip::new(binding).synchronise_all();
    }
    placeholders::unregister(functions, handle);
    let Some(registered) = registered.filter(|it| it.binary.is_held_back()) else { return };
    let binary = Arc::clone(&registered.binary);
    // HIP 6 goes through all kernels for each placeholder, which would take many seconds.
    if exit::has_begun() && registered.placeholders.count() > 0 {
        index::leave_at_exit(registered);
    } else {
        unregister_parts(functions, registered);
    }
    // This cannot wait, since every launch touches the managed variables, and their library may be closed next.
    binary.fat.real_handle().inspect(|&handle| placeholders::unregister(functions, handle));
}

/// The kernels go first, and then the code that they led to.
fn unregister_parts(functions: &Functions, Registered { placeholders, slices, library, .. }: Registered) {
    placeholders.unregister(functions);
    slices.into_iter().for_each(|slice| slice.unregister(functions));
    if let Some(Some((working_set, _))) =
        library.and_then(Arc::into_inner).and_then(|it| it.working_set.into_inner())
    {
        working_set.unregister(functions);
    }
}

/// The real handle of a binary that was held back. A managed variable, a texture or a surface needs it at once,
/// since the runtime uses those in calls that do not name them.
pub fn register_now(functions: &Functions, binary: &Binary, symbol: &[u8]) -> Option<usize> {
    if !binary.fat.is_placeholder_filled() {
        let started = ARE_SETTINGS_FIXED.load(SeqCst).then(diag::clock);
        if binary.fat.fill_placeholder(functions) {
            started.inspect(|&started| binary.record_use(symbol, started, || 0));
        }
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
