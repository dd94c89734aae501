//! The cache on a real directory. `c_tests/cache` has what needs other processes, users or file systems.

use std::fs::{self, File, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::thread;
use std::time::{Duration, SystemTime};

use hipshim_cache::{Cache, Key, Problem, ProblemKind, Put, Readers, Usage, clear, usage};
use hipshim_image::ContentKey;
use tempfile::TempDir;

const BLOCK: u64 = 4096;
const INDEX: Key = Key { image: ContentKey { hash: 7, len: 100 }, target: "gfx90a", version: 1 };

fn numbered(version: u32) -> Key<'static> {
    Key { version, ..INDEX }
}

fn new_cache(limit: u64) -> (TempDir, PathBuf, Cache) {
    let parent = TempDir::new().unwrap();
    let directory = parent.path().join("new/cache");
    let cache = Cache::open(directory.clone(), limit, Readers::Owner).unwrap();
    (parent, directory, cache)
}

/// At any depth, without the shards themselves.
fn files(directory: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(directory).into_iter().flatten().map(|file| file.unwrap().path());
    paths.flat_map(|path| if path.is_dir() { files(&path) } else { vec![path] }).collect()
}

/// The tests' payload is the last part.
fn get(cache: &Cache, key: &Key) -> Result<Option<Vec<u8>>, Problem> {
    Ok(cache.get(key)?.map(|([_, _, payload], _)| payload))
}

fn store(cache: &Cache, key: &Key, payload: &[u8]) -> Result<Put, Problem> {
    cache.put(key, [b"", b"", payload], None)
}

/// Stores `payload`, and returns the file that appeared for it.
fn put(cache: &Cache, directory: &Path, key: &Key, payload: &[u8]) -> PathBuf {
    let before = files(directory);
    store(cache, key, payload).unwrap();
    let is_new = |file: &PathBuf| !before.contains(file) && !file.ends_with("sizes.hipshim-cache");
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
    let keys = [
        INDEX,
        Key { image: ContentKey { hash: 8, len: 100 }, ..INDEX },
        Key { image: ContentKey { hash: 7, len: 101 }, ..INDEX },
        Key { target: "../gfx90a:xnack+", ..INDEX },
        Key { version: 2, ..INDEX },
    ];
    for (len, key) in keys.iter().enumerate() {
        assert_eq!(get(&cache, key).unwrap(), None);
        store(&cache, key, &vec![1; len]).unwrap();
    }
    let later = Cache::open(directory.clone(), 1 << 20, Readers::Owner).unwrap();
    for (len, key) in keys.iter().enumerate() {
        assert_eq!(get(&later, key).unwrap(), Some(vec![1; len]));
    }
    assert_eq!(usage(&directory).unwrap(), Usage { entries: 5, bytes: 5 * BLOCK });
    assert_eq!(files(parent.path()), files(&directory));
}

#[test]
fn the_format_changes_only_with_its_version() {
    let (_parent, directory, cache) = new_cache(1 << 20);
    let parts: [&[u8]; 3] = [b"index", b"", b"code"];
    cache.put(&INDEX, parts, None).unwrap();
    let key = b"HIPSHIMC\x02\0\0\0\x01\0\0\0\x07\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\x64\0\0\0\0\0\0\0\x06\0\0\0\0\0\0\0gfx90a";
    let checksums =
        parts.map(ContentKey::of).map(|it| [&it.len.to_le_bytes()[..], &it.hash.to_le_bytes()].concat());
    let name = ContentKey::of(key).to_string();
    let entry = fs::read(directory.join(format!("hipshim-{}/{name}.hipshim-cache", &name[..2]))).unwrap();
    assert_eq!(entry, [&key[..], &checksums.concat(), b"indexcode"].concat());
}

/// An index for [`INDEX`] as format 1 stored it, and the name that it had.
fn format_1_entry() -> (String, Vec<u8>) {
    let key = b"HIPSHIMC\x01\0\0\0\x01\0\0\0\x07\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\x64\0\0\0\0\0\0\0\
        \x06\0\0\0\0\0\0\0gfx90a\0\0\0\0\0\0\0\0\0";
    let fields = [&key[..], &100u64.to_le_bytes()].concat();
    let checksum =
        ContentKey::of(&[&fields[..], &ContentKey::of(&[0; 100]).hash.to_le_bytes()].concat()).hash;
    (
        format!("{}.hipshim-cache", ContentKey::of(key)),
        [&fields[..], &checksum.to_le_bytes(), &[0; 100]].concat(),
    )
}

#[test]
fn an_entry_of_format_1_is_never_read_and_goes_with_a_write_or_a_clear() {
    let (_parent, directory, cache) = new_cache(1 << 20);
    let (name, bytes) = format_1_entry();
    fs::write(put(&cache, &directory, &INDEX, b"x"), &bytes).unwrap();
    assert!(matches!(get(&cache, &INDEX).unwrap_err().kind, ProblemKind::Damaged));

    fs::write(directory.join(&name), &bytes).unwrap();
    assert_eq!((get(&cache, &INDEX).unwrap(), usage(&directory).unwrap().entries), (None, 1));
    store(&cache, &INDEX, b"x").unwrap();
    assert!(!directory.join(&name).exists());

    fs::write(directory.join(&name), &bytes).unwrap();
    fs::write(directory.join("size.hipshim-cache"), [0]).unwrap();
    assert_eq!((clear(&directory).unwrap().entries, fs::read_dir(&directory).unwrap().count()), (2, 0));
}

#[test]
fn a_write_replaces_only_the_entry_that_was_read() {
    let (_parent, _directory, cache) = new_cache(1 << 20);
    assert_eq!(
        [b"a", b"b"].map(|payload| store(&cache, &INDEX, payload).unwrap()),
        [Put::Done, Put::Overtaken]
    );
    let (_, revision) = cache.get(&INDEX).unwrap().unwrap();
    let replace = |payload: &[u8]| cache.put(&INDEX, [b"", b"", payload], Some(revision)).unwrap();
    assert_eq!([replace(b"second"), replace(b"late")], [Put::Done, Put::Overtaken]);
    assert_eq!(get(&cache, &INDEX).unwrap().unwrap(), b"second");
}

#[test]
fn entries_in_a_named_directory_take_its_read_permissions() {
    for (mode, of_shard, of_entry) in [(0o700, 0o700, 0o600), (0o750, 0o750, 0o640), (0o755, 0o755, 0o644)] {
        let directory = TempDir::new().unwrap();
        chmod(directory.path(), mode);
        let cache = Cache::open(directory.path().into(), 1 << 20, Readers::AsDirectory).unwrap();
        let entry = put(&cache, directory.path(), &INDEX, b"x");
        let modes = [entry.parent().unwrap(), &entry]
            .map(|path| path.metadata().unwrap().permissions().mode() & 0o777);
        assert_eq!(modes, [of_shard, of_entry]);
    }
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
            get(&cache, &INDEX).unwrap_err().kind,
            ProblemKind::Damaged | ProblemKind::NewerFormat
        ));
        store(&cache, &INDEX, b"the payload").unwrap();
        assert_eq!(get(&cache, &INDEX).unwrap().unwrap(), b"the payload");
    }
}

#[test]
fn an_unusable_entry_is_reported_once() {
    let (_parent, directory, cache) = new_cache(1 << 20);
    let file = put(&cache, &directory, &INDEX, b"payload");
    let mut newer = fs::read(&file).unwrap();
    newer[8] += 1;
    fs::write(&file, &newer).unwrap();
    assert!(matches!(get(&cache, &INDEX).unwrap_err().kind, ProblemKind::NewerFormat));
    assert_eq!(get(&cache, &INDEX).unwrap(), None);

    File::create(&file).unwrap().set_len(1 << 40).unwrap();
    assert!(matches!(get(&cache, &INDEX).unwrap_err().kind, ProblemKind::Damaged));
    assert_eq!(get(&cache, &INDEX).unwrap(), None);

    rustix::fs::mkfifoat(rustix::fs::CWD, &file, 0o600.into()).unwrap();
    assert!(matches!(get(&cache, &INDEX).unwrap_err().kind, ProblemKind::Damaged));
}

#[test]
fn the_cache_is_private_and_what_others_can_write_is_not_used() {
    let (_parent, directory, cache) = new_cache(1 << 20);
    let file = put(&cache, &directory, &INDEX, b"payload");
    for path in files(&directory).iter().chain([&directory]) {
        assert_eq!(path.metadata().unwrap().permissions().mode() & 0o077, 0, "{path:?}");
    }
    chmod(&file, 0o666);
    assert!(matches!(get(&cache, &INDEX).unwrap_err().kind, ProblemKind::WritableByOthers));
    store(&cache, &INDEX, b"payload").unwrap();
    chmod(&directory, 0o775);
    let reopened = Cache::open(directory.clone(), 1 << 20, Readers::Owner).err();
    for problem in [get(&cache, &INDEX).err(), store(&cache, &numbered(2), b"").err(), reopened] {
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
    assert!(get(&cache, &numbered(0)).unwrap().is_some());
    store(&cache, &numbered(10), b"x").unwrap();
    let left: Vec<u32> =
        (0..=10).filter(|&number| get(&cache, &numbered(number)).unwrap().is_some()).collect();
    assert_eq!(left, [0, 2, 3, 4, 5, 6, 7, 8, 9, 10]);
}

#[test]
fn the_limit_holds_after_every_put() {
    let (_parent, directory, cache) = new_cache(50 * BLOCK);
    for number in 0..200 {
        store(&cache, &numbered(number), &vec![0; number as usize * 7919 % 40_000]).unwrap();
        assert!(usage(&directory).unwrap().bytes <= 50 * BLOCK);
        assert!(get(&cache, &numbered(number)).unwrap().is_some());
    }
    let too_large = store(&cache, &INDEX, &[0; 50 * BLOCK as usize]).unwrap_err();
    assert!(too_large.to_string().ends_with("raise HIPSHIM_CACHE_SIZE"));
}

#[test]
fn wrong_sizes_and_unfinished_writes_are_mended_by_later_writes() {
    let (_parent, directory, cache) = new_cache(10 * BLOCK);
    let unfinished = put(&cache, &directory, &INDEX, b"x").with_extension("hipshim-cacheAbCdEf012345");
    File::create(&unfinished).unwrap().set_len(100 * BLOCK).unwrap();
    for number in 2..1500 {
        store(&cache, &numbered(number), b"x").unwrap();
        if number == 20 {
            fs::remove_file(directory.join("sizes.hipshim-cache")).unwrap();
        }
    }
    assert_eq!(usage(&directory).unwrap(), Usage { entries: 10, bytes: 10 * BLOCK });
}

#[test]
fn small_entries_are_limited_in_number() {
    let (_parent, directory, cache) = new_cache(2 << 30);
    (0..4200).for_each(|number| _ = store(&cache, &numbered(number), b"x").unwrap());
    assert_eq!(usage(&directory).unwrap().entries, 4096);
}

#[test]
fn with_a_limit_of_zero_nothing_changes() {
    let (_parent, directory, cache) = new_cache(1 << 20);
    let file = put(&cache, &directory, &INDEX, b"payload");
    set_age(&file, 5);
    let before = file.metadata().unwrap().modified().unwrap();
    let reader = Cache::open(directory.clone(), 0, Readers::Owner).unwrap();
    store(&reader, &numbered(2), b"x").unwrap();
    assert_eq!(get(&reader, &INDEX).unwrap().unwrap(), b"payload");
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
                    match get(cache, &numbered(number)).unwrap() {
                        Some(found) => assert_eq!(found, payload(number)),
                        None => _ = store(cache, &numbered(number), &payload(number)).unwrap(),
                    }
                    if (rank, number) == (0, 30) {
                        clear(directory).unwrap();
                    }
                }
            });
        }
    });
    for number in 100..1500 {
        store(&cache, &numbered(number), b"x").unwrap();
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
    assert_eq!(fs::read_dir(&directory).unwrap().count(), foreign.len());
    assert_eq!(get(&cache, &INDEX).unwrap(), None);
}

#[test]
fn a_deleted_directory_is_made_again_and_a_file_in_its_place_is_reported() {
    let (parent, directory, cache) = new_cache(1 << 20);
    store(&cache, &INDEX, b"x").unwrap();
    fs::remove_dir_all(&directory).unwrap();
    assert_eq!(get(&cache, &INDEX).unwrap(), None);
    store(&cache, &INDEX, b"y").unwrap();
    assert_eq!(get(&cache, &INDEX).unwrap().unwrap(), b"y");

    let file = parent.path().join("two\nlines");
    fs::write(&file, "").unwrap();
    let message = Cache::open(file, 1, Readers::Owner).unwrap_err().to_string();
    assert!(message.contains("two\\nlines\": Not a directory"), "{message}");
}
