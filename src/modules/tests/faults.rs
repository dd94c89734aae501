//! A runtime that refuses, stalls, or is called behind the shim's back, and a process that forks.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Barrier};
use std::thread;

use hipshim_image::{ContentKey, fixtures};
use hipshim_settings::{Lazy, Settings};

use super::fake::Fake;
use super::world::{World, image, plain};
use crate::hip::Error;
use crate::runtime::Runtime;

/// A world whose first real call stalls until [`overtake`] has run its second half.
fn stalling(settings: Settings) -> (World, Arc<Barrier>) {
    let (barrier, has_stalled) = (Arc::new(Barrier::new(2)), AtomicBool::new(false));
    let stall = Arc::clone(&barrier);
    let fake = Fake::with(move || {
        if !has_stalled.swap(true, Ordering::SeqCst) {
            stall.wait();
            stall.wait();
        }
    });
    (World::new(settings, fake), barrier)
}

fn overtake<A: Send, B>(
    barrier: &Barrier,
    first: impl FnOnce() -> A + Send,
    second: impl FnOnce() -> B,
) -> (A, B) {
    thread::scope(|scope| {
        let first = scope.spawn(first);
        barrier.wait();
        let b = second();
        barrier.wait();
        (first.join().unwrap(), b)
    })
}

#[test]
fn a_refused_unload_leaves_the_handle_as_it_was() {
    let world = World::new(plain(), Fake::default());
    let handle = world.load(1).unwrap();
    let function = world.kernel(handle, c"kernel");
    world.fake.gpu().refuses_unloads = true;
    assert_eq!(world.unload(handle), Err(Error::CAPTURE_UNSUPPORTED));
    world.check_invariants();
    assert_eq!(world.kernel(handle, c"kernel"), function);

    world.fake.gpu().refuses_unloads = false;
    let second = world.load(1).unwrap();
    assert_eq!(world.fake.gpu().loads, 1);
    assert_eq!((world.unload(handle), world.unload(second)), (Ok(()), Ok(())));
    assert_eq!((world.fake.contents(), world.stats().unloads), (vec![], 2));
}

#[test]
fn a_refused_unload_keeps_the_kernels_that_came_from_other_modules() {
    let world = World::new(Settings { fallback: true, ..plain() }, Fake::default());
    let (supplier, asked) =
        (world.load(1).unwrap(), world.load_as(&fixtures::elf(&["other"], 2), false).unwrap());
    let function = world.kernel(asked, c"kernel").unwrap();
    world.unload(supplier).unwrap();
    world.fake.gpu().refuses_unloads = true;
    assert!(world.unload(asked).is_err());
    world.fake.gpu().refuses_unloads = false;
    world.check_invariants();
    assert_eq!(world.kernel(asked, c"kernel"), Ok(function));
    assert_eq!(world.fake.code_of(function), Some((0, ContentKey::of(&image(1)))));
    world.unload(asked).unwrap();
    assert_eq!(world.fake.contents(), []);
}

#[test]
fn a_refused_eviction_pins_the_module_and_fails_no_call() {
    let world = World::new(Settings { keep: image(1).len() as u64, ..plain() }, Fake::default());
    world.fake.gpu().refuses_unloads = true;
    for salt in [1, 2] {
        assert_eq!(world.unload(world.load(salt).unwrap()), Ok(()));
    }
    world.check_invariants();
    assert_eq!((world.stats().pinned_modules, world.stats().kept_modules), (1, 1));
}

#[test]
fn a_handle_that_recurs_after_an_unseen_unload_means_the_new_code() {
    let world = World::new(plain(), Fake::default());
    let old = world.load(1).unwrap();
    world.kernel(old, c"kernel").unwrap();
    world.fake.unload(old).unwrap();
    assert_eq!(world.load(2), Ok(old));
    world.check_invariants();

    let function = world.kernel(world.load(1).unwrap(), c"kernel").unwrap();
    assert_eq!(world.fake.code_of(function), Some((0, ContentKey::of(&image(1)))));
}

#[test]
fn a_stalled_load_holds_up_no_load_of_other_bytes() {
    let (world, barrier) = stalling(plain());
    let (_, loads_by_then) =
        overtake(&barrier, || world.load(1), || world.load(2).map(|_| world.fake.gpu().loads));
    assert_eq!(loads_by_then, Ok(1));
}

#[test]
fn a_waiter_overtakes_a_stalled_load_and_one_copy_remains() {
    for lazy in [Lazy::Off, Lazy::On] {
        let (world, barrier) = stalling(Settings { lazy, ..plain() });
        let look_up = || world.kernel(world.load(1).unwrap(), c"kernel").unwrap();
        let (first, second) = overtake(&barrier, look_up, look_up);
        assert_eq!((first, world.fake.contents().len()), (second, 1));
        assert_eq!(world.fake.gpu().loads, 2);
        world.check_invariants();
    }
}

#[test]
fn a_load_tries_again_if_another_thread_evicted_the_last_kept_module() {
    let (barrier, should_stall) = (Arc::new(Barrier::new(2)), Arc::new(AtomicBool::new(false)));
    let (stall, is_armed) = (Arc::clone(&barrier), Arc::clone(&should_stall));
    let fake = Fake::with(move || {
        if is_armed.swap(false, Ordering::SeqCst) {
            stall.wait();
            stall.wait();
        }
    });
    let world = World::new(Settings { keep: 1 << 20, ..plain() }, fake);
    world.unload(world.load(1).unwrap()).unwrap();
    should_stall.store(true, Ordering::SeqCst);
    let evict = || {
        world.fake.gpu().loads_to_fail = 1;
        let loaded = world.load(3);
        world.fake.gpu().loads_to_fail = 1;
        loaded
    };
    let (first, second) = overtake(&barrier, || world.load(2), evict);
    assert!(first.is_ok() && second.is_ok(), "{first:?}, {second:?}");
    assert_eq!((world.fake.peek(), world.stats().evictions), (Ok(()), 1));

    world.fake.gpu().loads_to_fail = 1;
    assert_eq!(world.load(4), Err(Error::NO_BINARY_FOR_GPU));
}

#[test]
fn a_forked_child_keeps_the_invariants() {
    let (world, barrier) = stalling(Settings { keep: 1 << 20, ..plain() });
    let fork = || {
        let held = world.load(2).unwrap();
        world.unload(world.load(3).unwrap()).unwrap();
        world.begin_capture();
        world.unload(world.load(4).unwrap()).unwrap();
        world.fake.gpu().is_capturing = false;

        world.modules.hold_for_fork();
        world.modules.resume_after_fork(true);
        world.check_invariants();
        let stats = world.stats();
        assert_eq!((stats.live_handles, stats.live_modules, stats.kept_modules), (1, 1, 0));
        let function = world.kernel(held, c"kernel").unwrap();
        assert_ne!(world.kernel(world.load(2).unwrap(), c"kernel"), Ok(function));
        world.check_invariants();
    };
    let _ = overtake(&barrier, || world.load(1), fork);
}

#[test]
fn a_slice_that_the_runtime_rejects_is_served_by_the_whole_module() {
    let world = World::new(Settings { lazy: Lazy::Kernels, ..plain() }, Fake::default());
    let names: Vec<_> = (0..1000).map(|number| format!("kernel_{number}")).collect();
    let kernels: Vec<_> = names.iter().map(|name| (name.as_str(), 1)).collect();
    let image =
        hipshim_image::trial::runnable_module(world.fake.caps(0).target.as_ref().unwrap(), &kernels).unwrap();
    let handle = world.load_as(&image, false).unwrap();
    let whole = Some((0, ContentKey::of(&image)));
    let sliced = world.kernel(handle, c"kernel_1").unwrap();
    assert_ne!(world.fake.code_of(sliced), whole);
    world.fake.gpu().loads_to_fail = 1;
    assert_eq!(world.fake.code_of(world.kernel(handle, c"kernel_2").unwrap()), whole);
    assert_eq!(world.fake.peek(), Ok(()));
    assert_eq!(world.kernel(handle, c"kernel_1"), Ok(sliced));
    world.check_invariants();
    world.unload(handle).unwrap();
    assert_eq!(world.fake.contents(), []);
}
