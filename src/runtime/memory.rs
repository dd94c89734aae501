//! Safe calls for device memory and events, which only the scratch arena makes.

use std::ffi::c_uint;

use rustc_hash::FxHashSet;

use super::Runtime;
use super::binding::Binding;
use super::calls::{Hip, call};
use super::quirks::Quirk;
use crate::hip::{Error, Status, Stream};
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

/// Events that are known by their index, and live until this is dropped. So no call can name a destroyed one.
pub struct Events {
    binding: &'static Binding,
    handles: Mutex<Vec<usize>>,
}

impl Events {
    pub fn new(binding: &'static Binding) -> Self {
        Self { binding, handles: Mutex::new(Vec::new()) }
    }

    pub fn create(&self) -> Result<usize, Error> {
        const DISABLE_TIMING: c_uint = 2;
        let mut handle = 0;
        // SAFETY: `handle` is writable.
        unsafe { call!(self, hipEventCreateWithFlags(&mut handle, DISABLE_TIMING)) }?;
        let mut handles = self.handles.lock();
        handles.push(handle);
        Ok(handles.len() - 1)
    }

    pub fn call(&self, index: usize, call: EventCall) -> Status {
        let event = *self.handles.lock().get(index).ok_or(Error::INVALID_HANDLE)?;
        // SAFETY: the event is live, and the arena has checked the stream.
        unsafe {
            match call {
                EventCall::Record(stream) => call!(self, hipEventRecord(event, stream)),
                EventCall::Query => call!(self, hipEventQuery(event)),
                EventCall::Synchronize => call!(self, hipEventSynchronize(event)),
                EventCall::StreamWait(stream) => call!(self, hipStreamWaitEvent(stream, event, 0)),
            }
        }
    }
}

pub enum EventCall {
    Record(Stream),
    Query,
    Synchronize,
    StreamWait(Stream),
}

impl Drop for Events {
    fn drop(&mut self) {
        let handles = std::mem::take(&mut *self.handles.lock());
        for event in handles {
            // SAFETY: the event is live, and nothing can name it any more.
            _ = Hip::new(self.binding)
                .without_side_effects(|| unsafe { call!(self, hipEventDestroy(event)) });
        }
    }
}

impl Hip {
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
