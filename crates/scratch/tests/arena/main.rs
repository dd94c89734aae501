//! The arena's logic over a fake device. `c_tests/scratch` runs it on the real runtimes.

mod fake;
mod model;
mod races;

use std::sync::Barrier;

use fake::Fake;
use hipshim_scratch::{Arena, Error, Queue};

const MIB: usize = 1 << 20;
const A: Queue = Queue::Handle(0xa0);
const B: Queue = Queue::Handle(0xb0);

fn free_while_in_use(arena: &Arena<Fake>, stream: Queue) -> usize {
    let block = arena.alloc(MIB, stream).unwrap();
    arena.device().state().launch(stream);
    arena.free(block, stream).unwrap();
    block
}

#[test]
fn a_free_on_an_idle_stream_needs_no_event() {
    let arena = Arena::new(Fake::new(usize::MAX, 0), usize::MAX);
    let block = arena.alloc(MIB, A).unwrap();
    arena.free(block, A).unwrap();
    assert_eq!(arena.alloc(MIB, B), Ok(block));
    assert_eq!(arena.device().state().events, []);
}

#[test]
fn each_region_doubles_the_arena_up_to_the_limit() {
    let arena = Arena::new(Fake::new(usize::MAX, 0), 21 * MIB);
    while arena.alloc(MIB, A).is_ok() {}
    let sizes: Vec<usize> = arena.device().state().regions.iter().map(|region| region.size / MIB).collect();
    assert_eq!(sizes, [2, 2, 4, 8, 5]);
}

#[test]
fn a_region_more_than_doubles_the_arena_only_for_a_larger_block() {
    let arena = Arena::new(Fake::new(usize::MAX, 0), usize::MAX);
    for (size, reserved) in [(100, 100), (99, 199), (60, 379), (500, 879)] {
        arena.alloc(size * MIB, A).unwrap();
        assert_eq!(arena.stats().unwrap().reserved_bytes, reserved * MIB);
    }
}

#[test]
fn the_best_fit_is_found_behind_any_number_of_smaller_pieces() {
    const UNIT: usize = 256;
    let arena = Arena::new(Fake::new(usize::MAX, 0), usize::MAX);
    let take_apart = |units: usize| {
        let block = arena.alloc(units * UNIT, A).unwrap();
        (block, arena.alloc(UNIT, A).unwrap())
    };
    let pairs: Vec<_> = (0..200).map(|_| (arena.alloc(UNIT, A).unwrap(), take_apart(4).0)).collect();
    let (best, _) = take_apart(2);
    arena.free(best, B).unwrap();
    // To A, each of these idle units is part of a hole of five.
    arena.device().state().launch(A);
    for (idle, fenced) in pairs {
        arena.free(idle, B).unwrap();
        arena.free(fenced, A).unwrap();
    }
    assert_eq!(arena.alloc(UNIT, A), Ok(best));
}

#[test]
fn a_free_does_not_keep_its_idle_neighbour_from_other_streams() {
    let arena = Arena::new(Fake::new(usize::MAX, 0), 2 * MIB);
    let first = free_while_in_use(&arena, A);
    assert_eq!(arena.alloc(MIB, B), Ok(first + MIB));
    assert_eq!(arena.device().state().waits, 0);
}

#[test]
fn a_warm_loop_needs_one_region_and_one_event() {
    let arena = Arena::new(Fake::new(usize::MAX, 0), usize::MAX);
    for _ in 0..100 {
        free_while_in_use(&arena, A);
    }
    assert_eq!(arena.stats().unwrap().backing_allocations, 1);
    assert_eq!(arena.device().state().events.len(), 1);
}

#[test]
fn a_block_stays_allocated_when_its_free_cannot_be_recorded() {
    let arena = Arena::new(Fake::new(usize::MAX, 0), usize::MAX);
    let block = arena.alloc(1, A).unwrap();
    arena.device().state().capturing = Some(A);
    assert_eq!(arena.free(block, A), Err(Error::Capturing));
    assert_eq!(arena.close(), Err(Error::InUse));
    assert_eq!(arena.free(block, B), Ok(()));
}

#[test]
fn memory_that_cannot_be_waited_for_is_neither_reused_nor_given_back() {
    let arena = Arena::new(Fake::new(usize::MAX, 0), MIB);
    free_while_in_use(&arena, A);
    arena.device().state().capturing = Some(A);
    assert_eq!(arena.alloc(MIB, B), Err(Error::OutOfMemory));
    assert_eq!(arena.close(), Err(Error::Capturing));
    arena.device().state().capturing = None;
    assert_eq!(arena.close(), Ok(()));
}

#[test]
fn an_arena_closes_after_a_capturing_stream_could_not_be_destroyed() {
    let arena = Arena::new(Fake::new(usize::MAX, 0), MIB);
    free_while_in_use(&arena, A);
    arena.device().state().capturing = Some(A);
    let detached = arena.detach(A).unwrap();
    assert_eq!(arena.close(), Err(Error::InUse));
    arena.reattach(detached).unwrap();
    assert_eq!(arena.alloc(MIB, B), Err(Error::OutOfMemory), "the work on A has not finished");

    arena.device().state().capturing = None;
    assert_eq!(arena.close(), Ok(()));
    let state = arena.device().state();
    assert_eq!((state.waits, state.regions.len()), (1, 0));
}

#[test]
fn the_memory_and_event_of_a_stream_destroyed_in_mid_capture_are_reused() {
    let arena = Arena::new(Fake::new(usize::MAX, 0), MIB);
    let block = free_while_in_use(&arena, A);
    arena.device().state().capturing = Some(A);
    arena.reclaim(arena.detach(A).unwrap()).unwrap();
    assert_eq!(free_while_in_use(&arena, B), block);
    assert_eq!(arena.device().state().events.len(), 1);
}

#[test]
fn a_closed_arena_allocates_nothing() {
    let arena = Arena::new(Fake::new(usize::MAX, 0), usize::MAX);
    arena.close().unwrap();
    assert_eq!(arena.alloc(1, A), Err(Error::Closed));
    assert_eq!(arena.close(), Err(Error::Closed));
}

#[test]
fn absurd_sizes_are_out_of_memory() {
    let arena = Arena::new(Fake::new(MIB, 16), usize::MAX);
    arena.alloc(1, A).unwrap();
    for size in [usize::MAX, usize::MAX - 255, usize::MAX - 2 * MIB, usize::MAX / 2 + 1] {
        assert_eq!(arena.alloc(size, A), Err(Error::OutOfMemory));
    }
}

#[test]
fn threads_that_fit_within_the_limit_never_run_out() {
    const THREADS: usize = 8;
    let arena = Arena::new(Fake::new(usize::MAX, 0), THREADS * MIB);
    let start = Barrier::new(THREADS);
    let work = |stream| {
        start.wait();
        for round in 0..500 {
            free_while_in_use(&arena, stream);
            if round % 50 == 0 {
                arena.trim().unwrap();
            }
        }
    };
    std::thread::scope(|scope| {
        for handle in 0..THREADS {
            scope.spawn(move || work(Queue::Handle(handle)));
        }
    });
    assert_eq!(arena.close(), Ok(()));
    assert_eq!(arena.device().state().regions, []);
}
