//! A runtime that refuses, stalls, or is called behind the shim's back.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Barrier};
use std::thread;

use hipshim_image::{ContentKey, fixtures};

use super::fake::Fake;
use super::{PLAIN, check_invariants, load};
use crate::hip::Error;
use crate::module::Unshared;
use crate::runtime::Runtime;
use crate::table::{Policy, Table};

fn image(salt: u32) -> Vec<u8> {
    fixtures::elf(&["kernel"], salt)
}

/// Runs `first` on a thread whose first real call stalls until `second` has returned.
fn overtake<A: Send, B>(
    first: impl FnOnce(&Fake) -> A + Send,
    second: impl FnOnce(&Fake) -> B,
) -> (Fake, A, B) {
    let (barrier, has_stalled) = (Arc::new(Barrier::new(2)), AtomicBool::new(false));
    let stall = Arc::clone(&barrier);
    let fake = Fake::with(move || {
        if !has_stalled.swap(true, Ordering::SeqCst) {
            stall.wait();
            stall.wait();
        }
    });
    let (a, b) = thread::scope(|scope| {
        let first = scope.spawn(|| first(&fake));
        barrier.wait();
        let b = second(&fake);
        barrier.wait();
        (first.join().unwrap(), b)
    });
    (fake, a, b)
}

#[test]
fn a_refused_unload_leaves_the_handle_as_it_was() {
    let (table, fake) = (Table::new(PLAIN), Fake::default());
    let handle = load(&table, &fake, &image(1)).unwrap();
    let function = table.function(&fake, handle, c"kernel");
    fake.gpu().refuses_unloads = true;
    assert_eq!(table.unload(&fake, handle), Err(Error::CAPTURE_UNSUPPORTED));
    check_invariants(&table);
    assert_eq!(table.function(&fake, handle, c"kernel"), function);

    fake.gpu().refuses_unloads = false;
    let second = load(&table, &fake, &image(1)).unwrap();
    assert_eq!(fake.gpu().loads, 1);
    assert_eq!((table.unload(&fake, handle), table.unload(&fake, second)), (Ok(()), Ok(())));
    assert_eq!((fake.contents(), table.stats().unloads), (vec![], 2));
}

#[test]
fn a_refused_eviction_pins_the_module_and_fails_no_call() {
    let table = Table::new(Policy { keep_bytes: image(1).len() as u64, ..PLAIN });
    let fake = Fake::default();
    fake.gpu().refuses_unloads = true;
    for salt in [1, 2] {
        assert_eq!(table.unload(&fake, load(&table, &fake, &image(salt)).unwrap()), Ok(()));
    }
    check_invariants(&table);
    assert_eq!((table.stats().pinned_modules, table.stats().kept_modules), (1, 1));
}

#[test]
fn a_handle_that_recurs_after_an_unseen_unload_means_the_new_code() {
    let (table, fake) = (Table::new(PLAIN), Fake::default());
    let old = load(&table, &fake, &image(1)).unwrap();
    table.function(&fake, old, c"kernel").unwrap();
    fake.unload(old).unwrap();
    assert_eq!(load(&table, &fake, &image(2)), Ok(old));
    check_invariants(&table);

    let again = load(&table, &fake, &image(1)).unwrap();
    let function = table.function(&fake, again, c"kernel").unwrap();
    assert_eq!(fake.code_of(function), Some((0, ContentKey::of(&image(1)))));
}

#[test]
fn a_stalled_load_holds_up_no_load_of_other_bytes() {
    let table = Table::new(PLAIN);
    let (_, _, second) = overtake(|fake| load(&table, fake, &image(1)), |fake| load(&table, fake, &image(2)));
    assert_eq!(table.info(second.unwrap()).unwrap().sharing, Some(Ok(())));
}

#[test]
fn a_waiter_gives_up_on_a_stalled_leader_and_loads_its_own_copy() {
    let table = Table::new(PLAIN);
    let (fake, _, second) =
        overtake(|fake| load(&table, fake, &image(1)), |fake| load(&table, fake, &image(1)));
    assert_eq!(table.info(second.unwrap()).unwrap().sharing, Some(Err(Unshared::Raced)));
    assert_eq!(fake.contents().len(), 2);
}

#[test]
fn the_spare_copy_of_a_stalled_deferred_load_goes_with_its_module() {
    let table = Table::new(Policy { lazy: true, ..PLAIN });
    let handle = load(&table, &Fake::default(), &image(1)).unwrap();
    let look_up = |fake: &Fake| table.function(fake, handle, c"kernel").unwrap();
    let (fake, first, second) = overtake(look_up, look_up);
    assert_eq!((first, fake.contents().len()), (second, 2));
    table.unload(&fake, handle).unwrap();
    assert_eq!(fake.contents(), []);
}
