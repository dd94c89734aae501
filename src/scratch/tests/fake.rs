//! A device whose streams finish only when a test, or a wait, makes them.

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard};

use crate::hip::{Error, Event, Status};
use crate::scratch::{ALIGNMENT, Device, Queue, Region};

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
    /// Questions about an event whose stream had been destroyed.
    pub late_questions: usize,
    pub before_next_question: Option<Box<dyn FnOnce() + Send>>,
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
        if self.capturing == Some(stream) { Err(Error::CAPTURE_UNSUPPORTED) } else { Ok(()) }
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

    /// The state for a question about `event`. HIP 6 reads the event's stream to answer one.
    fn asked_about(&self, event: Event) -> MutexGuard<'_, State> {
        let hook = self.state().before_next_question.take();
        if let Some(hook) = hook {
            hook();
        }
        let mut state = self.state();
        let stream = state.events[event.0].unwrap().stream;
        state.late_questions += usize::from(state.destroyed.contains(&stream));
        state
    }
}

impl Device for Fake {
    /// Regions adjoin wherever they can, to tempt the arena into merging them.
    fn allocate(&self, size: usize) -> Result<usize, Error> {
        std::thread::yield_now();
        let mut state = self.state();
        if size > self.memory - state.reserved() {
            return Err(Error::OUT_OF_MEMORY);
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

    fn create_event(&self) -> Result<Event, Error> {
        let mut state = self.state();
        state.events.push(None);
        Ok(Event(state.events.len() - 1))
    }

    fn destroy_event(&self, event: Event) {
        self.state().events[event.0] = None;
    }

    fn record(&self, event: Event, stream: Queue) -> Status {
        let mut state = self.state();
        state.refuse_capture(stream)?;
        state.events[event.0] = Some(state.last_mark(stream));
        Ok(())
    }

    fn has_finished(&self, event: Event, recorded_on: Queue) -> bool {
        let state = self.asked_about(event);
        state.refuse_capture(recorded_on).is_ok() && state.has_passed(state.events[event.0].unwrap())
    }

    fn wait(&self, event: Event, recorded_on: Queue) -> Status {
        let mut state = self.asked_about(event);
        state.refuse_capture(recorded_on)?;
        let mark = state.events[event.0].unwrap();
        state.finish(mark);
        state.waits += 1;
        Ok(())
    }
}
