//! An arena's free memory, and which stream may have which part of it.
//!
//! Free memory is a sequence of pieces, each idle or behind the fence of one free. Idle pieces merge. Fenced ones
//! do not, so that no byte waits for a later free than its own. They coalesce in an index instead:
//!
//! - `idle` holds the idle pieces, and knows which streams border on each;
//! - `streams` holds each stream's fenced pieces, joined with the idle pieces that border on them.
//!
//! `insert` and `remove` keep both true by looking only at a piece's neighbours. Nothing else changes the pieces.

use std::collections::BTreeMap;

use crate::device::{EventHandle, Queue};
use crate::holes::{Holes, Span};
use crate::idle::Idle;

/// The point in a stream at which a block was freed. It guards one piece, and owns its event.
#[derive(Clone, Copy)]
pub struct Fence {
    /// Rises with each free, so unlike the event it is never reused.
    pub sequence: u64,
    pub event: EventHandle,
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
struct StreamHoles {
    holes: Holes,
    starts_by_sequence: BTreeMap<u64, usize>,
}

#[derive(Default)]
pub struct Space {
    pieces: BTreeMap<usize, Piece>,
    idle: Idle,
    /// Only streams that have a fenced piece.
    streams: BTreeMap<Queue, StreamHoles>,
}

impl Space {
    pub fn add(&mut self, span: Span, fence: Option<Fence>) {
        self.insert(Piece { span, fence });
    }

    /// Takes `len` bytes from the start of the smallest hole that `stream` may have.
    /// The events of the fences that this uses up go to `spare`.
    pub fn take(&mut self, len: usize, stream: Queue, spare: &mut Vec<EventHandle>) -> Option<Span> {
        let hole = self.best_fit(len, stream)?;
        let block = Span { end: hole.start + len, ..hole };
        let mut next = block.start;
        while next < block.end {
            let piece = *self.pieces.get(&next)?;
            self.remove(piece);
            next = piece.span.end;
            if next > block.end {
                self.insert(Piece { span: Span { start: block.end, ..piece.span }, ..piece });
            } else {
                spare.extend(piece.fence.map(|fence| fence.event));
            }
        }
        Some(block)
    }

    /// Takes all of `span` if it is one idle piece.
    pub fn take_idle(&mut self, span: Span) -> bool {
        let is_idle =
            self.pieces.get(&span.start).is_some_and(|piece| piece.span == span && piece.fence.is_none());
        if is_idle {
            self.remove(Piece { span, fence: None });
        }
        is_idle
    }

    /// Makes the piece behind `fence` idle and yields its event, unless the piece has been taken since.
    pub fn clear_fence(&mut self, fence: Fence) -> Option<EventHandle> {
        let span = self.remove_fenced(fence)?;
        self.add(span, None);
        Some(fence.event)
    }

    /// Removes the piece behind `fence`, if it is still there.
    pub fn remove_fenced(&mut self, fence: Fence) -> Option<Span> {
        let span = self.behind(fence)?;
        self.remove(Piece { span, fence: Some(fence) });
        Some(span)
    }

    /// What `fence` guards. `None` once it has been cleared, or its piece taken.
    pub fn behind(&self, fence: Fence) -> Option<Span> {
        let start = self.streams.get(&fence.stream)?.starts_by_sequence.get(&fence.sequence)?;
        Some(self.pieces.get(start)?.span)
    }

    pub fn oldest_fence(&self, stream: Queue) -> Option<Fence> {
        let (_, start) = self.streams.get(&stream)?.starts_by_sequence.first_key_value()?;
        self.pieces.get(start)?.fence
    }

    /// The oldest fence of each stream.
    pub fn oldest_fences(&self) -> impl Iterator<Item = Fence> {
        self.streams.keys().filter_map(|&stream| self.oldest_fence(stream))
    }

    pub fn fences_in(&self, span: Span) -> impl Iterator<Item = Fence> {
        self.pieces.range(span.start..span.end).filter_map(|(_, piece)| piece.fence)
    }

    /// The holes as they will be when every fence has been cleared. It is O(n log n), so it is used only
    /// before a wait.
    pub fn holes_when_idle(&self) -> Holes {
        let mut holes = Holes::default();
        self.pieces.values().for_each(|piece| holes.add(piece.span));
        holes
    }

    fn best_fit(&self, len: usize, stream: Queue) -> Option<Span> {
        let own = self.streams.get(&stream).and_then(|own| own.holes.best_fit(len));
        own.into_iter().chain(self.idle.best_apart_from(stream, len)).min_by_key(|hole| hole.len())
    }

    fn insert(&mut self, Piece { mut span, fence }: Piece) {
        let idle_neighbours = self.neighbours(span).filter(|piece| piece.fence.is_none());
        if let Some(fence) = fence {
            let own = self.streams.entry(fence.stream).or_default();
            own.starts_by_sequence.insert(fence.sequence, span.start);
            own.holes.add(idle_neighbours.fold(span, |joined, piece| joined.join(piece.span)));
        } else {
            for piece in idle_neighbours {
                self.remove(piece);
                span = span.join(piece.span);
            }
            self.index_idle(span);
            for stream in self.bordering_streams(span) {
                self.streams.entry(stream).and_modify(|own| own.holes.add(span));
            }
        }
        self.pieces.insert(span.start, Piece { span, fence });
        if fence.is_some() {
            self.index_idle_neighbours(span);
        }
    }

    fn remove(&mut self, Piece { span, fence }: Piece) {
        self.pieces.remove(&span.start);
        let Some(fence) = fence else {
            self.idle.remove(span);
            for stream in self.bordering_streams(span) {
                self.streams.entry(stream).and_modify(|own| own.holes.cut(span));
            }
            return;
        };
        self.index_idle_neighbours(span);
        // An idle neighbour leaves the stream's holes too, unless the stream borders on its other side.
        let leaving = self
            .neighbours(span)
            .filter(|piece| piece.fence.is_none())
            .filter(|piece| self.bordering_streams(piece.span).all(|stream| stream != fence.stream))
            .fold(span, |joined, piece| joined.join(piece.span));
        if let Some(own) = self.streams.get_mut(&fence.stream) {
            own.holes.cut(leaving);
            own.starts_by_sequence.remove(&fence.sequence);
            if own.starts_by_sequence.is_empty() {
                self.streams.remove(&fence.stream);
            }
        }
    }

    fn index_idle(&mut self, span: Span) {
        let mut streams = self.bordering_streams(span);
        self.idle.set(span, [streams.next(), streams.next()]);
    }

    fn index_idle_neighbours(&mut self, span: Span) {
        for piece in self.neighbours(span).filter(|piece| piece.fence.is_none()) {
            self.index_idle(piece.span);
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
