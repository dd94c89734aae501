//! Random calls, checked against a model that keeps a plain list of cells and searches it from end to end.

use std::collections::BTreeMap;

use hipshim_scratch::{ALIGNMENT, Arena, Error, Queue, Region};
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;

use super::fake::{Fake, Mark};

/// Small enough to list cell by cell, and large enough that a few dozen blocks need several regions.
const CELL: usize = 64 << 10;

#[derive(Clone, Debug)]
enum Step {
    Alloc { cells: usize, short_by: usize, stream: Queue },
    Free { block: Index, stream: Queue },
    FreeNoBlock { cell: usize },
    Launch { stream: Queue },
    Finish { stream: Queue, all_but: u64 },
    Destroy { stream: Queue },
    FailToDestroyWhileCapturing { stream: Queue },
    Trim,
}

fn step() -> impl Strategy<Value = Step> {
    let stream = || (0..3usize).prop_map(Queue::Handle);
    let cells = prop_oneof![4 => 1..8usize, 1 => 1..80usize];
    prop_oneof![
        12 => (cells, 0..ALIGNMENT, stream())
            .prop_map(|(cells, short_by, stream)| Step::Alloc { cells, short_by, stream }),
        11 => (any::<Index>(), stream()).prop_map(|(block, stream)| Step::Free { block, stream }),
        1 => (0..200usize).prop_map(|cell| Step::FreeNoBlock { cell }),
        8 => stream().prop_map(|stream| Step::Launch { stream }),
        3 => (stream(), 0..3u64).prop_map(|(stream, all_but)| Step::Finish { stream, all_but }),
        1 => stream().prop_map(|stream| Step::Destroy { stream }),
        1 => stream().prop_map(|stream| Step::FailToDestroyWhileCapturing { stream }),
        1 => Just(Step::Trim),
    ]
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Cell {
    Allocated,
    Freed(Mark),
}

struct Model {
    arena: Arena<Fake>,
    limit: usize,
    memory: usize,
    /// By address. A cell that is not listed has never been handed out.
    cells: BTreeMap<usize, Cell>,
    /// The address and length of each block that is allocated.
    blocks: Vec<(usize, usize)>,
}

fn cells_of(region: Region) -> Vec<usize> {
    let end = region.address + region.size;
    (region.address.next_multiple_of(ALIGNMENT)..end)
        .step_by(CELL)
        .filter(|cell| cell + CELL <= end)
        .collect()
}

impl Model {
    fn regions(&self) -> Vec<Region> {
        self.arena.device().state().regions.clone()
    }

    /// Whether `stream` may have the cell now. With `None`, whether any stream may.
    fn is_safe(&self, cell: usize, stream: Option<Queue>) -> bool {
        match self.cells.get(&cell) {
            None => true,
            Some(Cell::Allocated) => false,
            Some(&Cell::Freed(mark)) => {
                Some(mark.stream) == stream || self.arena.device().state().has_passed(mark)
            }
        }
    }

    fn is_allocated(&self, cell: usize) -> bool {
        self.cells.get(&cell) == Some(&Cell::Allocated)
    }

    /// The start and cell count of each longest run of `free` cells.
    fn holes(&self, free: impl Fn(usize) -> bool) -> Vec<(usize, usize)> {
        let runs_of = |cells: Vec<usize>| -> Vec<(usize, usize)> {
            cells.split(|&cell| !free(cell)).filter_map(|run| Some((*run.first()?, run.len()))).collect()
        };
        self.regions().into_iter().map(cells_of).flat_map(runs_of).collect()
    }

    fn alloc(&mut self, cells: usize, short_by: usize, stream: Queue) {
        let len = cells * CELL;
        let mut fitting = self.holes(|cell| self.is_safe(cell, Some(stream)));
        fitting.retain(|&(_, count)| count >= cells);
        let waits = self.arena.device().state().waits;

        let Ok(address) = self.arena.alloc(len - short_by, stream) else {
            return self.check_out_of_memory(cells);
        };

        if let Some(smallest) = fitting.iter().map(|&(_, count)| count).min() {
            assert!(fitting.contains(&(address, smallest)), "{address} is not the best fit of {fitting:?}");
            assert_eq!(self.arena.device().state().waits, waits, "waited although a hole was ready");
        }
        assert!(address.is_multiple_of(ALIGNMENT));
        let holds =
            |region: &Region| region.address <= address && address + len <= region.address + region.size;
        assert!(self.regions().iter().any(holds), "the block is not within one region");
        for cell in (address..address + len).step_by(CELL) {
            assert!(self.is_safe(cell, Some(stream)), "handed out {:?}", self.cells[&cell]);
            self.cells.insert(cell, Cell::Allocated);
        }
        self.blocks.push((address, len));
    }

    fn check_out_of_memory(&self, cells: usize) {
        if cells * CELL <= self.limit {
            assert!(self.holes(|cell| !self.is_allocated(cell)).iter().all(|&(_, count)| count < cells));
            self.check_no_region_is_unused();
            let room = self.limit.min(self.memory) - self.arena.device().state().reserved();
            assert!(room < cells * CELL + ALIGNMENT, "there was room for another region");
        }
    }

    fn check_no_region_is_unused(&self) {
        for region in self.regions() {
            assert!(cells_of(region).into_iter().any(|cell| self.is_allocated(cell)), "kept {region:?}");
        }
    }

    fn free(&mut self, index: usize, stream: Queue) {
        let (address, len) = self.blocks.swap_remove(index);
        assert_eq!(self.arena.free(address, stream), Ok(()));
        assert_eq!(self.arena.free(address, stream), Err(Error::NotAllocated));
        let mark = self.arena.device().state().last_mark(stream);
        self.cells.extend((address..address + len).step_by(CELL).map(|cell| (cell, Cell::Freed(mark))));
    }

    fn apply(&mut self, step: Step) {
        match step {
            Step::Alloc { cells, short_by, stream } => self.alloc(cells, short_by, stream),
            Step::Free { block, stream } if !self.blocks.is_empty() => {
                self.free(block.index(self.blocks.len()), stream)
            }
            Step::FreeNoBlock { cell } if self.blocks.iter().all(|&(address, _)| address != cell * CELL) => {
                assert_eq!(self.arena.free(cell * CELL, Queue::Handle(0)), Err(Error::NotAllocated));
            }
            Step::Free { .. } | Step::FreeNoBlock { .. } => {}
            Step::Launch { stream } => self.arena.device().state().launch(stream),
            Step::Finish { stream, all_but } => {
                let mut state = self.arena.device().state();
                let count = state.last_mark(stream).count.saturating_sub(all_but);
                state.finish(Mark { stream, count });
            }
            Step::Destroy { stream } => {
                self.arena.reclaim(self.arena.detach(stream).unwrap()).unwrap();
                assert!(
                    self.cells
                        .keys()
                        .all(|&cell| self.is_safe(cell, None) == self.is_safe(cell, Some(stream)))
                );
            }
            Step::FailToDestroyWhileCapturing { stream } => {
                self.arena.device().state().capturing = Some(stream);
                self.arena.reattach(self.arena.detach(stream).unwrap()).unwrap();
                self.arena.device().state().capturing = None;
            }
            Step::Trim => {
                assert_eq!(self.arena.trim(), Ok(()));
                self.check_no_region_is_unused();
            }
        }
    }

    /// Nothing that was given back is still in use, and the statistics are true.
    fn check(&mut self, earlier_regions: Vec<Region>) {
        let regions = self.regions();
        for cell in earlier_regions.into_iter().filter(|region| !regions.contains(region)).flat_map(cells_of)
        {
            assert!(self.is_safe(cell, None), "gave back {:?}", self.cells[&cell]);
            self.cells.remove(&cell);
        }
        let stats = self.arena.stats().unwrap();
        assert_eq!(
            (stats.regions, stats.reserved_bytes),
            (regions.len(), self.arena.device().state().reserved())
        );
        assert_eq!(stats.blocks, self.blocks.len());
        assert_eq!(stats.used_bytes, self.blocks.iter().map(|&(_, len)| len).sum::<usize>());
        assert!(stats.reserved_bytes <= self.limit);
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 200,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn the_arena_agrees_with_the_model(
        limit in select(&[40 * CELL, 150 * CELL, usize::MAX]),
        memory in select(&[128 * CELL, usize::MAX]),
        misalignment in select(&[0, 0, 16]),
        steps in prop::collection::vec(step(), 1..250),
    ) {
        let arena = Arena::new(Fake::new(memory, misalignment), limit);
        let mut model = Model { arena, limit, memory, cells: BTreeMap::new(), blocks: Vec::new() };
        for step in steps {
            let regions = model.regions();
            model.apply(step);
            model.check(regions);
        }
        while !model.blocks.is_empty() {
            prop_assert_eq!(model.arena.close(), Err(Error::InUse));
            model.free(0, Queue::Handle(0));
        }
        let regions = model.regions();
        prop_assert_eq!(model.arena.close(), Ok(()));
        model.check(regions);
        prop_assert_eq!(model.regions(), []);
    }
}
