//! The arena on HIP: what a stream handle means, and which events are safe to query.

use hipshim_scratch::{self as scratch, Arena, Device, Lock, Queue, Region};

use crate::hip::{self, Error, Status, Stream, status};
use crate::os::{Mutex, catch_panic, thread_number};
use crate::runtime::{Binding, DeviceMemory, EventCall, Events, Hip, Quirk, Runtime};

pub type HipArena = Arena<HipDevice>;

/// Where regions come from.
pub trait Backing: Send + Sync {
    fn allocate(&self, size: usize) -> Result<usize, Error>;
    fn release(&self, region: Region);
}

impl Backing for DeviceMemory {
    fn allocate(&self, size: usize) -> Result<usize, Error> {
        DeviceMemory::allocate(self, size)
    }

    /// It fails only if the memory is gone already, as after a reset.
    fn release(&self, region: Region) {
        _ = self.free(region.address);
    }
}

pub struct HipDevice {
    binding: &'static Binding,
    ordinal: hip::Device,
    backing: Box<dyn Backing>,
    events: Events,
    any_capture_is_open: fn() -> bool,
    /// Never recorded. Waiting for it puts a blocking stream behind any work on NULL, which makes a query of
    /// that stream conclusive, and queues nothing otherwise. `None` where the runtime is not known to do so.
    unrecorded_event: Option<usize>,
    must_check_for_destroyed_streams: bool,
}

/// What `stream` stands for on this thread.
pub fn queue_of(stream: Stream) -> Queue {
    match stream {
        Stream::PER_THREAD => Queue::PerThread { thread: thread_number() },
        // The same stream, by a handle that more of HIP's functions survive.
        Stream::LEGACY => Queue::Handle(Stream::NULL.0),
        Stream(handle) => Queue::Handle(handle),
    }
}

/// Another thread's own stream has no handle on this one.
fn handle_of(queue: Queue) -> Option<Stream> {
    match queue {
        Queue::Handle(handle) => Some(Stream(handle)),
        Queue::PerThread { thread } => (thread == thread_number()).then_some(Stream::PER_THREAD),
    }
}

impl HipDevice {
    /// The device that is current. With no `backing`, regions come from `hipMalloc`.
    pub fn new(
        binding: &'static Binding,
        backing: Option<Box<dyn Backing>>,
        any_capture_is_open: fn() -> bool,
    ) -> Result<Self, Error> {
        let hip = Hip::new(binding);
        let ordinal = hip.current_device()?;
        let (caps, events) = (hip.caps(ordinal), Events::new(binding));
        let unrecorded_event =
            caps.has(Quirk::OrdersByUnrecordedEvent).then(|| events.create()).transpose()?;
        let must_check_for_destroyed_streams = caps.has(Quirk::AcceptsDestroyedStream);
        Ok(HipDevice {
            binding,
            ordinal,
            backing: backing.unwrap_or_else(|| Box::new(DeviceMemory::new(binding))),
            events,
            any_capture_is_open,
            unrecorded_event,
            must_check_for_destroyed_streams,
        })
    }

    /// The queue behind `stream`, if this thread may allocate and free on it.
    pub fn check_stream(&self, stream: Stream) -> Result<Queue, Error> {
        let queue = queue_of(stream);
        let stream = handle_of(queue).unwrap_or(stream);
        if self.hip().current_device()? != self.ordinal {
            return Err(Error::INVALID_DEVICE);
        }
        let device = self.hip().device_of(stream);
        if device.is_none() && self.must_check_for_destroyed_streams {
            return Err(Error::CONTEXT_IS_DESTROYED); // what the next call gives on earlier releases
        }
        if self.hip().is_capturing(stream)? {
            return Err(Error::CAPTURE_UNSUPPORTED);
        }
        if device.is_some_and(|device| device != self.ordinal) {
            Err(Error::INVALID_DEVICE)
        } else {
            Ok(queue)
        }
    }

    fn hip(&self) -> Hip {
        Hip::new(self.binding)
    }

    /// From HIP 6, querying an event invalidates a capture on its stream, even one begun after the event.
    fn unless_capturing(&self, event: usize, recorded_on: Queue, call: EventCall) -> Status {
        self.hip().without_side_effects(|| {
            let is_capturing = match handle_of(recorded_on) {
                Some(stream) => self.hip().is_capturing(stream) == Ok(true),
                None => (self.any_capture_is_open)(),
            };
            if is_capturing { Err(Error::CAPTURE_UNSUPPORTED) } else { self.events.call(event, call) }
        })
    }
}

impl Device for HipDevice {
    type Lock<T> = Mutex<T>;

    fn current_thread() -> u64 {
        thread_number()
    }

    fn allocate(&self, size: usize) -> Result<usize, scratch::Error> {
        Ok(self.hip().without_side_effects(|| self.backing.allocate(size))?)
    }

    fn release(&self, region: Region) {
        self.hip().without_side_effects(|| self.backing.release(region))
    }

    fn is_idle(&self, stream: Queue) -> bool {
        let (hip, Some(stream)) = (self.hip(), handle_of(stream)) else { return false };
        let catch_up = || {
            self.unrecorded_event
                .is_some_and(|event| self.events.call(event, EventCall::StreamWait(stream)).is_ok())
        };
        hip.without_side_effects(|| {
            (hip.query_is_conclusive(stream) || catch_up()) && hip.query_stream(stream).is_ok()
        })
    }

    fn create_event(&self) -> Result<scratch::EventHandle, scratch::Error> {
        Ok(scratch::EventHandle(self.events.create()?))
    }

    fn record(&self, event: scratch::EventHandle, stream: Queue) -> scratch::Status {
        Ok(self.events.call(event.0, EventCall::Record(handle_of(stream).ok_or(Error::INVALID_HANDLE)?))?)
    }

    fn has_finished(&self, event: scratch::EventHandle, recorded_on: Queue) -> bool {
        self.unless_capturing(event.0, recorded_on, EventCall::Query).is_ok()
    }

    fn wait(&self, event: scratch::EventHandle, recorded_on: Queue) -> scratch::Status {
        Ok(self.unless_capturing(event.0, recorded_on, EventCall::Synchronize)?)
    }
}

impl<T> Lock<T> for Mutex<T> {
    fn new(value: T) -> Self {
        Mutex::new(value)
    }

    fn with<R>(&self, work: impl FnOnce(&mut T) -> R) -> Result<R, scratch::Error> {
        Ok(catch_panic(|| work(&mut self.lock()))?)
    }
}

impl From<Error> for scratch::Error {
    fn from(error: Error) -> Self {
        match error {
            Error::OUT_OF_MEMORY => Self::OutOfMemory,
            Error::CAPTURE_UNSUPPORTED => Self::Capturing,
            other => Self::Device(other.number()),
        }
    }
}

impl From<scratch::Error> for Error {
    fn from(error: scratch::Error) -> Self {
        match error {
            scratch::Error::OutOfMemory => Self::OUT_OF_MEMORY,
            scratch::Error::Capturing => Self::CAPTURE_UNSUPPORTED,
            scratch::Error::NotAllocated => Self::INVALID_VALUE,
            scratch::Error::InUse => Self::ILLEGAL_STATE,
            scratch::Error::Closed => Self::INVALID_HANDLE,
            scratch::Error::Device(number) => status(number).err().unwrap_or(Self::UNKNOWN),
        }
    }
}
