//! A stream goes away while another thread is querying events.

use std::sync::mpsc::channel;
use std::time::Duration;

use hipshim_scratch::{Arena, Queue};

use super::{A, B, Fake, MIB, free_while_in_use};

/// How long a query is held up for a thread that, rightly, may be waiting for it.
const HOLD: Duration = Duration::from_millis(100);

/// Runs `meanwhile` from the moment that `ask` puts its first query to the device.
fn overlap(arena: &Arena<Fake>, ask: impl FnOnce() + Send, meanwhile: impl FnOnce()) {
    let ((asking, has_asked), (done, is_done)) = (channel(), channel::<()>());
    arena.device().state().before_next_query = Some(Box::new(move || {
        asking.send(()).unwrap();
        _ = is_done.recv_timeout(HOLD);
    }));
    std::thread::scope(|scope| {
        scope.spawn(ask);
        has_asked.recv().unwrap();
        meanwhile();
        drop(done);
    });
    assert_eq!(arena.device().state().late_queries, 0);
}

fn destroy(arena: &Arena<Fake>, stream: Queue) {
    arena.reclaim(arena.detach(stream).unwrap()).unwrap();
    arena.device().state().destroyed.push(stream);
}

fn full_of_frees() -> Arena<Fake> {
    let arena = Arena::new(Fake::new(usize::MAX, 0), 2 * MIB);
    free_while_in_use(&arena, A);
    free_while_in_use(&arena, B);
    arena
}

#[test]
fn a_stream_may_be_destroyed_during_a_trim() {
    for stream in [A, B] {
        let arena = full_of_frees();
        overlap(&arena, || arena.trim().unwrap(), || destroy(&arena, stream));
        assert_eq!(arena.device().state().regions, []);
    }
}

#[test]
fn a_stream_may_be_destroyed_during_an_allocation() {
    for stream in [A, B] {
        let arena = full_of_frees();
        overlap(&arena, || _ = arena.alloc(2 * MIB, Queue::Handle(0)).unwrap(), || destroy(&arena, stream));
        assert_eq!(arena.stats().unwrap().used_bytes, 2 * MIB);
    }
}

#[test]
fn an_event_does_not_move_to_another_stream_during_a_query() {
    let arena = Arena::new(Fake::new(usize::MAX, 0), MIB);
    free_while_in_use(&arena, A);
    let move_on = || {
        let block = arena.alloc(MIB, A).unwrap();
        arena.device().state().launch(B);
        arena.free(block, B).unwrap();
        destroy(&arena, B);
    };
    overlap(&arena, || arena.trim().unwrap(), move_on);
    assert_eq!(arena.close(), Ok(()));
}
