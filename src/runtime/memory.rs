//! Safe calls for device memory and events, which only the scratch arena makes.

use std::ffi::c_uint;

use rustc_hash::FxHashSet;

use super::Runtime;
use super::binding::Binding;
use super::calls::{Hip, call};
use super::quirks::Quirk;
use crate::hip::{Error, Event, Status, Stream};
use crate::os::Mutex;

/// Memory from `hipMalloc`. It frees only what it has allocated.
pub struct DeviceMemory {
    binding: &'static Binding,
    allocations: Mutex<FxHashSet<usize>>,
}

impl DeviceMemory {
    pub fn new(binding: &'static Binding) -> Self {
        Self { binding, allocations: Mutex::new(FxHashSet::default()) }
    }

    pub fn allocate(&self, size: usize) -> Result<usize, Error> {
        let mut address = 0;
        // SAFETY: `address` is writable.
        unsafe { call!(self, hipMalloc(&mut address, size)) }?;
        self.allocations.lock().insert(address);
        Ok(address)
    }

    pub fn free(&self, address: usize) -> Status {
        let is_ours = self.allocations.lock().remove(&address);
        // SAFETY: `allocate` gave this address, and it has not been freed since.
        if is_ours { unsafe { call!(self, hipFree(address)) } } else { Err(Error::INVALID_VALUE) }
    }
}

impl Hip {
    pub fn create_event(&self) -> Result<Event, Error> {
        const DISABLE_TIMING: c_uint = 2;
        let mut event = Event(0);
        // SAFETY: `event` is writable.
        unsafe { call!(self, hipEventCreateWithFlags(&mut event, DISABLE_TIMING)) }.map(|()| event)
    }

    pub fn destroy_event(&self, event: Event) -> Status {
        // SAFETY: an arena destroys each of its events once, when it is dropped.
        unsafe { call!(self, hipEventDestroy(event)) }
    }

    pub fn record_event(&self, event: Event, stream: Stream) -> Status {
        // SAFETY: the event lives as long as its arena, and the arena has checked the stream.
        unsafe { call!(self, hipEventRecord(event, stream)) }
    }

    pub fn query_event(&self, event: Event) -> Status {
        // SAFETY: the event lives as long as its arena.
        unsafe { call!(self, hipEventQuery(event)) }
    }

    pub fn wait_for_event(&self, event: Event) -> Status {
        // SAFETY: the event lives as long as its arena.
        unsafe { call!(self, hipEventSynchronize(event)) }
    }

    pub fn queue_wait(&self, stream: Stream, event: Event) -> Status {
        // SAFETY: the event lives as long as its arena, and the arena has checked the stream.
        unsafe { call!(self, hipStreamWaitEvent(stream, event, 0)) }
    }

    pub fn query_stream(&self, stream: Stream) -> Status {
        // SAFETY: the arena has checked the stream.
        unsafe { call!(self, hipStreamQuery(stream)) }
    }

    /// Whether [`Self::query_stream`] covers all the work that `stream` is ordered after.
    ///
    /// On NULL it covers the blocking streams. On a blocking stream, HIP 6 leaves
    /// out NULL. Querying NULL as well does not help: that makes every blocking stream wait for the others.
    pub fn query_is_conclusive(&self, stream: Stream) -> bool {
        const NON_BLOCKING: c_uint = 1;
        match stream {
            Stream::NULL => !self.binding.has(Quirk::NullQueryMayMissStreams),
            Stream::PER_THREAD => false,
            _ => {
                let mut flags = 0;
                // SAFETY: the arena has checked the stream, and `flags` is writable.
                let asked = unsafe { call!(self, hipStreamGetFlags(stream, &mut flags)) };
                asked.is_ok() && flags & NON_BLOCKING != 0
            }
        }
    }

    /// True also when the capture has been invalidated, but not yet ended.
    pub fn is_capturing(&self, stream: Stream) -> Result<bool, Error> {
        let mut capture = 0;
        // SAFETY: the arena has checked the stream, and `capture` is writable.
        unsafe { call!(self, hipStreamIsCapturing(stream, &mut capture)) }.map(|()| capture != 0)
    }

    /// Runs calls that the program did not ask for. They may fail without leaving it an error, and may
    /// allocate without invalidating a capture on another stream.
    pub fn without_side_effects<T>(&self, calls: impl FnOnce() -> T) -> T {
        self.in_relaxed_capture_mode(|| {
            let had_no_error = self.peek().is_ok();
            let result = calls();
            if had_no_error {
                self.clear_error();
            }
            result
        })
    }
}
