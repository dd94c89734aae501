//! One binary's kernels and variables.
//!
//! Libraries register tens of thousands and use a few, so adding one only appends it. They are sorted when an
//! address between the lowest and the highest is first looked up.

use super::fat_binary::SymbolName;
use super::placeholders::Slot;
use crate::hip::SymbolKind;

#[derive(Clone)]
pub struct Symbol {
    /// On the host.
    pub address: usize,
    pub name: SymbolName,
    pub kind: SymbolKind,
    pub is_used: bool,
    pub(super) route: Route,
}

/// How the runtime finds a symbol's code.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Route {
    /// Through its binary's handle or placeholder.
    Binary,
    /// Through a placeholder of its own, which is empty.
    Empty(Slot),
    /// That has been filled from a slice or a working set.
    Sliced,
    /// That has been filled from the whole binary.
    Whole,
}

impl Symbol {
    pub fn new(address: usize, name: SymbolName, kind: SymbolKind) -> Self {
        Self { address, name, kind, is_used: false, route: Route::Binary }
    }
}

pub(super) struct Symbols {
    lowest: usize,
    highest: usize,
    is_sorted: bool,
    all: Vec<Symbol>,
}

impl Symbols {
    pub fn new() -> Self {
        Self { lowest: usize::MAX, highest: 0, is_sorted: true, all: Vec::new() }
    }

    /// An empty list for the next binary, which takes over this one's spare room. Lists that each grew anew would leave
    /// holes in the heap, which scatter the runtime's own records and slow its walks over them.
    pub fn successor(&mut self) -> Self {
        let exact = self.all.drain(..).collect();
        Self { all: std::mem::replace(&mut self.all, exact), ..Self::new() }
    }

    pub fn push(&mut self, symbol: Symbol) {
        self.is_sorted &= symbol.address >= self.highest;
        (self.lowest, self.highest) = (self.lowest.min(symbol.address), self.highest.max(symbol.address));
        self.all.push(symbol);
    }

    /// The first that was registered at `address`.
    pub fn get(&mut self, address: usize) -> Option<&mut Symbol> {
        if !(self.lowest..=self.highest).contains(&address) {
            return None;
        }
        if !std::mem::replace(&mut self.is_sorted, true) {
            self.all.sort_by_key(|symbol| symbol.address);
        }
        let place = self.all.partition_point(|symbol| symbol.address < address);
        self.all.get_mut(place).filter(|symbol| symbol.address == address)
    }

    pub fn all(&mut self) -> impl Iterator<Item = &mut Symbol> {
        self.all.iter_mut()
    }

    pub fn used(&self) -> impl Iterator<Item = usize> {
        self.all.iter().filter(|symbol| symbol.is_used).map(|symbol| symbol.address)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_registration_of_an_address_is_found_in_any_order() {
        let mut symbols = Symbols::new();
        for (order, address) in [24, 8, 24, 40, 16].into_iter().enumerate() {
            let (name, is_second) = (SymbolName::default(), order == 2);
            symbols.push(Symbol { is_used: is_second, ..Symbol::new(address, name, SymbolKind::Kernel) });
            assert!(symbols.get(address).is_some());
        }
        assert_eq!(symbols.successor().all().count(), 0);
        let mut found = |address| symbols.get(address).map(|symbol| (symbol.address, symbol.is_used));
        assert_eq!([8, 16, 24, 40].map(&mut found), [8, 16, 24, 40].map(|address| Some((address, false))));
        assert_eq!([0, 32, 48].map(found), [None, None, None]);
    }
}
