//! Keeps the cache within its limit, with a bounded number of file calls. A file's modification time is its last use.
//!
//! One small file has the size of each shard as it was last listed. A write lists its own shard, and if the cache is full,
//! enough others for a sample, of which the least recently used go. So a wrong size lasts only until the next listing, and
//! there is no lock, which a fork would inherit and many cluster file systems lack.

use std::fs::{self, File, Metadata};
use std::io;
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::Path;
use std::time::{Duration, SystemTime};

use rustix::fs::OFlags;

use crate::files::{self, Listed, SIZES, Shard};

/// Uses closer together than this are not recorded: on NFS each would be a round trip.
const RESOLUTION: Duration = Duration::from_secs(60);
/// A small entry counts as this share of the limit, so that there are never many more files.
const MOST_ENTRIES: u64 = 4096;
/// A full cache evicts from a sample of at least so many files.
const SAMPLE: usize = 32;
/// The most files that one write lists in a shard, and in all.
const MOST_LISTED: usize = 4 * SAMPLE;
const SHARDS: usize = 1 << Shard::BITS;

pub fn mark_used(entry: &File, metadata: &Metadata) {
    let is_recent = metadata.modified().is_ok_and(|time| time.elapsed().is_ok_and(|age| age < RESOLUTION));
    if !is_recent {
        // This fails in a read-only cache, where nothing is evicted either.
        _ = entry.set_modified(SystemTime::now());
    }
}

/// Makes room for an entry of `size` bytes in place of the one called `name`, and counts it. It comes before the write,
/// so that what a killed writer leaves behind is counted. False if a sample cannot give enough room.
pub fn make_room(directory: &Path, (own, name): (Shard, &str), size: u64, limit: u64) -> io::Result<bool> {
    // Nothing reads the entries of format 1, so each write takes a few away.
    files::list(directory, 2 * SHARDS, SAMPLE)?.iter().try_for_each(delete)?;

    let flags = (OFlags::NOFOLLOW | OFlags::NONBLOCK).bits() as i32;
    let mut options = File::options();
    let file = options
        .read(true)
        .write(true)
        .create(true)
        .mode(0o600)
        .custom_flags(flags)
        .open(directory.join(SIZES))?;
    let mut stored = [[0; 8]; SHARDS];
    file.read_at(stored.as_flattened_mut(), 0)?;
    let mut sizes = stored.map(u64::from_le_bytes);
    let total = |sizes: &[u64]| sizes.iter().fold(0, |sum: u64, &size| sum.saturating_add(size));
    let weight = |size: u64| size.max(limit / MOST_ENTRIES);

    let (mut sample, mut sampled_bytes) = (Vec::new(), 0);
    for shard in (0..=Shard::MAX).map(|step| own.wrapping_add(step)) {
        let (index, excess) = (usize::from(shard), total(&sizes).saturating_sub(limit));
        let is_enough = excess == 0 || sample.len() >= SAMPLE && sampled_bytes >= excess;
        if shard == own || sizes[index] > 0 && !is_enough && sample.len() < MOST_LISTED {
            let mut files = files::list(&directory.join(files::shard_name(shard)), MOST_LISTED, MOST_LISTED)?;
            files.retain(|file| !file.path.ends_with(name));
            let bytes: u64 = files.iter().map(|file| weight(file.size)).sum();
            sizes[index] = bytes + if shard == own { weight(size) } else { 0 };
            sampled_bytes += bytes;
            sample.extend(files.into_iter().map(|file| (index, file)));
        }
    }
    sample.sort_unstable_by_key(|(_, file)| file.last_used);
    for (index, file) in &sample {
        if total(&sizes) > limit {
            delete(file)?;
            sizes[*index] -= weight(file.size);
        }
    }
    // Other processes write other shards' sizes meanwhile.
    for (index, size) in
        sizes.map(u64::to_le_bytes).iter().enumerate().filter(|&(index, size)| *size != stored[index])
    {
        file.write_all_at(size, 8 * index as u64)?;
    }
    Ok(total(&sizes) <= limit)
}

fn delete(file: &Listed) -> io::Result<()> {
    files::unless_gone(fs::remove_file(&file.path)).map(drop)
}
