//! `hipshim cache`.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use hipshim_cache::{Cache, Key, Readers};
use hipshim_image::ContentKey;
use serde_json::json;

use crate::support::{Directory, Run};

fn cache(directory: &Directory, place: &str, args: &[&str]) -> Run {
    let mut command = directory.command(&[&["cache"], args].concat());
    Run::of(command.env("HIPSHIM_CACHE", place).env("HIPSHIM_CACHE_SIZE", "1M"))
}

#[test]
fn the_cache_is_shown_and_cleared() {
    let directory = Directory::with(&[]);
    let place = directory.path("kernels");
    let state = |args| cache(&directory, place.to_str().unwrap(), args);
    let empty =
        json!({"directory": place, "entries": 0, "bytes": 0, "limit_bytes": 1 << 20, "unused_because": null});
    assert_eq!((state(&["--json"]).json(), place.exists()), (empty.clone(), false));

    let store = Cache::open(place.clone(), 1 << 20, Readers::Owner).unwrap();
    let key = |image| Key { image: ContentKey::of(image), target: "gfx90a", version: 1 };
    for image in [b"a", b"b"] {
        store.put(&key(image), [&[1; 5000], b"", b""], None).unwrap();
    }
    directory.add("kernels/notes.txt", b"not the cache's");
    assert!(state(&["--json"]).json()["bytes"].as_u64() >= Some(10_000));
    assert!(state(&[]).stdout.ends_with(" in 2 entries; the limit is 1.0 MiB\n"), "{}", state(&[]).stdout);
    let only_read =
        Run::of(directory.command(&["cache"]).env("HIPSHIM_CACHE", &place).env("HIPSHIM_CACHE_SIZE", "0"));
    assert!(only_read.stdout.ends_with(" in 2 entries; it is only read\n"));

    assert!(state(&["clear"]).stdout.starts_with("Removed 2 entries, "));
    assert_eq!((state(&["--json"]).json(), store.get(&key(b"a")).unwrap()), (empty, None));
    assert!(place.join("notes.txt").exists());
}

#[test]
fn the_reason_for_an_unused_cache_is_shown() {
    let directory = Directory::with(&[("open/file", b"")]);
    fs::set_permissions(directory.path("open"), PermissionsExt::from_mode(0o777)).unwrap();
    assert!(cache(&directory, "open", &[]).stdout.contains("\nnot used   "));
    assert!(cache(&directory, "off", &[]).stdout.ends_with("not used   HIPSHIM_CACHE is off\n"));
    assert_eq!(cache(&directory, "off", &["clear"]).code, 1);
}
