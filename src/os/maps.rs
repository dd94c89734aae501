//! The process's memory map. Reading it takes none of the dynamic loader's locks.

use std::ffi::OsStr;
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use super::Uncancellable;

struct Area<'a> {
    addresses: Range<usize>,
    is_readable: bool,
    name: &'a [u8],
}

fn read() -> Option<Vec<u8>> {
    let _whole = Uncancellable::begin();
    std::fs::read("/proc/self/maps").ok()
}

fn areas(maps: &[u8]) -> impl Iterator<Item = Area<'_>> {
    maps.split(|&byte| byte == b'\n').filter_map(|line| {
        let mut fields = line.splitn(6, |&byte| byte == b' ');
        let (start, end) = str::from_utf8(fields.next()?).ok()?.split_once('-')?;
        Some(Area {
            addresses: usize::from_str_radix(start, 16).ok()?..usize::from_str_radix(end, 16).ok()?,
            is_readable: fields.next()?.starts_with(b"r"),
            name: fields.nth(3).unwrap_or_default().trim_ascii_start(),
        })
    })
}

/// The program or library that holds `address`.
pub fn file_mapped_at(address: usize) -> Option<PathBuf> {
    let maps = read()?;
    let name = areas(&maps).find(|area| area.addresses.contains(&address))?.name;
    name.starts_with(b"/").then(|| OsStr::from_bytes(name).into())
}

/// Where the run of readable areas that starts at `address` ends.
pub fn readable_until(address: usize) -> Option<usize> {
    let extend = |end, area: Area| {
        if area.is_readable && area.addresses.contains(&end) { area.addresses.end } else { end }
    };
    Some(areas(&read()?).fold(address, extend))
}
