//! Every interleaving of a few threads, by `loom`. Run with `cargo test --lib --features loom`.

use std::sync::Arc;

use hipshim_image::{ContentKey, fixtures};
use hipshim_settings::{Lazy, Settings};
use loom::sync::atomic::{AtomicUsize, Ordering};
use loom::thread::{self, JoinHandle};

use super::fake::Fake;
use super::world::{World, image, plain};
use crate::hip::{Error, Handle};

impl World {
    fn assert_runs(&self, handle: Handle, salt: u32) {
        let function = self.kernel(handle, c"kernel").unwrap();
        assert_eq!(self.fake.code_of(function), Some((0, ContentKey::of(&image(salt)))));
    }

    fn cycle(&self, salt: u32) {
        let handle = self.load(salt).unwrap();
        self.assert_runs(handle, salt);
        self.unload(handle).unwrap();
    }
}

fn spawn<T: 'static + Send>(
    world: &Arc<World>,
    work: impl FnOnce(&Arc<World>) -> T + Send + 'static,
) -> JoinHandle<T> {
    let world = Arc::clone(world);
    thread::Builder::new().stack_size(1 << 16).spawn(move || work(&world)).unwrap()
}

fn explore(settings: Settings, scenario: fn(&Arc<World>)) {
    let mut model = loom::model::Builder::new();
    model.preemption_bound = Some(3);
    model.check(move || {
        // Touching this makes each real load and unload a point where threads may swap.
        let device = AtomicUsize::new(0);
        let fake = Fake::with(move || _ = device.fetch_add(1, Ordering::SeqCst));
        let world = Arc::new(World::new(settings.clone(), fake));
        spawn(&world, scenario).join().unwrap();
        world.check_invariants();
    });
}

#[test]
fn equal_loads_at_once_make_one_real_load() {
    explore(plain(), |world| {
        let others = [(); 2].map(|()| spawn(world, |world| world.load(1).unwrap()));
        let mine = world.load(1).unwrap();
        let [a, b] = others.map(|other| other.join().unwrap());
        assert!(a != b && a != mine && b != mine);
        assert_eq!(world.fake.gpu().loads, 1);
    });
}

#[test]
fn a_waiter_whose_leader_fails_makes_its_own_call() {
    explore(plain(), |world| {
        world.fake.gpu().loads_to_fail = 1;
        let other = spawn(world, |world| world.load(1));
        let outcomes = [world.load(1), other.join().unwrap()];
        assert_eq!(outcomes.iter().flatten().count(), 1);
    });
}

#[test]
fn a_load_that_races_the_last_unload_gets_live_code() {
    explore(plain(), |world| {
        let other = spawn(world, |world| world.cycle(1));
        world.cycle(1);
        other.join().unwrap();
        assert_eq!(world.fake.contents(), []);
    });
}

#[test]
fn a_handle_that_recurs_at_once_means_the_new_code() {
    explore(plain(), |world| {
        let other = spawn(world, |world| world.cycle(2));
        world.cycle(1);
        other.join().unwrap();
        assert_eq!(world.fake.contents(), []);
    });
}

#[test]
fn first_lookups_at_once_load_a_lazy_module_once() {
    explore(Settings { lazy: Lazy::On, ..plain() }, |world| {
        let (mine, theirs) = (world.load(1).unwrap(), world.load(1).unwrap());
        let other = spawn(world, move |world| {
            world.assert_runs(theirs, 1);
            world.unload(theirs).unwrap();
        });
        world.assert_runs(mine, 1);
        other.join().unwrap();
        assert_eq!(world.fake.gpu().loads, 1);
    });
}

fn keeping_one() -> Settings {
    Settings { keep: image(1).len() as u64, ..plain() }
}

#[test]
fn a_load_that_races_an_eviction_gets_live_code() {
    explore(keeping_one(), |world| {
        world.cycle(1);
        let other = spawn(world, |world| world.cycle(2));
        world.cycle(1);
        other.join().unwrap();
        assert_eq!(world.fake.contents().len(), 1);
    });
}

#[test]
fn no_unload_invalidates_a_capture_that_begins_meanwhile() {
    for settings in [plain(), keeping_one()] {
        explore(settings, |world| {
            world.cycle(1);
            let other = spawn(world, |world| world.cycle(2));
            world.begin_capture();
            world.end_capture(Vec::new());
            other.join().unwrap();
            assert_eq!(world.fake.contents().len() as u64, world.stats().kept_modules);
        });
    }
}

#[test]
fn a_fallback_that_races_its_suppliers_unload_is_a_miss_or_stays_valid() {
    explore(Settings { fallback: true, ..plain() }, |world| {
        let supplier = world.load(1).unwrap();
        let asked = world.load_as(&fixtures::elf(&["other"], 2), false).unwrap();
        let other = spawn(world, move |world| world.unload(supplier).unwrap());
        let found = world.kernel(asked, c"kernel");
        other.join().unwrap();
        match found {
            Ok(function) => assert_eq!(world.fake.code_of(function), Some((0, ContentKey::of(&image(1))))),
            Err(code) => assert_eq!(code, Error::NOT_FOUND),
        }
        world.unload(asked).unwrap();
        assert_eq!(world.fake.contents(), []);
    });
}
