//! Which runtime each caller would reach without hipshim. It differs only in a process with several.

use std::hash::BuildHasher;
use std::sync::atomic::{AtomicU64, Ordering};

use once_cell::race::OnceBox;
use rustc_hash::FxBuildHasher;

use super::binding::{self, Binding};
use super::{find, loader};
use crate::os::{self, AddressCache, TsanIgnoreGuard, catch_panic};

/// Callers of any further runtime go to the served one.
const MOST_OTHER_RUNTIMES: usize = 3;

/// Return addresses, of calls that go to the served runtime and to each other one.
static SERVED: AddressCache = AddressCache::new();
static OTHERS: [(OnceBox<Binding>, AddressCache); MOST_OTHER_RUNTIMES] =
    [const { (OnceBox::new(), AddressCache::new()) }; MOST_OTHER_RUNTIMES];

/// Whether a call that returns to `caller` is known to be for the served runtime.
#[inline]
pub fn is_served(caller: usize) -> bool {
    SERVED.contains(caller)
}

/// The runtime of `caller`, unless that is the served one. The answer is cached.
pub fn other_runtime(caller: usize) -> Option<&'static Binding> {
    if let Some((other, _)) = OTHERS.iter().find(|(_, callers)| callers.contains(caller)) {
        return other.get();
    }
    let served = served_for(caller)?;
    let other = may_have_other_runtime(served, caller).then(|| look_up(served, caller)).flatten();
    served.announce();
    other.map_or(&SERVED, |(_, callers)| callers).insert(caller);
    other?.0.get()
}

/// False in a process with one runtime. It takes no lock of the dynamic loader, since the bare call takes none, and
/// the holder of such a lock may be waiting for this thread.
fn may_have_other_runtime(served: &Binding, caller: usize) -> bool {
    /// The hashes of the paths of libraries that have called. Whatever those link was mapped by then.
    static CHECKED_LIBRARIES: AddressCache = AddressCache::new();
    if served.second_runtime.get().is_some() {
        return true;
    }
    let Some(library) = os::file_mapped_at(caller) else { return false };
    let library = FxBuildHasher.hash_one(&library) as usize;
    if CHECKED_LIBRARIES.contains(library) {
        return false;
    }
    let mut runtimes = os::mapped_files(find::has_usual_name);
    runtimes.dedup();
    let is_alone = runtimes.len() <= usize::from(find::has_usual_name(served.path()));
    if is_alone {
        CHECKED_LIBRARIES.insert(library);
    }
    !is_alone
}

/// [`other_runtime`] for a constructor. It says nothing, and works in a forked child, since `dlopen` just did.
pub fn other_runtime_of_new_library(caller: usize) -> Option<&'static Binding> {
    let served = served_for(caller)?;
    served.scan_loaded_objects();
    look_up(served, caller)?.0.get()
}

/// The served runtime, which becomes that of `caller` if there is none yet. It opens nothing.
fn served_for(caller: usize) -> Option<&'static Binding> {
    binding::bound().or_else(|| catch_panic(|| find::mapped(Some(caller))).ok()?.map(binding::adopt))
}

fn look_up(served: &Binding, caller: usize) -> Option<&'static (OnceBox<Binding>, AddressCache)> {
    let _tsan = TsanIgnoreGuard::begin();
    if !served.look_for_second_runtime() {
        return None;
    }
    forget_callers_after_dlopen();
    let runtime = catch_panic(|| find::linked_by(caller)).ok()??;
    let identity = runtime.identity;
    if identity == served.runtime.identity {
        return None;
    }
    let is_it =
        |other: &OnceBox<Binding>| other.get().is_some_and(|other| other.runtime.identity == identity);
    OTHERS.iter().find(|(other, _)| is_it(other)).or_else(|| {
        let mut unplaced = Some(Box::new(Binding::to(runtime)));
        OTHERS.iter().find(|(other, _)| {
            unplaced = unplaced.take().and_then(|binding| other.set(binding).err());
            is_it(other)
        })
    })
}

/// A new library may have the addresses of one that was closed.
fn forget_callers_after_dlopen() {
    static OBJECTS: AtomicU64 = AtomicU64::new(0);
    let objects = loader::objects_ever_loaded();
    if OBJECTS.swap(objects, Ordering::Relaxed) != objects {
        SERVED.clear();
        OTHERS.iter().for_each(|(_, callers)| callers.clear());
    }
}
