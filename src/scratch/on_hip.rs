//! The arena on HIP: what a stream handle means, and which events are safe to ask about.

use super::{Arena, Device, Queue, Region};
use crate::hip::{self, Error, Event, Status, Stream};
use crate::os::thread_number;
use crate::runtime::{Binding, Hip, Quirk, Runtime};

pub type HipArena = Arena<HipDevice>;

/// Where regions come from.
pub trait Backing: Send + Sync {
    fn allocate(&self, size: usize) -> Result<usize, Error>;
    fn release(&self, region: Region);
}

pub struct HipDevice {
    binding: &'static Binding,
    ordinal: hip::Device,
    /// `hipMalloc` if there is none.
    backing: Option<Box<dyn Backing>>,
    any_capture_is_open: fn() -> bool,
    /// Never recorded. Waiting for it puts a blocking stream behind any work on NULL, which makes a query of
    /// that stream conclusive, and queues nothing otherwise. `None` where the runtime is not known to do so.
    blank_event: Option<Event>,
}

impl Queue {
    /// What `stream` stands for on this thread.
    pub fn of(stream: Stream) -> Queue {
        match stream {
            Stream::PER_THREAD => Queue::PerThread { thread: thread_number() },
            // The same stream, by a handle that more of HIP's functions survive.
            Stream::LEGACY => Queue::Handle(Stream::NULL.0),
            Stream(handle) => Queue::Handle(handle),
        }
    }

    /// Another thread's own stream has no handle on this one.
    fn handle(self) -> Option<Stream> {
        match self {
            Queue::Handle(handle) => Some(Stream(handle)),
            Queue::PerThread { thread } => (thread == thread_number()).then_some(Stream::PER_THREAD),
        }
    }
}

impl HipDevice {
    /// The device that is current.
    pub fn new(
        binding: &'static Binding,
        backing: Option<Box<dyn Backing>>,
        any_capture_is_open: fn() -> bool,
    ) -> Result<Self, Error> {
        let hip = Hip::new(binding);
        let ordinal = hip.current_device()?;
        let is_of_use = hip.caps(ordinal).has(Quirk::OrdersByUnrecordedEvent);
        let blank_event = is_of_use.then(|| hip.create_event()).transpose()?;
        Ok(HipDevice { binding, ordinal, backing, any_capture_is_open, blank_event })
    }

    /// The queue behind `stream`, if this thread may allocate and free on it.
    pub fn admit(&self, stream: Stream) -> Result<Queue, Error> {
        let queue = Queue::of(stream);
        let stream = queue.handle().unwrap_or(stream);
        if self.hip().current_device()? != self.ordinal {
            return Err(Error::INVALID_DEVICE);
        }
        if self.hip().is_capturing(stream)? {
            return Err(Error::CAPTURE_UNSUPPORTED);
        }
        match self.hip().device_of(stream) {
            Some(ordinal) if ordinal != self.ordinal => Err(Error::INVALID_DEVICE),
            _ => Ok(queue),
        }
    }

    fn hip(&self) -> Hip {
        Hip::new(self.binding)
    }

    /// From HIP 6, asking about an event ruins a capture on its stream, even one that began after the event.
    fn ask_about(&self, recorded_on: Queue, ask: impl FnOnce() -> Status) -> Status {
        self.hip().discreetly(|| {
            let is_capturing = match recorded_on.handle() {
                Some(stream) => self.hip().is_capturing(stream) == Ok(true),
                None => (self.any_capture_is_open)(),
            };
            if is_capturing { Err(Error::CAPTURE_UNSUPPORTED) } else { ask() }
        })
    }
}

impl Drop for HipDevice {
    fn drop(&mut self) {
        if let Some(event) = self.blank_event {
            self.destroy_event(event);
        }
    }
}

impl Device for HipDevice {
    fn allocate(&self, size: usize) -> Result<usize, Error> {
        self.hip().discreetly(|| match &self.backing {
            Some(backing) => backing.allocate(size),
            None => self.hip().malloc(size),
        })
    }

    fn release(&self, region: Region) {
        self.hip().discreetly(|| match &self.backing {
            Some(backing) => backing.release(region),
            // It fails only if the memory is gone already, as after a reset.
            None => _ = self.hip().free(region.address),
        })
    }

    fn is_idle(&self, stream: Queue) -> bool {
        let (hip, Some(stream)) = (self.hip(), stream.handle()) else { return false };
        let catch_up = || self.blank_event.is_some_and(|event| hip.queue_wait(stream, event).is_ok());
        hip.discreetly(|| (hip.query_is_conclusive(stream) || catch_up()) && hip.query_stream(stream).is_ok())
    }

    fn create_event(&self) -> Result<Event, Error> {
        self.hip().create_event()
    }

    fn destroy_event(&self, event: Event) {
        _ = self.hip().discreetly(|| self.hip().destroy_event(event));
    }

    fn record(&self, event: Event, stream: Queue) -> Status {
        self.hip().record_event(event, stream.handle().ok_or(Error::INVALID_HANDLE)?)
    }

    fn has_finished(&self, event: Event, recorded_on: Queue) -> bool {
        self.ask_about(recorded_on, || self.hip().query_event(event)).is_ok()
    }

    fn wait(&self, event: Event, recorded_on: Queue) -> Status {
        self.ask_about(recorded_on, || self.hip().wait_for_event(event))
    }
}
