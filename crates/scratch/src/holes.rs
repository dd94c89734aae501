//! A set of free address ranges that coalesce, searchable by size. Every operation is O(log n).

use std::collections::{BTreeMap, BTreeSet};

/// The addresses `start..end` of one region.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Span {
    /// The region's address. Two regions may happen to adjoin, but a block must lie within one.
    pub region: usize,
    pub start: usize,
    pub end: usize,
}

impl Span {
    pub fn len(self) -> usize {
        self.end - self.start
    }

    /// Whether the two overlap or adjoin, and so make one span.
    pub fn meets(self, other: Span) -> bool {
        self.region == other.region && self.start <= other.end && other.start <= self.end
    }

    pub fn join(self, other: Span) -> Span {
        Span { start: self.start.min(other.start), end: self.end.max(other.end), ..self }
    }
}

/// No two holes overlap or adjoin within a region.
#[derive(Default)]
pub struct Holes {
    by_start: BTreeMap<usize, Span>,
    by_len_and_start: BTreeSet<(usize, usize)>,
}

impl Holes {
    /// Adds `span`, part of which may be here already.
    pub fn add(&mut self, mut span: Span) {
        // Two candidates are tried, since the last may be the first hole of an adjoining region.
        while let Some(hole) = self
            .by_start
            .range(..=span.end)
            .rev()
            .take(2)
            .map(|(_, &hole)| hole)
            .find(|hole| hole.meets(span))
        {
            self.remove(hole);
            span = span.join(hole);
        }
        self.insert(span);
    }

    /// Cuts `span` out of the hole that holds it, if one does.
    pub fn cut(&mut self, span: Span) {
        if let Some(hole) = self.around(span) {
            self.remove(hole);
            self.insert(Span { end: span.start, ..hole });
            self.insert(Span { start: span.end, ..hole });
        }
    }

    /// The hole that holds all of `span`.
    pub fn around(&self, span: Span) -> Option<Span> {
        let (_, &hole) = self.by_start.range(..=span.start).next_back()?;
        (span.end <= hole.end).then_some(hole)
    }

    /// The smallest hole of at least `len` bytes, and the lowest of that size.
    pub fn best_fit(&self, len: usize) -> Option<Span> {
        let (_, start) = self.by_len_and_start.range((len, 0)..).next()?;
        self.by_start.get(start).copied()
    }

    fn insert(&mut self, hole: Span) {
        if hole.len() > 0 {
            self.by_start.insert(hole.start, hole);
            self.by_len_and_start.insert((hole.len(), hole.start));
        }
    }

    fn remove(&mut self, hole: Span) {
        self.by_start.remove(&hole.start);
        self.by_len_and_start.remove(&(hole.len(), hole.start));
    }
}
