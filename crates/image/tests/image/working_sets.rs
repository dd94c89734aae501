//! Joining slices.

use hipshim_image::{ContentKey, KernelId, WorkingSet, check};

use crate::ask;
use crate::slices::{kernel_in, module, slice};

fn writing(processor: &str, numbers: &[u32]) -> Vec<u8> {
    let bodies: Vec<_> = numbers.iter().map(|number| format!("v_mov_b32 v0, {number}; s_endpgm")).collect();
    module(processor, &Vec::from_iter(bodies.iter().map(String::as_str)), "", "")
}

fn id(image: &[u8], name: &str) -> KernelId {
    KernelId::new(ContentKey::of(image), name.as_bytes())
}

fn single(image: &[u8], name: &str) -> WorkingSet {
    WorkingSet::of_slice(id(image, name), slice(image, name).unwrap()).unwrap()
}

fn union(sets: &[&WorkingSet]) -> WorkingSet {
    WorkingSet::union(sets, |_| Some(1), u64::MAX)
}

#[test]
fn a_set_has_each_kernel_as_its_module_has_it() {
    for processor in ["gfx90a", "gfx1030", "gfx1201"] {
        let whole = writing(processor, &[1, 2, 3, 4]);
        let names = ["k0", "k1", "k3"];
        let set = names.iter().fold(WorkingSet::default(), |set, name| union(&[&set, &single(&whole, name)]));
        let stored = WorkingSet::from_bytes(&set.members_as_bytes(), set.object().to_vec());
        assert_eq!((stored.members(), check(set.object(), None)), (set.members(), Ok(())));
        assert_eq!(set.get(id(&whole, "k2")), None);

        let (kernels, originals) =
            (ask(set.object(), |it| it.kernels().unwrap()), ask(&whole, |it| it.kernels().unwrap()));
        assert!(kernels.len() == 3 && kernels.iter().all(|kernel| originals.contains(kernel)));
        for name in names {
            let ((descriptor, code), original) = (kernel_in(set.object(), name), kernel_in(&whole, name));
            assert_eq!((descriptor, &code[..8]), (original.0, &original.1[..8]));
        }
        let again = union(&[&union(&[&set])]);
        assert_eq!(
            union(&[&again]).object().len(),
            again.object().len(),
            "a set grows each time it is linked"
        );
    }
}

#[test]
fn the_latest_kernels_stay_when_not_all_fit() {
    let whole = writing("gfx90a", &[1, 2, 3, 4]);
    let slices = ["k0", "k1", "k2"].map(|name| single(&whole, name));
    let run = |id_of_member| ["k1", "k2", "k0"].iter().position(|name| id(&whole, name) == id_of_member);
    let room = 2 * u64::from(slices[0].members()[0].device_bytes);
    let set = WorkingSet::union(&slices.each_ref(), |member| Some(run(member.id)? as u32), room);
    assert_eq!(
        ["k0", "k1", "k2"].map(|name| set.get(id(&whole, name)).map(|it| it.last_run)),
        [Some(2), None, Some(1)]
    );
    assert!(WorkingSet::union(&[&set], |_| None, room).object().is_empty());
}

#[test]
fn namesakes_share_a_set_only_if_they_are_the_same_kernel_for_the_same_target() {
    let images = [
        writing("gfx90a", &[1, 2]),
        writing("gfx90a", &[1, 3]),
        writing("gfx90a", &[5, 6]),
        writing("gfx906", &[1, 2]),
    ];
    let set = union(&[&single(&images[0], "k0")]);
    let joins = |image, name| {
        let joined =
            WorkingSet::union(&[&set, &single(image, name)], |member| Some(member.last_run), u64::MAX);
        joined.get(id(image, name)).is_some()
    };
    assert!(joins(&images[1], "k0") && joins(&images[2], "k1"));
    assert!(!joins(&images[2], "k0") && !joins(&images[3], "k1"));
}

#[test]
fn a_member_that_its_object_lacks_is_dropped() {
    let whole = writing("gfx90a", &[1, 2]);
    let (one, other) = (single(&whole, "k0"), single(&whole, "k1"));
    for object in [other.object().to_vec(), b"not a code object".to_vec()] {
        assert!(union(&[&WorkingSet::from_bytes(&one.members_as_bytes(), object)]).members().is_empty());
    }
}
