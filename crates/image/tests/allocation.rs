//! What the crate asks of the allocator: nothing on the hot path, and little for a lie or a bomb.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

use hipshim_image::fixtures::{self, wrap_stream};
use hipshim_image::{Compression, Image, Limit, Unreadable, Unsupported, check, extent, limits};

const MIB: usize = 1 << 20;

thread_local! {
    static REQUESTS: Cell<usize> = const { Cell::new(0) };
    /// Any larger request fails.
    static LARGEST: Cell<usize> = const { Cell::new(usize::MAX) };
}

struct Watchful;

// SAFETY: it passes each request to the system's allocator, or fails it.
unsafe impl GlobalAlloc for Watchful {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        REQUESTS.set(REQUESTS.get() + 1);
        if layout.size() > LARGEST.get() {
            return std::ptr::null_mut();
        }
        // SAFETY: the caller's promises are those that `System` needs.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the block came from `System`, with this layout.
        unsafe { System.dealloc(block, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Watchful = Watchful;

fn requests_during(work: impl FnOnce()) -> usize {
    let before = REQUESTS.get();
    work();
    REQUESTS.get() - before
}

/// Why `image` does not open when no allocation may exceed `largest`.
fn open_within(largest: usize, image: &[u8]) -> Option<Unreadable> {
    LARGEST.set(largest);
    let outcome = Image::open(image).err();
    LARGEST.set(usize::MAX);
    outcome
}

/// A zstd frame of `head` and then `zeros` zero bytes, at four bytes for each 128 KiB.
fn zstd_bomb(window_log: u8, head: &[u8], zeros: usize, claim: usize) -> Vec<u8> {
    const BLOCK: usize = 128 << 10;
    let (raw, repeated, last) = (0, 2, 1);
    let block = |size: usize, flags: usize| (size << 3 | flags).to_le_bytes()[..3].to_vec();
    let start = [0x28, 0xb5, 0x2f, 0xfd, 0, (window_log - 10) << 3];
    let runs = [block(BLOCK, repeated), vec![0]].concat().repeat(zeros / BLOCK);
    let frame = [&start[..], &block(head.len(), raw), head, &runs, &block(0, raw | last)].concat();
    wrap_stream(&frame, 3, Compression::Zstd, claim as u64)
}

/// The header of a bundle whose one entry claims `size` bytes.
fn header_claiming(size: usize) -> Vec<u8> {
    let mut header = fixtures::bundle_of_ids(&[("hipv4", &[][..])]);
    header[40..48].copy_from_slice(&(size as u64).to_le_bytes());
    header
}

#[test]
fn sizing_and_checking_allocate_nothing() {
    for (name, image) in fixtures::samples() {
        let requests = requests_during(|| {
            extent(&image);
            check(&image).unwrap();
        });
        assert_eq!(requests, 0, "{name}");
    }
}

#[test]
fn a_lazy_load_allocates_nothing_for_each_symbol() {
    let names: Vec<_> = (0..5000).map(|n| format!("kernel_{n}")).collect();
    let elf = fixtures::elf(&names.iter().map(String::as_str).collect::<Vec<_>>(), 0);
    let requests = requests_during(|| {
        let image = Image::open(&elf).unwrap();
        let object = image.objects().next().unwrap();
        assert_eq!((image.sharing(), object.needs_eager_load()), (Ok(()), None));
        assert_eq!(object.symbols().unwrap().len(), 10_000);
    });
    assert!(requests < 50, "{requests} allocations");
}

#[test]
fn a_bomb_is_dropped_at_its_first_bytes() {
    let most = limits::INFLATED_BYTES as usize;
    let zeros = most - MIB;
    let bundle = fixtures::bundle(&[]);
    for (head, zeros, claim, why) in [
        (&[][..], zeros, most, Unreadable::Unsupported(Unsupported::NoBundleInside)),
        (&bundle, zeros, most, Unreadable::Unsupported(Unsupported::BadStream)),
        (&bundle, zeros, 1000, Unreadable::Unsupported(Unsupported::BadStream)),
        (&header_claiming(zeros), zeros, most, Unreadable::PastLimit(Limit::InflationRatio)),
        (&bundle, 2 * most, 3 * most, Unreadable::PastLimit(Limit::InflatedBytes)),
    ] {
        assert_eq!(open_within(8 * MIB, &zstd_bomb(20, head, zeros, claim)), Some(why));
    }
}

#[test]
fn memory_follows_the_data_and_not_the_claims() {
    let header = header_claiming(200 * MIB);
    let stream = &fixtures::compressed(&header, 3, Compression::Zlib)[32..];
    let by_zlib = wrap_stream(stream, 3, Compression::Zlib, limits::INFLATED_BYTES);
    for image in [by_zlib, zstd_bomb(20, &header, MIB, 4000 * MIB)] {
        assert!(
            matches!(open_within(8 * MIB, &image), Some(Unreadable::Damaged(damage)) if damage.is_truncation())
        );
    }
}

#[test]
fn a_huge_window_is_not_granted() {
    assert_eq!(
        open_within(8 * MIB, &zstd_bomb(31, &[], MIB, MIB)),
        Some(Unreadable::PastLimit(Limit::Window))
    );
}

#[test]
fn a_lack_of_memory_is_an_answer_and_not_an_abort() {
    let header = header_claiming(64 * MIB);
    for (window_log, claim) in [(20, 65 * MIB), (27, 65 * MIB), (27, 1000)] {
        let image = zstd_bomb(window_log, &header, 64 * MIB, claim);
        assert_eq!(open_within(8 * MIB, &image), Some(Unreadable::OutOfMemory));
    }
}
