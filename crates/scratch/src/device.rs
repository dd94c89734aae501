//! What an arena needs of a device, and of the process that it runs in.

pub trait Device {
    type Lock<T>: Lock<T>;

    /// A number that no other thread has or will have.
    fn current_thread() -> u64;
    fn allocate(&self, size: usize) -> Result<usize, Error>;
    fn release(&self, region: Region);
    /// Whether all work that the stream is ordered after has finished. False when in doubt.
    fn is_idle(&self, stream: Queue) -> bool;
    /// It lasts as long as the device.
    fn create_event(&self) -> Result<EventHandle, Error>;
    fn record(&self, event: EventHandle, stream: Queue) -> Status;
    /// False also when that cannot be found out now.
    fn has_finished(&self, event: EventHandle, recorded_on: Queue) -> bool;
    /// [`Error::Capturing`] while the stream is being captured.
    fn wait(&self, event: EventHandle, recorded_on: Queue) -> Status;
}

/// A mutex. The shim brings its own, since ThreadSanitizer cannot see the standard library's.
pub trait Lock<T> {
    fn new(value: T) -> Self;
    /// `work` never calls the device, so a panic in it may be caught and returned as an error.
    fn with<R>(&self, work: impl FnOnce(&mut T) -> R) -> Result<R, Error>;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Error {
    OutOfMemory,
    /// It would mean waiting for a stream that is being captured.
    Capturing,
    /// The address is not the start of an allocated block.
    NotAllocated,
    /// The arena cannot close while it has blocks or regions.
    InUse,
    Closed,
    /// Any other failure, by the device's own code for it.
    Device(i32),
}

pub type Status = Result<(), Error>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct EventHandle(pub usize);

/// One allocation of the device, as it was handed over.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Region {
    pub address: usize,
    pub size: usize,
}

/// What a stream handle stands for: a queue of work that runs in order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Queue {
    Handle(usize),
    /// `hipStreamPerThread`: one handle, but another stream on each thread.
    PerThread {
        thread: u64,
    },
}
