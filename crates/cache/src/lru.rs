//! Keeps the cache within its limit. A file's modification time is its last use.
//!
//! The space in use is the *length* of the counter file, one byte for each block, so that processes add to it
//! by appending. A lock would be inherited by a fork, and many cluster file systems have none. The count may
//! drift by the writes in progress; the directory is listed only when it passes the limit, which corrects it.

use std::fs::{self, File, Metadata};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::time::{Duration, SystemTime};

use rustix::fs::OFlags;

use crate::files::{self, BLOCK, COUNTER};

/// Uses closer together than this are not recorded: on NFS each would be a round trip.
const RESOLUTION: Duration = Duration::from_secs(60);

pub fn mark_used(entry: &File, metadata: &Metadata) {
    let is_recent = metadata.modified().is_ok_and(|time| time.elapsed().is_ok_and(|age| age < RESOLUTION));
    if !is_recent {
        // This fails in a read-only cache, where nothing is evicted either.
        _ = entry.set_modified(SystemTime::now());
    }
}

/// Makes room for `size` bytes and counts them. It comes before the write, so that what a killed writer
/// leaves behind is counted.
pub fn reserve(directory: &Path, size: u64, limit: u64) -> io::Result<()> {
    let mut counter = File::options()
        .append(true)
        .create(true)
        .mode(0o600)
        .custom_flags((OFlags::NOFOLLOW | OFlags::NONBLOCK).bits() as i32)
        .open(directory.join(COUNTER))?;
    let counted = counter.metadata()?.len();
    // An empty counter may be one that was deleted from a full cache.
    let is_full = counted.saturating_mul(BLOCK).saturating_add(size) > limit;
    if is_full || counted == 0 {
        // A fifth of the limit can then be written before the next listing.
        let target = if is_full { limit - limit / 5 } else { limit };
        let remaining = evict(directory, target.saturating_sub(size))?;
        let added_meanwhile = counter.metadata()?.len().saturating_sub(counted);
        counter.set_len(remaining / BLOCK + added_meanwhile)?;
    }
    counter.write_all(&vec![0; (size / BLOCK) as usize])
}

/// Deletes the least recently used files until at most `target` bytes remain, and returns how many do.
fn evict(directory: &Path, target: u64) -> io::Result<u64> {
    let mut files = files::list(directory)?;
    files.sort_unstable_by_key(|file| std::cmp::Reverse(file.last_used));
    let mut remaining = 0u64;
    let fits = |file: &&files::Listed| {
        let fits = remaining.saturating_add(file.size) <= target;
        remaining += if fits { file.size } else { 0 };
        fits
    };
    let kept = files.iter().take_while(fits).count();
    for file in files.iter().skip(kept) {
        files::unless_gone(fs::remove_file(&file.path))?;
    }
    Ok(remaining)
}
