//! The runtime that hipshim serves. It is the first one that a call needs, and is never released.

use std::hash::BuildHasher;
use std::mem;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use once_cell::race::{OnceBool, OnceBox};
use rustc_hash::FxBuildHasher;

use super::find::{self, Found};
use super::functions::Functions;
use super::kpack::KpackReader;
use super::loader;
use super::quirks::{DeviceCaps, Quirk};
use crate::diag::{self, Message};
use crate::hip::Error;
use crate::os::{TsanIgnoreGuard, catch_panic};

/// A device beyond these is [`DeviceCaps::UNKNOWN`].
const DEVICES: usize = 256;

// Threads race rather than wait: one of them may hold the loader's lock, which the others need to finish.
static BINDING: OnceBox<Binding> = OnceBox::new();
static IS_FORKED: AtomicBool = AtomicBool::new(false);

type SystemInfo = unsafe extern "C" fn(u32, *mut u16) -> u32;

pub struct Binding {
    /// What the program would call without us, which may be another preload.
    pub next: Functions,
    /// The runtime's own.
    pub own: Functions,
    pub(super) kpack: Option<KpackReader>,
    /// Of the layer beneath HIP.
    pub(super) hsa_system_get_info: Option<SystemInfo>,
    pub(super) is_hrx: bool,
    pub(super) caps: [OnceBox<DeviceCaps>; DEVICES],
    /// The program's calls pass hipshim by, so it must stay out of the few that reach it.
    pub is_ahead_of_us: bool,
    /// If not, hipshim is linked into a plugin, and only the calls of that reach it.
    pub(super) is_global: bool,
    pub(super) are_exports_known: OnceBool,
    pub(super) runtime: Found,
    objects_checked: AtomicU64,
    candidates_checked: AtomicU64,
    pub(super) second_runtime: OnceBox<PathBuf>,
    is_announced: AtomicBool,
    is_second_announced: AtomicBool,
}

#[inline]
pub fn bound() -> Option<&'static Binding> {
    BINDING.get()
}

/// The runtime, for a call made from the address `caller`. A failure is not remembered.
#[inline]
pub fn bind(caller: Option<usize>) -> Result<&'static Binding, Error> {
    bound().map_or_else(|| search(caller), Ok)
}

#[cold]
fn search(caller: Option<usize>) -> Result<&'static Binding, Error> {
    match catch_panic(|| find::mapped(caller).map_or_else(find::open, Ok))? {
        Ok(runtime) => {
            let binding = adopt(runtime);
            binding.announce();
            Ok(binding)
        }
        Err(why) => {
            diag::fail(Message::NoRuntime { why });
            Err(Error::NO_DEVICE)
        }
    }
}

/// The runtime, for a program that has just looked up the HIP function at `address`.
pub fn bind_to_owner_of(address: usize) -> Option<&'static Binding> {
    bound().or_else(|| find::global().or_else(|| find::through(address)).map(adopt))
}

/// The runtime that the program starts with, if any. A later first call could not search for it safely: its thread
/// may be one that a holder of the dynamic loader's lock is waiting for.
pub fn bind_at_start() -> Option<&'static Binding> {
    bound().or_else(|| find::global().map(adopt))
}

/// Notes that this is a forked child, where the loader's list may have been left locked.
pub fn forked() {
    IS_FORKED.store(true, Ordering::Relaxed);
}

pub(super) fn adopt(runtime: Found) -> &'static Binding {
    let _tsan = TsanIgnoreGuard::begin();
    let binding = BINDING.get_or_init(|| Box::new(Binding::to(runtime)));
    #[cfg(not(test))]
    super::unwinder::find_if_loaded();
    diag::recorder::set_runtime(binding.path());
    binding.look_for_second_runtime();
    binding
}

impl Binding {
    pub(super) fn to(runtime: Found) -> Binding {
        let own = |name: &_| loader::symbol(&runtime.library, name);
        // A preload behind us could not find a runtime that is local to some plugin.
        let is_global = runtime.is_global();
        let next = |name: &_| {
            let own = own(name)?;
            Some(is_global.then(|| loader::next_symbol(name)).flatten().unwrap_or(own))
        };
        // SAFETY: the addresses are HIP's functions or their stand-ins, and `runtime` keeps HIP loaded.
        let (next, own_functions) = unsafe { (Functions::resolve(next), Functions::resolve(own)) };
        Binding {
            next,
            own: own_functions,
            // SAFETY: as above.
            kpack: unsafe { KpackReader::resolve(own) },
            // SAFETY: that is its type, and `runtime` keeps it loaded.
            hsa_system_get_info: own(c"hsa_system_get_info")
                .map(|address| unsafe { mem::transmute::<usize, SystemInfo>(address) }),
            is_hrx: [c"hipHALDeinit", c"hipHRXSetDeviceEventSink"]
                .into_iter()
                .any(|name| own(name).is_some()),
            caps: [const { OnceBox::new() }; DEVICES],
            is_ahead_of_us: runtime.is_ahead_of_us(),
            is_global: loader::first_symbol(c"hipshim_version").is_some(),
            are_exports_known: OnceBool::new(),
            runtime,
            objects_checked: AtomicU64::new(0),
            candidates_checked: AtomicU64::new(0),
            second_runtime: OnceBox::new(),
            is_announced: AtomicBool::new(false),
            is_second_announced: AtomicBool::new(false),
        }
    }

    /// For the quirks of HRX, which are known with no call into the runtime. [`DeviceCaps::has`] answers for all.
    pub(super) fn has(&self, quirk: Quirk) -> bool {
        self.is_hrx && quirk.is_of_hrx()
    }

    pub fn path(&self) -> &Path {
        &self.runtime.path
    }

    /// Says which runtime is served and whether there is a second, each once. Binding is silent, since a
    /// constructor may cause it before the program has set its variables.
    pub fn announce(&self) {
        let _tsan = TsanIgnoreGuard::begin();
        let is_new = |said: &AtomicBool| !said.load(Ordering::Relaxed) && !said.swap(true, Ordering::Relaxed);
        let runtime = diag::path_text(self.path());
        match is_new(&self.is_announced) {
            true if self.is_ahead_of_us => diag::log_line!(
                Inactive,
                "hipshim does nothing in this process, since {runtime} was loaded before it; \
                 preload hipshim, or link it before libamdhip64"
            ),
            true => diag::log_line!(Active, "hipshim {} is in front of {runtime}", env!("CARGO_PKG_VERSION")),
            false => {}
        }
        if let Some(other) = self.second_runtime.get().filter(|_| is_new(&self.is_second_announced)) {
            diag::log_line!(
                TwoRuntimes,
                "this process has two HIP runtimes, {runtime} and {}; hipshim serves only the first, and neither \
                 knows the other's memory, streams or kernels, so make everything use one",
                diag::path_text(other)
            );
        }
    }

    /// Whether a second runtime has ever been mapped. It takes a lock of the dynamic loader, as a real load does.
    pub fn look_for_second_runtime(&self) -> bool {
        if self.second_runtime.get().is_none() && !IS_FORKED.load(Ordering::Relaxed) {
            self.scan_loaded_objects();
        }
        self.second_runtime.get().is_some()
    }

    pub(super) fn scan_loaded_objects(&self) {
        let objects = loader::objects_ever_loaded();
        if self.objects_checked.load(Ordering::Acquire) == objects {
            return;
        }
        // Reopening waits for the loader's lock, whose owner may be waiting for this thread. So it is done
        // only when there is a new name.
        let candidates = FxBuildHasher.hash_one(find::candidates());
        if self.candidates_checked.load(Ordering::Acquire) != candidates
            && let Some(other) = find::all_mapped().find(|other| other.identity != self.runtime.identity)
        {
            let _ = self.second_runtime.set(Box::new(other.path));
        }
        self.candidates_checked.store(candidates, Ordering::Release);
        self.objects_checked.store(objects, Ordering::Release);
    }
}
