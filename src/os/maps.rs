//! The process's memory map. Reading it takes none of the dynamic loader's locks.

use std::ffi::OsStr;
use std::fs::File;
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::cancel::Uncancellable;
use super::per_thread::PerThread;

/// The areas that this thread has asked about. The whole map takes milliseconds to read in a large process.
static KNOWN_AREAS: PerThread<Vec<FileArea>> = PerThread::new();

#[derive(Clone)]
struct FileArea {
    addresses: Range<usize>,
    file: Arc<Path>,
    offset: u64,
}

struct Area<'a> {
    addresses: Range<usize>,
    is_readable: bool,
    is_writable: bool,
    offset: u64,
    name: &'a [u8],
}

impl Area<'_> {
    fn file(&self) -> Option<&Path> {
        self.name.starts_with(b"/").then(|| Path::new(OsStr::from_bytes(self.name)))
    }
}

pub fn page_size() -> usize {
    // SAFETY: it only returns a number.
    unsafe { libc::getauxval(libc::AT_PAGESZ) as usize }
}

fn read() -> Option<Vec<u8>> {
    let _uncancellable = Uncancellable::begin();
    std::fs::read("/proc/self/maps").ok()
}

fn areas(maps: &[u8]) -> impl Iterator<Item = Area<'_>> {
    maps.split(|&byte| byte == b'\n').filter_map(|line| {
        let mut fields = line.splitn(6, |&byte| byte == b' ');
        let (start, end) = str::from_utf8(fields.next()?).ok()?.split_once('-')?;
        let permissions = fields.next()?;
        Some(Area {
            addresses: usize::from_str_radix(start, 16).ok()?..usize::from_str_radix(end, 16).ok()?,
            is_readable: permissions.contains(&b'r'),
            is_writable: permissions.contains(&b'w'),
            offset: u64::from_str_radix(str::from_utf8(fields.next()?).ok()?, 16).ok()?,
            name: fields.nth(2).unwrap_or_default().trim_ascii_start(),
        })
    })
}

/// The program or library that holds `address`.
pub fn file_mapped_at(address: usize) -> Option<Arc<Path>> {
    Some(file_area_at(address)?.file)
}

/// At most `len` bytes of the file that is mapped at `address`, without bringing its pages into this process.
pub fn read_from_file(address: usize, len: usize) -> Option<Vec<u8>> {
    let (area, _uncancellable) = (file_area_at(address)?, Uncancellable::begin());
    let (mut bytes, offset) = (vec![0; len], area.offset + (address - area.addresses.start) as u64);
    let read = File::open(area.file).ok()?.read_at(&mut bytes, offset).ok()?;
    bytes.truncate(read);
    Some(bytes)
}

fn file_area_at(address: usize) -> Option<FileArea> {
    let known = KNOWN_AREAS.with(|known| {
        known.retain(|area| {
            !area.addresses.contains(&address) || is_still_mapped(&area.addresses, &area.file)
        });
        known.iter().find(|area| area.addresses.contains(&address)).cloned()
    });
    known.flatten().or_else(|| {
        let maps = read()?;
        let area = areas(&maps).find(|area| area.addresses.contains(&address))?;
        let area = FileArea { file: area.file()?.into(), addresses: area.addresses, offset: area.offset };
        KNOWN_AREAS.with(|known| known.push(area.clone()));
        Some(area)
    })
}

/// A library that is closed leaves its addresses to the next.
fn is_still_mapped(Range { start, end }: &Range<usize>, file: &Path) -> bool {
    std::fs::read_link(format!("/proc/self/map_files/{start:x}-{end:x}")).is_ok_and(|now| now == file)
}

/// The mapped files that `is_wanted` picks. One may be listed several times.
pub fn mapped_files(is_wanted: impl Fn(&Path) -> bool) -> Vec<PathBuf> {
    let maps = read().unwrap_or_default();
    areas(&maps).filter_map(|area| area.file().filter(|file| is_wanted(file)).map(Into::into)).collect()
}

/// Writes a word of a library's data, also where the dynamic loader has made that read-only.
///
/// # Safety
/// `slot` is aligned and mapped, it is not code, and the library can bear the new value.
pub unsafe fn overwrite(slot: *mut usize, value: usize) {
    let Some(maps) = read() else { return };
    let is_writable = areas(&maps).any(|area| area.is_writable && area.addresses.contains(&slot.addr()));
    let page = slot.map_addr(|address| address - address % page_size()).cast();
    // SAFETY: by this function's contract. The page ends up as it was.
    unsafe {
        if is_writable {
            slot.write(value);
        } else if libc::mprotect(page, 1, libc::PROT_READ | libc::PROT_WRITE) == 0 {
            slot.write(value);
            libc::mprotect(page, 1, libc::PROT_READ);
        }
    }
}

/// Where the run of readable areas that starts at `address` ends.
pub fn readable_until(address: usize) -> Option<usize> {
    let extend = |end, area: Area| {
        if area.is_readable && area.addresses.contains(&end) { area.addresses.end } else { end }
    };
    Some(areas(&read()?).fold(address, extend))
}
