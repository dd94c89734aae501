//! The arena's operations. Each reads the state, calls the device with the lock released, and writes back.

use std::time::Duration;

use scopeguard::defer;

use crate::device::{Device, Error, EventHandle, Lock, Queue, Region, Status};
use crate::holes::Span;
use crate::space::Fence;
use crate::state::{State, Stats};

/// An allocation that has run out of memory retries while other threads are changing the arena, this many times
/// and with this pause. It cannot wait forever: their allocator may need a lock that this thread holds.
const RETRIES: usize = 2000;
const PAUSE: Duration = Duration::from_millis(1);

pub struct Arena<D: Device> {
    device: D,
    state: D::Lock<State>,
}

/// Frees that could not be waited for, as on a capturing stream. Their memory cannot be reused, nor the arena
/// closed, until this goes to [`Arena::reclaim`] or [`Arena::reattach`].
#[must_use]
pub struct Detached(Vec<(Span, Fence)>);

impl<D: Device> Arena<D> {
    /// An empty arena that will hold at most `limit` bytes of the device.
    pub fn new(device: D, limit: usize) -> Self {
        Arena { device, state: Lock::new(State::new(limit)) }
    }

    pub fn device(&self) -> &D {
        &self.device
    }

    pub fn stats(&self) -> Result<Stats, Error> {
        self.locked(|state| state.stats)
    }

    /// The address of a block of `size` bytes, which must not be 0. Work queued on `stream` from now on may
    /// use it.
    pub fn alloc(&self, size: usize, stream: Queue) -> Result<usize, Error> {
        let len = self.locked(|state| state.block_len(size))??;
        // Other threads' frees are left alone until they are needed, since those threads may be capturing
        // their streams.
        self.clear_finished(|fence| fence.stream != stream && fence.freed_by == D::current_thread())?;
        match self.locked(|state| state.take_block(len, stream))? {
            Some(block) => Ok(block),
            None => self.alloc_under_pressure(len, stream),
        }
    }

    /// Frees the block at `address` as of the work now queued on `stream`.
    pub fn free(&self, address: usize, stream: Queue) -> Status {
        let block = self.locked(|state| state.begin_free(address))??;
        // Querying the stream costs far less than recording an event.
        let event = if self.device.is_idle(stream) { Ok(None) } else { self.record(stream).map(Some) };
        self.locked(|state| match event {
            Ok(event) => state.finish_free(block, event, stream, D::current_thread()),
            Err(_) => state.cancel_free(block),
        })?;
        event.map(drop)
    }

    /// Gives back every region that has no allocated block, once the work before its frees has finished.
    pub fn trim(&self) -> Status {
        let waited = self.wait_for(self.locked(|state| state.fences_in_unused_regions())?);
        while let Some(region) = self.locked(State::take_idle_region)? {
            defer! { _ = self.locked(|state| state.end_pending(region.size)); }
            self.device.release(region);
        }
        waited
    }

    /// Waits for every free on a stream that is about to go away, and for other threads' queries of them.
    /// Afterwards nothing refers to the stream, whose handle may be reused for a new stream.
    pub fn detach(&self, stream: Queue) -> Result<Detached, Error> {
        while let Some(fence) = self.locked(|state| state.space.oldest_fence(stream))?
            && self.wait_for([fence]).is_ok()
        {}
        let detached = self.locked(|state| state.detach(stream))?;
        self.wait_for_queries(|fence| fence.stream == stream)?;
        Ok(Detached(detached))
    }

    /// The stream has been destroyed, which waited for its work: the memory is idle.
    pub fn reclaim(&self, Detached(frees): Detached) -> Status {
        self.locked(|state| {
            for (span, fence) in frees {
                state.space.add(span, None);
                state.spare_events.push(fence.event);
            }
        })
    }

    /// The stream could not be destroyed: the memory is fenced on it as before.
    pub fn reattach(&self, Detached(frees): Detached) -> Status {
        self.locked(|state| frees.into_iter().for_each(|(span, fence)| state.space.add(span, Some(fence))))
    }

    /// Gives everything back and refuses further allocations. On failure the arena stays usable.
    pub fn close(&self) -> Status {
        if self.stats()?.blocks > 0 {
            return Err(Error::InUse);
        }
        self.trim()?;
        self.locked(State::close)??;
        self.wait_for_queries(|_| true)
    }

    /// Tries the cheapest source of memory first: frees that have finished, a new region, waiting, and
    /// replacing regions.
    fn alloc_under_pressure(&self, len: usize, stream: Queue) -> Result<usize, Error> {
        let could_wait = |waited: Status| match waited {
            Err(Error::Capturing) => Ok(false),
            other => other.map(|()| true),
        };
        for _ in 0..RETRIES {
            let before = self.locked(|state| state.generation())?;
            self.clear_finished(|fence| fence.stream != stream)?;
            if let Some(block) = self.locked(|state| state.take_block(len, stream))? {
                return Ok(block);
            }
            if let Some(block) = self.grow(len, stream)? {
                return Ok(block);
            }
            if let Some(fences) = self.locked(|state| state.fences_before_hole(len))?
                && could_wait(self.wait_for(fences))?
            {
                continue;
            }
            could_wait(self.trim())?;
            match self.locked(|state| state.generation())? {
                None => std::thread::sleep(PAUSE),
                now if now == before => break,
                Some(_) => {}
            }
        }
        Err(Error::OutOfMemory)
    }

    /// Takes a block from a new region, asking for half as much each time that the device refuses.
    fn grow(&self, len: usize, stream: Queue) -> Result<Option<usize>, Error> {
        let mut cap = usize::MAX;
        while let Some(size) = self.locked(|state| state.begin_growth(len, cap))?? {
            match self.allocate_pending(size) {
                Ok(address) => {
                    return self.locked(|state| {
                        state.add_region(Region { address, size });
                        state.take_block(len, stream)
                    });
                }
                Err(Error::OutOfMemory) if self.locked(|state| state.could_shrink(size, len))? => {
                    cap = size / 2
                }
                Err(Error::OutOfMemory) => break,
                Err(code) => return Err(code),
            }
        }
        Ok(None)
    }

    /// The bytes stay pending only on success. A framework's allocator may fail by throwing.
    fn allocate_pending(&self, size: usize) -> Result<usize, Error> {
        let pending = scopeguard::guard(size, |size| _ = self.locked(|state| state.end_pending(size)));
        let address = self.device.allocate(size)?;
        scopeguard::ScopeGuard::into_inner(pending);
        Ok(address)
    }

    /// An event that finishes with the work now queued on `stream`.
    fn record(&self, stream: Queue) -> Result<EventHandle, Error> {
        let spare = self.locked(State::take_spare_event)?;
        let event = spare.map_or_else(|| self.device.create_event(), Ok)?;
        if let Err(code) = self.device.record(event, stream) {
            self.locked(|state| state.spare_events.push(event))?;
            return Err(code);
        }
        Ok(event)
    }

    /// Clears each stream's fences, oldest first, for as long as they are `wanted` and have finished.
    fn clear_finished(&self, wanted: impl Fn(&Fence) -> bool) -> Status {
        let oldest: Vec<Fence> =
            self.locked(|state| state.space.oldest_fences().filter(&wanted).collect())?;
        for fence in oldest {
            let mut next = Some(fence);
            while let Some(fence) = next
                && self.query(fence, D::has_finished)? != Some(false)
            {
                next = self.locked(|state| {
                    state.clear_fence(fence);
                    state.space.oldest_fence(fence.stream).filter(&wanted)
                })?;
            }
        }
        Ok(())
    }

    /// Clears each fence that can be waited for, and returns the first failure.
    fn wait_for(&self, fences: impl IntoIterator<Item = Fence>) -> Status {
        let mut outcome = Ok(());
        for fence in fences {
            let waited = self.query(fence, D::wait)?.unwrap_or(Ok(()));
            outcome = outcome.and(waited.and_then(|()| self.locked(|state| state.clear_fence(fence))));
        }
        outcome
    }

    /// The only way to query a fence's event, since HIP 6 reads the event's stream to answer.
    /// `None` if the fence has gone since it was copied from the state.
    fn query<T>(&self, fence: Fence, call: fn(&D, EventHandle, Queue) -> T) -> Result<Option<T>, Error> {
        if !self.locked(|state| state.begin_query(fence))? {
            return Ok(None);
        }
        defer! { _ = self.locked(|state| state.end_query(fence)); }
        Ok(Some(call(&self.device, fence.event, fence.stream)))
    }

    /// This ends, since a query waits only for the work that was queued before its free.
    fn wait_for_queries(&self, about: impl Fn(&Fence) -> bool) -> Status {
        while self.locked(|state| state.is_querying(&about))? {
            std::thread::sleep(PAUSE);
        }
        Ok(())
    }

    /// The only way to the state, so that the lock never spans a device call and no panic gets out.
    fn locked<T>(&self, work: impl FnOnce(&mut State) -> T) -> Result<T, Error> {
        self.state.with(work)
    }
}
