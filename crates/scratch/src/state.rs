//! Everything that an arena's lock guards: its regions, its blocks, and how large the next region should be.

use std::collections::BTreeMap;

use crate::device::{Error, EventHandle, Queue, Region, Status};
use crate::holes::Span;
use crate::space::{Fence, Space};

/// Every block's address and length is a multiple of this.
pub const ALIGNMENT: usize = 256;

/// What the arena grows by while it is smaller than this.
const FIRST_STEP: usize = 2 << 20;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Stats {
    pub regions: usize,
    pub reserved_bytes: usize,
    pub blocks: usize,
    pub used_bytes: usize,
    pub peak_used_bytes: usize,
    pub allocations: u64,
    pub backing_allocations: u64,
}

/// Invariant: `stats.reserved_bytes + pending_bytes <= limit`.
#[derive(Default)]
pub struct State {
    pub space: Space,
    pub stats: Stats,
    pub spare_events: Vec<EventHandle>,
    /// The fences whose events threads are querying, once for each thread. Until they have
    /// finished, the stream must not be destroyed, nor the event recorded on another.
    queries: Vec<Fence>,
    regions: BTreeMap<usize, Region>,
    blocks: BTreeMap<usize, Span>,
    limit: usize,
    /// Bytes that threads are asking the device for, or giving back, with the lock released.
    pending_bytes: usize,
    /// Extra bytes in each region for alignment. It is 0 until the device returns a misaligned address.
    padding: usize,
    next_sequence: u64,
    closed: bool,
}

impl State {
    pub fn new(limit: usize) -> State {
        State { limit, ..State::default() }
    }

    /// The length of the block for a request of `size` bytes.
    pub fn block_len(&self, size: usize) -> Result<usize, Error> {
        size.checked_next_multiple_of(ALIGNMENT).filter(|&len| len <= self.limit).ok_or(Error::OutOfMemory)
    }

    pub fn take_block(&mut self, len: usize, stream: Queue) -> Option<usize> {
        let block = self.space.take(len, stream, &mut self.spare_events)?;
        self.blocks.insert(block.start, block);
        self.stats.allocations += 1;
        self.stats.blocks += 1;
        self.stats.used_bytes += len;
        self.stats.peak_used_bytes = self.stats.peak_used_bytes.max(self.stats.used_bytes);
        Some(block.start)
    }

    /// Claims a block, so that a second free fails. It counts as allocated until `finish_free` or `cancel_free`.
    pub fn begin_free(&mut self, address: usize) -> Result<Span, Error> {
        self.blocks.remove(&address).ok_or(Error::NotAllocated)
    }

    pub fn cancel_free(&mut self, block: Span) {
        self.blocks.insert(block.start, block);
    }

    /// With no `event`, no work is left that could touch the block.
    pub fn finish_free(&mut self, block: Span, event: Option<EventHandle>, stream: Queue, freed_by: u64) {
        self.next_sequence += 1;
        let fence = |event| Fence { sequence: self.next_sequence, event, stream, freed_by };
        self.space.add(block, event.map(fence));
        self.stats.blocks -= 1;
        self.stats.used_bytes -= block.len();
    }

    pub fn clear_fence(&mut self, fence: Fence) {
        self.spare_events.extend(self.space.clear_fence(fence));
    }

    /// Takes what is still fenced on `stream` out of use, and returns it.
    pub fn detach(&mut self, stream: Queue) -> Vec<(Span, Fence)> {
        let next = || {
            let fence = self.space.oldest_fence(stream)?;
            Some((self.space.remove_fenced(fence)?, fence))
        };
        std::iter::from_fn(next).collect()
    }

    /// False if the fence is gone, in which case its stream may be too.
    pub fn begin_query(&mut self, fence: Fence) -> bool {
        let exists = self.space.behind(fence).is_some();
        self.queries.extend(exists.then_some(fence));
        exists
    }

    pub fn end_query(&mut self, fence: Fence) {
        if let Some(index) = self.queries.iter().position(|queried| queried.sequence == fence.sequence) {
            self.queries.swap_remove(index);
        }
    }

    pub fn is_querying(&self, about: impl Fn(&Fence) -> bool) -> bool {
        self.queries.iter().any(about)
    }

    pub fn take_spare_event(&mut self) -> Option<EventHandle> {
        let index =
            self.spare_events.iter().rposition(|&event| !self.is_querying(|fence| fence.event == event))?;
        Some(self.spare_events.swap_remove(index))
    }

    /// Sets aside room for a region of at most `cap` bytes that holds a block of `len`, and returns its size.
    pub fn begin_growth(&mut self, len: usize, cap: usize) -> Result<Option<usize>, Error> {
        if self.closed {
            return Err(Error::Closed);
        }
        let room = self.limit - self.stats.reserved_bytes - self.pending_bytes;
        let Some(least) = len.checked_add(self.padding).filter(|&least| least <= room) else {
            return Ok(None);
        };
        // Double the arena, unless another thread already is. Whole blocks of this length leave no remainder.
        let doubling = if self.pending_bytes == 0 { self.stats.reserved_bytes } else { 0 };
        let wanted = doubling.max(FIRST_STEP) / len * len;
        let size = wanted.saturating_add(self.padding).min(cap).clamp(least, room);
        self.pending_bytes += size;
        Ok(Some(size))
    }

    /// Stops counting `size` bytes as pending, after their allocation or release has succeeded or failed.
    pub fn end_pending(&mut self, size: usize) {
        self.pending_bytes -= size;
    }

    pub fn add_region(&mut self, region: Region) {
        self.end_pending(region.size);
        if !region.address.is_multiple_of(ALIGNMENT) {
            self.padding = ALIGNMENT;
        }
        if usable(region).len() > 0 {
            self.space.add(usable(region), None);
        }
        self.regions.insert(region.address, region);
        self.stats.regions += 1;
        self.stats.reserved_bytes += region.size;
        self.stats.backing_allocations += 1;
    }

    /// Whether a region smaller than `size` could hold a block of `len`.
    pub fn could_shrink(&self, size: usize, len: usize) -> bool {
        size.saturating_sub(self.padding) > len
    }

    /// The fences that keep other streams from the best hole for `len` bytes, if there is such a hole.
    pub fn fences_before_hole(&self, len: usize) -> Option<Vec<Fence>> {
        let hole = self.space.holes_when_idle().best_fit(len)?;
        Some(self.space.fences_in(Span { end: hole.start + len, ..hole }).collect())
    }

    /// The fences of the regions that have no allocated block.
    pub fn fences_in_unused_regions(&self) -> Vec<Fence> {
        let holes = self.space.holes_when_idle();
        let unused =
            self.regions.values().map(|&region| usable(region)).filter(|&all| holes.around(all).is_some());
        unused.flat_map(|all| self.space.fences_in(all)).collect()
    }

    /// Makes a region that is wholly idle pending, for the caller to give back.
    pub fn take_idle_region(&mut self) -> Option<Region> {
        let mut regions = self.regions.values().copied();
        let region =
            regions.find(|&region| usable(region).len() == 0 || self.space.take_idle(usable(region)))?;
        self.regions.remove(&region.address);
        self.stats.regions -= 1;
        self.stats.reserved_bytes -= region.size;
        self.pending_bytes += region.size;
        Some(region)
    }

    /// A value that changes whenever a region comes or goes. `None` while one is being allocated or released.
    pub fn generation(&self) -> Option<(u64, usize)> {
        (self.pending_bytes == 0).then_some((self.stats.backing_allocations, self.stats.regions))
    }

    /// Refuses all growth from now on, provided that the arena holds nothing.
    pub fn close(&mut self) -> Status {
        if self.closed {
            return Err(Error::Closed);
        }
        self.closed = self.regions.is_empty() && self.pending_bytes == 0;
        if self.closed { Ok(()) } else { Err(Error::InUse) }
    }
}

/// The aligned part of a region.
fn usable(Region { address, size }: Region) -> Span {
    let end = address.saturating_add(size) / ALIGNMENT * ALIGNMENT;
    let start = address.checked_next_multiple_of(ALIGNMENT).map_or(end, |start| start.min(end));
    Span { region: address, start, end }
}
