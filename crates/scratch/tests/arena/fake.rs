//! A device whose streams finish only when a test, or a wait, makes them.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Mutex, MutexGuard};

use hipshim_scratch::{ALIGNMENT, Device, Error, EventHandle, Lock, Queue, Region, Status};

/// The `count`th piece of work on a stream.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Mark {
    pub stream: Queue,
    pub count: u64,
}

#[derive(Default)]
pub struct State {
    pub regions: Vec<Region>,
    pub events: Vec<Option<Mark>>,
    pub queued: BTreeMap<Queue, u64>,
    pub finished: BTreeMap<Queue, u64>,
    pub capturing: Option<Queue>,
    pub waits: usize,
    pub destroyed: Vec<Queue>,
    /// Queries of an event whose stream had been destroyed.
    pub late_queries: usize,
    pub before_next_query: Option<Box<dyn FnOnce() + Send>>,
    next_address: usize,
}

impl State {
    pub fn has_passed(&self, mark: Mark) -> bool {
        self.finished.get(&mark.stream).copied().unwrap_or(0) >= mark.count
    }

    pub fn launch(&mut self, stream: Queue) {
        *self.queued.entry(stream).or_default() += 1;
    }

    pub fn finish(&mut self, mark: Mark) {
        let finished = self.finished.entry(mark.stream).or_default();
        *finished = mark.count.max(*finished);
    }

    pub fn last_mark(&self, stream: Queue) -> Mark {
        Mark { stream, count: self.queued.get(&stream).copied().unwrap_or(0) }
    }

    pub fn reserved(&self) -> usize {
        self.regions.iter().map(|region| region.size).sum()
    }

    fn refuse_capture(&self, stream: Queue) -> Status {
        if self.capturing == Some(stream) { Err(Error::Capturing) } else { Ok(()) }
    }
}

pub struct Fake {
    memory: usize,
    misalignment: usize,
    state: Mutex<State>,
}

impl Fake {
    pub fn new(memory: usize, misalignment: usize) -> Fake {
        Fake { memory, misalignment, state: Mutex::default() }
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    /// The state for a query of `event`. HIP 6 reads the event's stream to answer one.
    fn queried(&self, event: EventHandle) -> MutexGuard<'_, State> {
        let hook = self.state().before_next_query.take();
        if let Some(hook) = hook {
            hook();
        }
        let mut state = self.state();
        let stream = state.events[event.0].unwrap().stream;
        state.late_queries += usize::from(state.destroyed.contains(&stream));
        state
    }
}

pub struct StdLock<T>(Mutex<T>);

impl<T> Lock<T> for StdLock<T> {
    fn new(value: T) -> Self {
        StdLock(Mutex::new(value))
    }

    fn with<R>(&self, work: impl FnOnce(&mut T) -> R) -> Result<R, Error> {
        Ok(work(&mut self.0.lock().unwrap()))
    }
}

impl Device for Fake {
    type Lock<T> = StdLock<T>;

    fn current_thread() -> u64 {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        thread_local!(static NUMBER: u64 = NEXT.fetch_add(1, Ordering::Relaxed));
        NUMBER.with(|number| *number)
    }

    /// Regions adjoin wherever they can, to tempt the arena into merging them.
    fn allocate(&self, size: usize) -> Result<usize, Error> {
        std::thread::yield_now();
        let mut state = self.state();
        if size > self.memory - state.reserved() {
            return Err(Error::OutOfMemory);
        }
        let address = state.next_address.next_multiple_of(ALIGNMENT) + self.misalignment;
        state.next_address = address + size;
        state.regions.push(Region { address, size });
        Ok(address)
    }

    fn release(&self, region: Region) {
        let mut state = self.state();
        let index = state.regions.iter().position(|&live| live == region).expect("a live region");
        state.regions.remove(index);
    }

    fn is_idle(&self, stream: Queue) -> bool {
        let state = self.state();
        state.refuse_capture(stream).is_ok() && state.has_passed(state.last_mark(stream))
    }

    fn create_event(&self) -> Result<EventHandle, Error> {
        let mut state = self.state();
        state.events.push(None);
        Ok(EventHandle(state.events.len() - 1))
    }

    fn record(&self, event: EventHandle, stream: Queue) -> Status {
        let mut state = self.state();
        state.refuse_capture(stream)?;
        state.events[event.0] = Some(state.last_mark(stream));
        Ok(())
    }

    fn has_finished(&self, event: EventHandle, recorded_on: Queue) -> bool {
        let state = self.queried(event);
        state.refuse_capture(recorded_on).is_ok() && state.has_passed(state.events[event.0].unwrap())
    }

    fn wait(&self, event: EventHandle, recorded_on: Queue) -> Status {
        let mut state = self.queried(event);
        state.refuse_capture(recorded_on)?;
        let mark = state.events[event.0].unwrap();
        state.finish(mark);
        state.waits += 1;
        Ok(())
    }
}
