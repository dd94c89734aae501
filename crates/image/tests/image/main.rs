//! The crate through its public API, on generated fixtures and on real compiler output.

mod analysis;
mod compressed;
mod damage;
mod extent;
mod kernels;
mod lazy;
mod mutations;
mod rules_version;
mod sharing;
mod slices;
mod targets;
mod text;
mod tools;
mod unpack;
mod working_sets;

use hipshim_image::{CodeObject, Image, Target};

fn device() -> Target {
    Target::parse("gfx90a:sramecc+:xnack-").unwrap()
}

/// Runs `query` on an image's first code object.
fn ask<T>(image: &[u8], query: impl FnOnce(CodeObject) -> T) -> T {
    query(Image::open(image, None).unwrap().objects().next().unwrap())
}

/// `image` with the little-endian field of `width` bytes at `offset` set to `value`.
fn patched(image: &[u8], offset: usize, width: usize, value: u64) -> Vec<u8> {
    let mut image = image.to_vec();
    image[offset..offset + width].copy_from_slice(&value.to_le_bytes()[..width]);
    image
}

/// `image` with the first `old` overwritten by `new`, which is as long.
fn replaced(image: &[u8], old: &[u8], new: &[u8]) -> Vec<u8> {
    let mut image = image.to_vec();
    let at = memchr::memmem::find(&image, old).unwrap();
    image[at..at + old.len()].copy_from_slice(new);
    image
}

fn word(image: &[u8], offset: usize) -> usize {
    u64::from_le_bytes(image[offset..offset + 8].try_into().unwrap()) as usize
}

/// Places in the ELF file that `fixtures::elf` builds.
mod at {
    pub const NOTE: usize = 1;
    pub const DYNSYM: usize = 2;
    pub const RODATA: usize = 4;
    pub const TEXT: usize = 5;

    pub fn section_header(elf: &[u8], index: usize) -> usize {
        super::word(elf, 40) + 64 * index
    }

    pub fn section(elf: &[u8], index: usize) -> usize {
        super::word(elf, section_header(elf, index) + 24)
    }
}
