//! The arena's operations. Each reads the ledger, calls the device with the lock released, and writes back.

use std::cell::Cell;
use std::time::Duration;

use super::holes::Span;
use super::ledger::Ledger;
use super::space::Fence;
use super::{Device, Queue, Region, Stats};
use crate::hip::{Error, Event, Status};
use crate::os::{Mutex, thread_number};

/// An allocation that has run out of memory retries while other threads are changing the arena, this often
/// and with this pause. It cannot wait for good: their allocator may need a lock that this thread holds.
const RETRIES: usize = 2000;
const PAUSE: Duration = Duration::from_millis(1);

pub struct Arena<D: Device> {
    device: D,
    ledger: Mutex<Ledger>,
}

/// Frees that could not be waited for, as on a capturing stream. Nobody gets them until they are recovered.
pub struct Stranded(Vec<Span>);

impl<D: Device> Arena<D> {
    /// An empty arena that will hold at most `limit` bytes of the device.
    pub fn new(device: D, limit: usize) -> Self {
        Arena { device, ledger: Mutex::new(Ledger::new(limit)) }
    }

    pub fn device(&self) -> &D {
        &self.device
    }

    pub fn stats(&self) -> Result<Stats, Error> {
        self.locked(|ledger| ledger.stats)
    }

    /// The address of `size` bytes, more than none, that work queued on `stream` from now on may use.
    pub fn alloc(&self, size: usize, stream: Queue) -> Result<usize, Error> {
        let len = self.locked(|ledger| ledger.block_len(size))??;
        // Other threads' frees are left alone until they are needed: their streams are theirs to capture.
        self.collect(|fence| fence.stream != stream && fence.freed_by == thread_number())?;
        match self.locked(|ledger| ledger.take_block(len, stream))? {
            Some(block) => Ok(block),
            None => self.alloc_under_pressure(len, stream),
        }
    }

    /// Frees the block at `address` as of the work now queued on `stream`.
    pub fn free(&self, address: usize, stream: Queue) -> Status {
        let block = self.locked(|ledger| ledger.begin_free(address))??;
        // Asking costs a small fraction of an event.
        let event = if self.device.is_idle(stream) { Ok(None) } else { self.record(stream).map(Some) };
        self.locked(|ledger| match event {
            Ok(event) => ledger.finish_free(block, event, stream),
            Err(_) => ledger.cancel_free(block),
        })?;
        event.map(drop)
    }

    /// Gives back every region that has no block out, once the work before its frees has finished.
    pub fn trim(&self) -> Status {
        let waited = self.wait_for(self.locked(|ledger| ledger.fences_in_unused_regions())?);
        while let Some(region) = self.locked(Ledger::take_idle_region)? {
            let _gone = scopeguard::guard((), |()| _ = self.locked(|ledger| ledger.end_transit(region.size)));
            self.device.release(region);
        }
        waited
    }

    /// Waits for every free on a stream that is about to go away, and for other threads' questions about them.
    /// Afterwards nothing refers to the stream, whose handle may come back as another.
    pub fn forget(&self, stream: Queue) -> Result<Stranded, Error> {
        while let Some(fence) = self.locked(|ledger| ledger.space.oldest_fence(stream))?
            && self.wait_for([fence]).is_ok()
        {}
        let stranded = self.locked(|ledger| ledger.withdraw(stream))?;
        self.await_answers(|fence| fence.stream == stream)?;
        Ok(Stranded(stranded))
    }

    /// Takes stranded memory back, once its stream's work is known to have finished.
    pub fn recover(&self, Stranded(spans): Stranded) -> Status {
        self.locked(|ledger| spans.into_iter().for_each(|span| ledger.space.add(span, None)))
    }

    /// Gives everything back and refuses further allocations. On failure the arena stays usable.
    pub fn close(&self) -> Status {
        if self.stats()?.blocks > 0 {
            return Err(Error::ILLEGAL_STATE);
        }
        self.trim()?;
        self.locked(Ledger::close)??;
        self.await_answers(|_| true)
    }

    /// Tries ever dearer means: frees that have finished, a new region, waiting, and trading regions in.
    fn alloc_under_pressure(&self, len: usize, stream: Queue) -> Result<usize, Error> {
        let went_through = |waited: Status| match waited {
            Err(Error::CAPTURE_UNSUPPORTED) => Ok(false),
            other => other.map(|()| true),
        };
        for _ in 0..RETRIES {
            let before = self.locked(|ledger| ledger.turnover())?;
            self.collect(|fence| fence.stream != stream)?;
            if let Some(block) = self.locked(|ledger| ledger.take_block(len, stream))? {
                return Ok(block);
            }
            if let Some(block) = self.grow(len, stream)? {
                return Ok(block);
            }
            if let Some(fences) = self.locked(|ledger| ledger.fences_before_hole(len))?
                && went_through(self.wait_for(fences))?
            {
                continue;
            }
            went_through(self.trim())?;
            match self.locked(|ledger| ledger.turnover())? {
                None => std::thread::sleep(PAUSE),
                now if now == before => break,
                Some(_) => {}
            }
        }
        Err(Error::OUT_OF_MEMORY)
    }

    /// Takes a block from a new region, asking for half as much each time that the device refuses.
    fn grow(&self, len: usize, stream: Queue) -> Result<Option<usize>, Error> {
        let mut cap = usize::MAX;
        while let Some(size) = self.locked(|ledger| ledger.begin_growth(len, cap))?? {
            match self.allocate_in_transit(size) {
                Ok(address) => {
                    return self.locked(|ledger| {
                        ledger.add_region(Region { address, size });
                        ledger.take_block(len, stream)
                    });
                }
                Err(Error::OUT_OF_MEMORY) if self.locked(|ledger| ledger.could_shrink(size, len))? => {
                    cap = size / 2
                }
                Err(Error::OUT_OF_MEMORY) => break,
                Err(code) => return Err(code),
            }
        }
        Ok(None)
    }

    /// Ends the transit unless the memory arrives. A framework's allocator may fail by throwing.
    fn allocate_in_transit(&self, size: usize) -> Result<usize, Error> {
        let has_arrived = Cell::new(false);
        let _ended = scopeguard::guard((), |()| {
            if !has_arrived.get() {
                _ = self.locked(|ledger| ledger.end_transit(size));
            }
        });
        self.device.allocate(size).inspect(|_| has_arrived.set(true))
    }

    /// An event that finishes with the work now queued on `stream`.
    fn record(&self, stream: Queue) -> Result<Event, Error> {
        let spare = self.locked(Ledger::take_spare_event)?;
        let event = spare.map_or_else(|| self.device.create_event(), Ok)?;
        if let Err(code) = self.device.record(event, stream) {
            self.locked(|ledger| ledger.spare_events.push(event))?;
            return Err(code);
        }
        Ok(event)
    }

    /// Lifts each stream's fences, oldest first, for as long as they are `wanted` and have finished.
    fn collect(&self, wanted: impl Fn(&Fence) -> bool) -> Status {
        let oldest: Vec<Fence> =
            self.locked(|ledger| ledger.space.oldest_fences().filter(&wanted).collect())?;
        for fence in oldest {
            let mut next = Some(fence);
            while let Some(fence) = next
                && self.ask(fence, D::has_finished)? != Some(false)
            {
                next = self.locked(|ledger| {
                    ledger.lift(fence);
                    ledger.space.oldest_fence(fence.stream).filter(&wanted)
                })?;
            }
        }
        Ok(())
    }

    /// Lifts each fence that can be waited for, and returns the first failure.
    fn wait_for(&self, fences: impl IntoIterator<Item = Fence>) -> Status {
        let mut outcome = Ok(());
        for fence in fences {
            let waited = self.ask(fence, D::wait)?.unwrap_or(Ok(()));
            outcome = outcome.and(waited.and_then(|()| self.locked(|ledger| ledger.lift(fence))));
        }
        outcome
    }

    /// The only way to ask about a fence's event, since HIP 6 reads the event's stream to answer.
    /// `None` if the fence has gone since it was copied from the ledger.
    fn ask<T>(&self, fence: Fence, question: fn(&D, Event, Queue) -> T) -> Result<Option<T>, Error> {
        if !self.locked(|ledger| ledger.begin_question(fence))? {
            return Ok(None);
        }
        let _answered = scopeguard::guard((), |()| _ = self.locked(|ledger| ledger.end_question(fence)));
        Ok(Some(question(&self.device, fence.event, fence.stream)))
    }

    /// A question lasts no longer than the work before its free.
    fn await_answers(&self, about: impl Fn(&Fence) -> bool) -> Status {
        while self.locked(|ledger| ledger.is_asking(&about))? {
            std::thread::sleep(PAUSE);
        }
        Ok(())
    }

    /// The only way to the ledger, so that the lock never spans a device call and no panic gets out.
    fn locked<T>(&self, work: impl FnOnce(&mut Ledger) -> T) -> Result<T, Error> {
        crate::os::catch_panic(|| work(&mut self.ledger.lock()))
    }
}

impl<D: Device> Drop for Arena<D> {
    fn drop(&mut self) {
        for event in self.locked(|ledger| std::mem::take(&mut ledger.spare_events)).unwrap_or_default() {
            self.device.destroy_event(event);
        }
    }
}
