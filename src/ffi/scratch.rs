//! `hipshim_scratch_*`.
//!
//! Call path: the export here, the arena of `crates/scratch`, and `tuning::scratch`.
//!
//! These do not enter the shim as the other exports do: a backing allocator is the program's own code, and
//! its module calls must go through the table.

use std::ffi::c_void;
use std::ptr;

use ::hipshim_scratch::{Arena, Region};

use super::process::{self, ARENAS};
use super::{hipError_t, hipStream_t, pointers};
use crate::hip::{Error, Status, Stream, returned, status};
use crate::runtime;
use crate::tuning::scratch::{Backing, HipDevice, queue_of};

/// Stream-ordered workspace on one device: best fit with coalescing, over regions that grow geometrically.
pub struct hipshim_scratch;

/// A framework's own allocator, as the source of an arena's regions. Its functions run with no lock held,
/// perhaps on several threads at once, and may call HIP and hipshim. A C++ exception reaches the caller.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct hipshim_allocator {
    /// Set this to `sizeof` the struct.
    pub struct_size: usize,
    pub context: *mut c_void,
    /// Gives device memory of any alignment that is ready for use on any stream. After `hipErrorOutOfMemory`
    /// the arena tries other means; any other error goes to its caller.
    pub allocate: Option<
        unsafe extern "C-unwind" fn(context: *mut c_void, size: usize, out: *mut *mut c_void) -> hipError_t,
    >,
    /// Takes a region back, with the size that was asked for. The work before its frees has finished.
    pub deallocate:
        Option<unsafe extern "C-unwind" fn(context: *mut c_void, region: *mut c_void, size: usize)>,
}

#[repr(C)]
pub struct hipshim_scratch_stats {
    /// Set this to `sizeof` the struct before the call.
    pub struct_size: usize,
    /// What the arena holds of the backing.
    pub regions: u64,
    pub reserved_bytes: u64,
    /// What is out. Each block counts as a multiple of 256 bytes.
    pub blocks: u64,
    pub used_bytes: u64,
    pub peak_used_bytes: u64,
    /// Blocks ever handed out.
    pub allocations: u64,
    /// Regions ever obtained.
    pub backing_allocations: u64,
}

/// Makes an empty arena for the current device. `backing` is copied, and NULL means `hipMalloc`. The arena
/// holds at most `limit` bytes of it; 0 means no limit.
#[unsafe(no_mangle)]
pub unsafe extern "C-unwind" fn hipshim_scratch_create(
    out: *mut *mut hipshim_scratch,
    backing: *const hipshim_allocator,
    limit: usize,
) -> hipError_t {
    let create = || {
        // SAFETY: `backing` is null or has the size that it states.
        let backing = unsafe { read_backing(backing) }?;
        process::modules(); // reads the settings, which may name the runtime
        let device =
            HipDevice::new(runtime::bind(None)?, backing, || process::modules().any_capture_is_open())?;
        Ok(ARENAS.insert(Arena::new(device, if limit == 0 { usize::MAX } else { limit })))
    };
    // SAFETY: `out` is null or writable.
    returned(unsafe { pointers::produce(out, create) })
}

/// A 256-byte aligned block for work queued on `stream` from now on. A `size` of 0 gives NULL. When the arena
/// cannot grow, this waits for other streams' frees and gives back empty regions before it reports
/// `hipErrorOutOfMemory`. A capturing stream gives `hipErrorStreamCaptureUnsupported`, and another current
/// device, or its stream, `hipErrorInvalidDevice`.
#[unsafe(no_mangle)]
pub unsafe extern "C-unwind" fn hipshim_scratch_alloc(
    scratch: *mut hipshim_scratch,
    size: usize,
    stream: hipStream_t,
    out: *mut *mut c_void,
) -> hipError_t {
    let alloc = || {
        let arena = ARENAS.get(scratch)?;
        let queue = arena.device().check_stream(stream)?;
        if size == 0 {
            Ok(ptr::null_mut())
        } else {
            Ok(ptr::with_exposed_provenance_mut(arena.alloc(size, queue)?))
        }
    };
    // SAFETY: `out` is null or writable.
    returned(unsafe { pointers::produce(out, alloc) })
}

/// Frees a block as of the work now queued on `stream`, which may reuse it at once; other streams get it when
/// that work has finished. NULL is ignored, and anything else that is not out gives `hipErrorInvalidValue`.
/// Streams and devices are refused as in `hipshim_scratch_alloc`, and the block then stays out.
#[unsafe(no_mangle)]
pub extern "C-unwind" fn hipshim_scratch_free(
    scratch: *mut hipshim_scratch,
    block: *mut c_void,
    stream: hipStream_t,
) -> hipError_t {
    returned(ARENAS.get(scratch).and_then(|arena| {
        if block.is_null() {
            return Ok(());
        }
        arena.free(block.addr(), arena.device().check_stream(stream)?)?;
        if stream == Stream::PER_THREAD {
            _ = OWN_STREAM.try_with(|_| ());
        }
        Ok(())
    }))
}

/// Gives back each region that has no block out, after waiting for the work before its frees. One that would
/// mean waiting for a capturing stream stays, and gives `hipErrorStreamCaptureUnsupported`.
#[unsafe(no_mangle)]
pub extern "C-unwind" fn hipshim_scratch_trim(scratch: *mut hipshim_scratch) -> hipError_t {
    returned(ARENAS.get(scratch).and_then(|arena| Ok(arena.trim()?)))
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn hipshim_scratch_get_stats(
    scratch: *mut hipshim_scratch,
    stats: *mut hipshim_scratch_stats,
) -> hipError_t {
    let count = || {
        let stats = ARENAS.get(scratch)?.stats()?;
        Ok(hipshim_scratch_stats {
            struct_size: size_of::<hipshim_scratch_stats>(),
            regions: stats.regions as u64,
            reserved_bytes: stats.reserved_bytes as u64,
            blocks: stats.blocks as u64,
            used_bytes: stats.used_bytes as u64,
            peak_used_bytes: stats.peak_used_bytes as u64,
            allocations: stats.allocations,
            backing_allocations: stats.backing_allocations,
        })
    };
    // SAFETY: `stats` is null or has the size that it states.
    returned(unsafe { pointers::fill(stats, count) })
}

/// Trims the arena and ends it; from then on it gives `hipErrorInvalidHandle`. With blocks still out this gives
/// `hipErrorIllegalState`, and the arena stays usable. Destroy an arena before `hipDeviceReset`.
#[unsafe(no_mangle)]
pub extern "C-unwind" fn hipshim_scratch_destroy(scratch: *mut hipshim_scratch) -> hipError_t {
    returned(
        ARENAS
            .get(scratch)
            .and_then(|arena| Ok(arena.close()?))
            .and_then(|()| ARENAS.remove(scratch).map(drop)),
    )
}

/// Waits for the frees on a stream before `destroy` ends it. That would wait for the same work, but afterwards
/// HIP 6 reads the freed stream whenever one of its events is queried.
pub(super) fn destroying(stream: Stream, destroy: impl FnOnce() -> Status) -> Status {
    // These are not streams that a program can destroy.
    if stream.default_as_null() == Stream::NULL {
        return destroy();
    }
    process::modules(); // registers the fork handlers
    let arenas = ARENAS.all();
    let detach = |arena| Some((arena, Arena::detach(arena, queue_of(stream)).ok()?));
    let detached: Vec<_> = arenas.iter().map(|arena| &**arena).filter_map(detach).collect();
    // If `destroy` fails or throws, the stream still exists and may still be working.
    let detached = scopeguard::guard(detached, |detached| {
        detached.into_iter().for_each(|(arena, frees)| _ = arena.reattach(frees));
    });
    destroy()?;
    for (arena, frees) in scopeguard::ScopeGuard::into_inner(detached) {
        _ = arena.reclaim(frees);
    }
    Ok(())
}

/// Waits for the frees on `hipStreamPerThread`. The runtime destroys it from a `thread_local` that was made
/// earlier, and so goes later; a key destructor would come after both.
struct OwnStream;

impl Drop for OwnStream {
    fn drop(&mut self) {
        for arena in ARENAS.all() {
            _ = arena.detach(queue_of(Stream::PER_THREAD));
        }
    }
}

thread_local!(static OWN_STREAM: OwnStream = const { OwnStream });

/// # Safety
/// `allocator` is null or has the size that it states, and its functions are as the header describes.
unsafe fn read_backing(allocator: *const hipshim_allocator) -> Result<Option<Box<dyn Backing>>, Error> {
    if allocator.is_null() {
        return Ok(None);
    }
    // SAFETY: by this function's contract; the whole is read only if it is that large.
    let whole = unsafe { ((*allocator).struct_size >= size_of::<hipshim_allocator>()).then(|| *allocator) };
    match whole {
        Some(whole) if whole.allocate.is_some() && whole.deallocate.is_some() => Ok(Some(Box::new(whole))),
        _ => Err(Error::INVALID_VALUE),
    }
}

// SAFETY: the header says that its functions are called from any thread.
unsafe impl Send for hipshim_allocator {}
// SAFETY: ... and from several at once.
unsafe impl Sync for hipshim_allocator {}

impl Backing for hipshim_allocator {
    fn allocate(&self, size: usize) -> Result<usize, Error> {
        let allocate = self.allocate.ok_or(Error::INVALID_VALUE)?;
        let mut region = ptr::null_mut();
        // SAFETY: this is the program's function with its own context, and `region` is writable.
        status(unsafe { allocate(self.context, size, &mut region) })?;
        if region.is_null() { Err(Error::OUT_OF_MEMORY) } else { Ok(region.expose_provenance()) }
    }

    fn release(&self, Region { address, size }: Region) {
        if let Some(deallocate) = self.deallocate {
            // SAFETY: as in `allocate`, which gave this region.
            unsafe { deallocate(self.context, ptr::with_exposed_provenance_mut(address), size) };
        }
    }
}
