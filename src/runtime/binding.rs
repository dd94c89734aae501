//! The one runtime that this process's calls go to. It is chosen on first use and never let go.

use std::hash::BuildHasher;
use std::path::Path;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use once_cell::race::OnceBox;
use rustc_hash::FxBuildHasher;

use super::find::{self, Found};
use super::{DeviceCaps, Functions, loader};
use crate::diag::{self, Message};
use crate::hip::Error;
use crate::os::Unwatched;

/// A device beyond these is [`DeviceCaps::UNKNOWN`].
const DEVICES: usize = 256;

// Threads race rather than wait: one of them may hold the loader's lock, which the others need to finish.
static BINDING: OnceBox<Binding> = OnceBox::new();
static IS_FORKED: AtomicBool = AtomicBool::new(false);

pub struct Binding {
    /// What the program would call without us, which may be another preload.
    pub next: Functions,
    /// The runtime's own.
    pub own: Functions,
    pub(super) is_hrx: bool,
    pub(super) caps: [OnceBox<DeviceCaps>; DEVICES],
    runtime: Found,
    objects_checked: AtomicU64,
    candidates_checked: AtomicU64,
    rival_reported: AtomicBool,
}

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
    match crate::os::catch_panic(|| find::mapped(caller).map_or_else(find::open, Ok))? {
        Ok(runtime) => Ok(adopt(runtime)),
        Err(why) => {
            diag::fail(Message::NoRuntime { why });
            Err(Error::NO_DEVICE)
        }
    }
}

/// The runtime, for a program that has just looked up the HIP function at `address`.
pub fn bind_to_owner_of(address: usize) -> Option<&'static Binding> {
    let binding = bound().or_else(|| find::global().or_else(|| find::through(address)).map(adopt))?;
    binding.look_for_rivals();
    Some(binding)
}

/// Notes that this is a forked child, where the loader's list may have been left locked.
pub fn forked() {
    IS_FORKED.store(true, Ordering::Relaxed);
}

fn adopt(runtime: Found) -> &'static Binding {
    let _unwatched = Unwatched::begin();
    let won = BINDING.set(Box::new(Binding::to(runtime))).is_ok();
    #[expect(clippy::expect_used, reason = "it was set just above, by this thread or another")]
    let binding = bound().expect("a binding");
    if won {
        diag::say(&Message::Active { runtime: binding.path().into() });
        binding.look_for_rivals();
    }
    binding
}

impl Binding {
    fn to(runtime: Found) -> Binding {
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
            is_hrx: [c"hipHALDeinit", c"hipHRXSetDeviceEventSink"]
                .into_iter()
                .any(|name| own(name).is_some()),
            caps: [const { OnceBox::new() }; DEVICES],
            runtime,
            objects_checked: AtomicU64::new(0),
            candidates_checked: AtomicU64::new(0),
            rival_reported: AtomicBool::new(false),
        }
    }

    pub fn path(&self) -> &Path {
        &self.runtime.path
    }

    /// Warns, once, if a second runtime has been mapped. It is cheap while no library was loaded.
    pub fn look_for_rivals(&self) {
        if IS_FORKED.load(Ordering::Relaxed) || self.rival_reported.load(Ordering::Relaxed) {
            return;
        }
        let objects = loader::objects_ever_loaded();
        if self.objects_checked.swap(objects, Ordering::Relaxed) == objects {
            return;
        }
        // Reopening waits for the loader's lock, whose holder may be waiting for this thread. So it is done
        // only when there is a new name.
        let candidates = FxBuildHasher.hash_one(find::candidates());
        if self.candidates_checked.swap(candidates, Ordering::Relaxed) != candidates
            && let Some(rival) = find::all_mapped().find(|other| other.identity != self.runtime.identity)
            && !self.rival_reported.swap(true, Ordering::Relaxed)
        {
            diag::say(&Message::TwoRuntimes { used: self.path().into(), other: rival.path });
        }
    }
}
