//! The idle pieces by size, with a search that passes over those beside one stream's frees. All O(log n).
//!
//! For that stream such a piece is part of a larger hole, together with its own frees. Any number of such
//! pieces may follow each other in size order, so the index marks where each run of them ends.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Bound::{Excluded, Unbounded};

use crate::device::Queue;
use crate::holes::Span;

/// The streams whose fenced pieces border on an idle one.
pub type Borders = [Option<Queue>; 2];

/// A piece's length, then its start.
type Rank = (usize, usize);

#[derive(Default)]
pub struct Idle {
    pieces: BTreeMap<Rank, (Span, Borders)>,
    /// Each piece that borders on a stream when the next in rank does not.
    run_ends: BTreeSet<(Queue, Rank)>,
}

impl Idle {
    /// Adds a piece, or changes its borders.
    pub fn set(&mut self, span: Span, borders: Borders) {
        let rank = (span.len(), span.start);
        let earlier = self.pieces.insert(rank, (span, borders)).map(|(_, borders)| borders);
        if earlier != Some(borders) {
            self.update_runs(rank, earlier.unwrap_or_default(), Some(borders));
        }
    }

    pub fn remove(&mut self, span: Span) {
        let rank = (span.len(), span.start);
        if let Some((_, earlier)) = self.pieces.remove(&rank) {
            self.update_runs(rank, earlier, None);
        }
    }

    /// The smallest piece of at least `len` bytes that does not border on `stream`.
    pub fn best_apart_from(&self, stream: Queue, len: usize) -> Option<Span> {
        let (&rank, &(span, borders)) = self.pieces.range((len, 0)..).next()?;
        if !borders.contains(&Some(stream)) {
            return Some(span);
        }
        let &(_, run_end) = self.run_ends.range((stream, rank)..).next()?;
        self.after(run_end).map(|(span, _)| span)
    }

    fn after(&self, rank: Rank) -> Option<(Span, Borders)> {
        self.pieces.range((Excluded(rank), Unbounded)).next().map(|(_, &piece)| piece)
    }

    /// A change at `rank` can move the end of a run only there, and at the piece before.
    fn update_runs(&mut self, rank: Rank, earlier: Borders, now: Option<Borders>) {
        for stream in earlier.into_iter().flatten() {
            self.run_ends.remove(&(stream, rank));
        }
        let before = self.pieces.range(..rank).next_back().map(|(&rank, &(_, borders))| (rank, borders));
        for (rank, borders) in before.into_iter().chain(now.map(|borders| (rank, borders))) {
            for stream in borders.into_iter().flatten() {
                if self.after(rank).is_some_and(|(_, next)| next.contains(&Some(stream))) {
                    self.run_ends.remove(&(stream, rank));
                } else {
                    self.run_ends.insert((stream, rank));
                }
            }
        }
    }
}
