//! The cache on a real directory. `c_tests/cache` has what needs other processes, users or file systems.

use std::fs::{self, File, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::thread;
use std::time::{Duration, SystemTime};

use hipshim_cache::{Cache, Item, Key, ProblemKind, Usage, clear, usage};
use hipshim_image::ContentKey;
use tempfile::TempDir;

const BLOCK: u64 = 4096;
const INDEX: Key =
    Key { image: ContentKey { hash: 7, len: 100 }, target: "gfx90a", version: 1, item: Item::Index };

fn numbered(version: u32) -> Key<'static> {
    Key { version, ..INDEX }
}

fn new_cache(limit: u64) -> (TempDir, PathBuf, Cache) {
    let parent = TempDir::new().unwrap();
    let directory = parent.path().join("new/cache");
    let cache = Cache::open(directory.clone(), limit).unwrap();
    (parent, directory, cache)
}

fn files(directory: &Path) -> Vec<PathBuf> {
    fs::read_dir(directory).unwrap().map(|file| file.unwrap().path()).collect()
}

/// Stores `payload`, and returns the file that appeared for it.
fn put(cache: &Cache, directory: &Path, key: &Key, payload: &[u8]) -> PathBuf {
    let before = if directory.exists() { files(directory) } else { Vec::new() };
    cache.put(key, payload).unwrap();
    let is_new = |file: &PathBuf| !before.contains(file) && !file.ends_with("size.hipshim-cache");
    files(directory).into_iter().find(is_new).unwrap()
}

fn set_age(file: &Path, hours: u64) {
    File::open(file).unwrap().set_modified(SystemTime::now() - Duration::from_secs(hours * 3600)).unwrap();
}

fn chmod(path: &Path, mode: u32) {
    fs::set_permissions(path, Permissions::from_mode(mode)).unwrap();
}

#[test]
fn every_part_of_the_key_selects_its_own_entry() {
    let (parent, directory, cache) = new_cache(1 << 20);
    let long_name = [b'/'; 5000];
    let keys = [
        INDEX,
        Key { image: ContentKey { hash: 8, len: 100 }, ..INDEX },
        Key { image: ContentKey { hash: 7, len: 101 }, ..INDEX },
        Key { target: "gfx90a:xnack+", ..INDEX },
        Key { version: 2, ..INDEX },
        Key { item: Item::Slice(b""), ..INDEX },
        Key { item: Item::Slice(b"../../gemm\0\xff"), ..INDEX },
        Key { item: Item::Slice(&long_name), ..INDEX },
    ];
    for (len, key) in keys.iter().enumerate() {
        assert_eq!(cache.get(key).unwrap(), None);
        cache.put(key, &vec![1; len]).unwrap();
    }
    let later = Cache::open(directory.clone(), 1 << 20).unwrap();
    for (len, key) in keys.iter().enumerate() {
        assert_eq!(later.get(key).unwrap(), Some(vec![1; len]));
    }
    assert_eq!(usage(&directory).unwrap(), Usage { entries: 8, bytes: 9 * BLOCK });
    assert_eq!(files(parent.path()).len(), 1);
}

#[test]
fn the_format_changes_only_with_its_version() {
    let (_parent, directory, cache) = new_cache(1 << 20);
    let entry =
        fs::read(put(&cache, &directory, &Key { item: Item::Slice(b"k"), ..INDEX }, b"code")).unwrap();
    let fields = b"HIPSHIMC\x01\0\0\0\x01\0\0\0\x07\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\x64\0\0\0\0\0\0\0\
        \x06\0\0\0\0\0\0\0gfx90a\x01\x01\0\0\0\0\0\0\0k\x04\0\0\0\0\0\0\0";
    let checksum = ContentKey::of(&[&fields[..], &ContentKey::of(b"code").hash.to_le_bytes()].concat()).hash;
    assert_eq!(entry, [&fields[..], &checksum.to_le_bytes(), b"code"].concat());
}

#[test]
fn no_truncated_extended_or_altered_entry_is_returned() {
    let (_parent, directory, cache) = new_cache(1 << 20);
    let file = put(&cache, &directory, &INDEX, b"the payload");
    let valid = fs::read(&file).unwrap();
    let other = fs::read(put(&cache, &directory, &numbered(2), b"the payload")).unwrap();
    let truncated = (0..valid.len()).map(|len| valid[..len].to_vec());
    let altered = (0..valid.len()).map(|at| [&valid[..at], &[valid[at] ^ 1], &valid[at + 1..]].concat());
    for bytes in truncated.chain(altered).chain([[&valid[..], &[0]].concat(), other]) {
        fs::write(&file, &bytes).unwrap();
        assert!(matches!(
            cache.get(&INDEX).unwrap_err().kind,
            ProblemKind::Damaged | ProblemKind::NewerFormat
        ));
        cache.put(&INDEX, b"the payload").unwrap();
        assert_eq!(cache.get(&INDEX).unwrap().unwrap(), b"the payload");
    }
}

#[test]
fn a_damaged_entry_is_reported_once_and_a_newer_one_is_left() {
    let (_parent, directory, cache) = new_cache(1 << 20);
    let file = put(&cache, &directory, &INDEX, b"payload");
    let mut newer = fs::read(&file).unwrap();
    newer[8] += 1;
    fs::write(&file, &newer).unwrap();
    assert!(matches!(cache.get(&INDEX).unwrap_err().kind, ProblemKind::NewerFormat));
    assert_eq!(fs::read(&file).unwrap(), newer);

    File::options().write(true).open(&file).unwrap().set_len(1 << 40).unwrap();
    assert!(matches!(cache.get(&INDEX).unwrap_err().kind, ProblemKind::Damaged));
    assert_eq!(cache.get(&INDEX).unwrap(), None);

    rustix::fs::mkfifoat(rustix::fs::CWD, &file, 0o600.into()).unwrap();
    assert!(matches!(cache.get(&INDEX).unwrap_err().kind, ProblemKind::Damaged));
}

#[test]
fn the_cache_is_private_and_what_others_can_write_is_not_used() {
    let (_parent, directory, cache) = new_cache(1 << 20);
    let file = put(&cache, &directory, &INDEX, b"payload");
    for path in files(&directory).iter().chain([&directory]) {
        assert_eq!(path.metadata().unwrap().permissions().mode() & 0o077, 0, "{path:?}");
    }
    chmod(&file, 0o666);
    assert!(matches!(cache.get(&INDEX).unwrap_err().kind, ProblemKind::WritableByOthers));
    chmod(&file, 0o644);
    chmod(&directory, 0o775);
    let reopened = Cache::open(directory.clone(), 1 << 20).err();
    for problem in [cache.get(&INDEX).err(), cache.put(&numbered(2), b"").err(), reopened] {
        assert!(problem.unwrap().to_string().contains("other users can write to it; chmod go-w"));
    }
    assert_eq!(usage(&directory).unwrap().entries, 1);
}

#[test]
fn the_least_recently_used_entries_go_first() {
    let (_parent, directory, cache) = new_cache(10 * BLOCK);
    for number in 0..10 {
        set_age(&put(&cache, &directory, &numbered(number), b"x"), 20 - u64::from(number));
    }
    assert!(cache.get(&numbered(0)).unwrap().is_some());
    cache.put(&numbered(10), b"x").unwrap();
    let left: Vec<u32> = (0..=10).filter(|&number| cache.get(&numbered(number)).unwrap().is_some()).collect();
    assert_eq!(left, [0, 4, 5, 6, 7, 8, 9, 10]);
}

#[test]
fn the_limit_holds_after_every_put_even_if_the_counter_is_deleted() {
    let (_parent, directory, cache) = new_cache(50 * BLOCK);
    for number in 0..200 {
        cache.put(&numbered(number), &vec![0; number as usize * 7919 % 40_000]).unwrap();
        assert!(usage(&directory).unwrap().bytes <= 50 * BLOCK);
        assert!(cache.get(&numbered(number)).unwrap().is_some());
        if number % 37 == 0 {
            fs::remove_file(directory.join("size.hipshim-cache")).unwrap();
        }
    }
    let too_large = cache.put(&INDEX, &[0; 50 * BLOCK as usize]).unwrap_err();
    assert!(too_large.to_string().ends_with("raise HIPSHIM_CACHE_SIZE"));
}

#[test]
fn the_directory_is_listed_only_when_the_count_passes_the_limit() {
    let (_parent, directory, cache) = new_cache(10 * BLOCK);
    let unfinished = put(&cache, &directory, &INDEX, b"x").with_extension("hipshim-cacheAbCdEf012345");
    File::create(&unfinished).unwrap().set_len(100 * BLOCK).unwrap();
    set_age(&unfinished, 1);
    for number in 2..=10 {
        cache.put(&numbered(number), b"x").unwrap();
    }
    assert_eq!(usage(&directory).unwrap(), Usage { entries: 10, bytes: 110 * BLOCK });
    cache.put(&numbered(11), b"x").unwrap();
    assert_eq!(usage(&directory).unwrap(), Usage { entries: 8, bytes: 8 * BLOCK });
}

#[test]
fn with_a_limit_of_zero_nothing_changes() {
    let (_parent, directory, cache) = new_cache(1 << 20);
    let file = put(&cache, &directory, &INDEX, b"payload");
    set_age(&file, 5);
    let before = file.metadata().unwrap().modified().unwrap();
    let reader = Cache::open(directory.clone(), 0).unwrap();
    reader.put(&numbered(2), b"x").unwrap();
    assert_eq!(reader.get(&INDEX).unwrap().unwrap(), b"payload");
    assert_eq!(
        (usage(&directory).unwrap().entries, file.metadata().unwrap().modified().unwrap()),
        (1, before)
    );
}

#[test]
fn writers_readers_eviction_and_clearing_can_race() {
    let (_parent, directory, cache) = new_cache(40 * BLOCK);
    let payload = |number: u32| vec![number as u8; 1000 + number as usize * 50];
    thread::scope(|scope| {
        for rank in 0..8 {
            let (cache, directory) = (&cache, &directory);
            scope.spawn(move || {
                for number in (0..200).map(|step| (step + rank * 3) % 60) {
                    match cache.get(&numbered(number)).unwrap() {
                        Some(found) => assert_eq!(found, payload(number)),
                        None => cache.put(&numbered(number), &payload(number)).unwrap(),
                    }
                    if (rank, number) == (0, 30) {
                        clear(directory).unwrap();
                    }
                }
            });
        }
    });
    for number in 100..140 {
        cache.put(&numbered(number), b"x").unwrap();
    }
    assert!(usage(&directory).unwrap().bytes <= 40 * BLOCK);
}

#[test]
fn clear_deletes_only_the_files_of_the_cache() {
    let (parent, directory, cache) = new_cache(1 << 20);
    assert_eq!((clear(&directory).unwrap(), usage(&directory).unwrap()), Default::default());
    assert!(!directory.exists());
    let entry = put(&cache, &directory, &INDEX, b"x");
    let hash = "0".repeat(32);
    let outside = parent.path().join("outside");
    let mut foreign = ["notes.txt", "my.hipshim-cache", &hash, &format!("{hash}.hipshim-cache.backup")]
        .map(|name| directory.join(name))
        .to_vec();
    foreign.iter().chain([&outside]).for_each(|path| fs::write(path, "mine").unwrap());
    foreign.push(directory.join(format!("{hash}.hipshim-cache")));
    fs::create_dir(&foreign[4]).unwrap();
    symlink(&outside, entry.with_extension("hipshim-cacheAbCdEf012345")).unwrap();

    assert_eq!(clear(&directory).unwrap(), Usage { entries: 1, bytes: 2 * BLOCK });
    assert!(foreign.iter().chain([&outside]).all(|path| path.exists()));
    assert_eq!(files(&directory).len(), foreign.len());
    assert_eq!(cache.get(&INDEX).unwrap(), None);
}

#[test]
fn a_deleted_directory_is_made_again_and_a_file_in_its_place_is_reported() {
    let (parent, directory, cache) = new_cache(1 << 20);
    cache.put(&INDEX, b"x").unwrap();
    fs::remove_dir_all(&directory).unwrap();
    assert_eq!(cache.get(&INDEX).unwrap(), None);
    cache.put(&INDEX, b"y").unwrap();
    assert_eq!(cache.get(&INDEX).unwrap().unwrap(), b"y");

    let file = parent.path().join("two\nlines");
    fs::write(&file, "").unwrap();
    let message = Cache::open(file, 1).unwrap_err().to_string();
    assert!(message.contains("two\\nlines\": Not a directory"), "{message}");
}
