//! An arena's free memory, and which stream may have which part of it.
//!
//! Free memory is a row of pieces, each idle or behind the fence of one free. Idle pieces merge. Fenced ones
//! do not, so that no byte waits for a later free than its own. They coalesce in an index instead:
//!
//! - `idle` holds the idle pieces;
//! - a stream's lane holds that stream's fenced pieces, joined with the idle pieces that border on them.
//!
//! `put` and `pull` keep both true by looking only at a piece's neighbours. Nothing else changes the row.

use std::collections::BTreeMap;

use super::Queue;
use super::holes::{Holes, Span};
use crate::hip::Event;

/// How many idle holes a search looks at. The cap keeps it O(log n) when a stream's frees border on very many.
const CANDIDATES: usize = 32;

/// The point in a stream at which a block was freed. It guards one piece, and owns its event.
#[derive(Clone, Copy)]
pub struct Fence {
    /// Rises with each free, so unlike the event it is never reused.
    pub ticket: u64,
    pub event: Event,
    pub stream: Queue,
    /// The number of the thread that freed the block.
    pub freed_by: u64,
}

#[derive(Clone, Copy)]
struct Piece {
    span: Span,
    fence: Option<Fence>,
}

#[derive(Default)]
struct Lane {
    holes: Holes,
    starts_by_ticket: BTreeMap<u64, usize>,
}

#[derive(Default)]
pub struct Space {
    pieces: BTreeMap<usize, Piece>,
    idle: Holes,
    /// Only streams that have a fenced piece.
    lanes: BTreeMap<Queue, Lane>,
}

impl Space {
    pub fn add(&mut self, span: Span, fence: Option<Fence>) {
        self.put(Piece { span, fence });
    }

    /// Takes `len` bytes from the start of the smallest hole that `stream` may have.
    /// The events of the fences that this uses up go to `spare`.
    pub fn take(&mut self, len: usize, stream: Queue, spare: &mut Vec<Event>) -> Option<Span> {
        let hole = self.best_fit(len, stream)?;
        let block = Span { end: hole.start + len, ..hole };
        let mut next = block.start;
        while next < block.end {
            let piece = *self.pieces.get(&next)?;
            self.pull(piece);
            next = piece.span.end;
            if next > block.end {
                self.put(Piece { span: Span { start: block.end, ..piece.span }, ..piece });
            } else {
                spare.extend(piece.fence.map(|fence| fence.event));
            }
        }
        Some(block)
    }

    /// Takes all of `span` if it is one idle piece.
    pub fn take_idle(&mut self, span: Span) -> bool {
        let is_idle = self.idle.around(span) == Some(span);
        if is_idle {
            self.pull(Piece { span, fence: None });
        }
        is_idle
    }

    /// Makes the piece behind `fence` idle and yields its event, unless the piece has been taken since.
    pub fn lift(&mut self, fence: Fence) -> Option<Event> {
        let start = self.lanes.get(&fence.stream)?.starts_by_ticket.get(&fence.ticket)?;
        let piece = *self.pieces.get(start)?;
        self.pull(piece);
        self.put(Piece { fence: None, ..piece });
        Some(fence.event)
    }

    pub fn oldest_fence(&self, stream: Queue) -> Option<Fence> {
        let (_, start) = self.lanes.get(&stream)?.starts_by_ticket.first_key_value()?;
        self.pieces.get(start)?.fence
    }

    /// The oldest fence of each stream.
    pub fn oldest_fences(&self) -> impl Iterator<Item = Fence> {
        self.lanes.keys().filter_map(|&stream| self.oldest_fence(stream))
    }

    pub fn fences_in(&self, span: Span) -> impl Iterator<Item = Fence> {
        self.pieces.range(span.start..span.end).filter_map(|(_, piece)| piece.fence)
    }

    /// The holes as they will be when every fence has lifted. O(n log n): only for those about to wait.
    pub fn settled(&self) -> Holes {
        let mut holes = Holes::default();
        self.pieces.values().for_each(|piece| holes.add(piece.span));
        holes
    }

    fn best_fit(&self, len: usize, stream: Queue) -> Option<Span> {
        let mut idle = self.idle.fitting(len);
        let Some(Lane { holes: own, .. }) = self.lanes.get(&stream) else { return idle.next() };
        let Some(best_own) = own.fitting(len).next() else { return idle.next() };
        // An idle piece in the stream's lane is no hole of its own, but part of a larger one.
        let mut smaller = idle.take(CANDIDATES).take_while(|hole| hole.len() < best_own.len());
        smaller.find(|&hole| own.around(hole).is_none()).or(Some(best_own))
    }

    fn put(&mut self, Piece { mut span, fence }: Piece) {
        let idle_neighbours = self.neighbours(span).filter(|piece| piece.fence.is_none());
        if let Some(fence) = fence {
            let lane = self.lanes.entry(fence.stream).or_default();
            lane.starts_by_ticket.insert(fence.ticket, span.start);
            lane.holes.add(idle_neighbours.fold(span, |joined, piece| joined.join(piece.span)));
        } else {
            for piece in idle_neighbours {
                self.pull(piece);
                span = span.join(piece.span);
            }
            self.idle.add(span);
            for stream in self.bordering_streams(span) {
                self.lanes.entry(stream).and_modify(|lane| lane.holes.add(span));
            }
        }
        self.pieces.insert(span.start, Piece { span, fence });
    }

    fn pull(&mut self, Piece { span, fence }: Piece) {
        self.pieces.remove(&span.start);
        let Some(fence) = fence else {
            self.idle.cut(span);
            for stream in self.bordering_streams(span) {
                self.lanes.entry(stream).and_modify(|lane| lane.holes.cut(span));
            }
            return;
        };
        // An idle neighbour leaves the lane too, unless the stream borders on its other side.
        let leaving = self
            .neighbours(span)
            .filter(|piece| piece.fence.is_none())
            .filter(|piece| self.bordering_streams(piece.span).all(|stream| stream != fence.stream))
            .fold(span, |joined, piece| joined.join(piece.span));
        if let Some(lane) = self.lanes.get_mut(&fence.stream) {
            lane.holes.cut(leaving);
            lane.starts_by_ticket.remove(&fence.ticket);
            if lane.starts_by_ticket.is_empty() {
                self.lanes.remove(&fence.stream);
            }
        }
    }

    /// Copies of the free pieces on either side of `span`.
    fn neighbours(&self, span: Span) -> impl Iterator<Item = Piece> + use<> {
        let below = self.pieces.range(..span.start).next_back().map(|(_, &piece)| piece);
        let above = self.pieces.get(&span.end).copied();
        below.into_iter().chain(above).filter(move |piece| piece.span.meets(span))
    }

    fn bordering_streams(&self, span: Span) -> impl Iterator<Item = Queue> + use<> {
        self.neighbours(span).filter_map(|piece| Some(piece.fence?.stream))
    }
}
