//! What the crate asks of the allocator: nothing on the hot path, and little memory for a false size or a
//! decompression bomb.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::process::Command;
use std::{env, fs, thread};

use hipshim_image::fixtures::{self, wrap_stream};
use hipshim_image::{
    Compression, Image, Limit, Unreadable, Unsupported, bundle_targets, check, extent, limits,
};

const MIB: usize = 1 << 20;

thread_local! {
    static REQUESTS: Cell<usize> = const { Cell::new(0) };
}

struct Counting;

// SAFETY: it passes each request to the system's allocator.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        REQUESTS.set(REQUESTS.get() + 1);
        // SAFETY: the caller's promises are those that `System` needs.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the block came from `System`, with this layout.
        unsafe { System.dealloc(block, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

fn requests_during(work: impl FnOnce()) -> usize {
    let before = REQUESTS.get();
    work();
    REQUESTS.get() - before
}

/// Runs the calling test again, alone in a process with 512 MiB of address space. It may touch 32 MiB.
fn with_little_memory(test: impl FnOnce()) {
    const CHILD: &str = "HIPSHIM_TEST_CHILD";
    if env::var_os(CHILD).is_some() {
        test();
        let status = fs::read_to_string("/proc/self/status").unwrap();
        let peak = status.split_whitespace().skip_while(|word| *word != "VmHWM:").nth(1).unwrap();
        return assert!(peak.parse::<usize>().unwrap() << 10 < 32 * MIB, "a peak of {peak} KiB");
    }
    let child = Command::new("sh")
        .args(["-c", r#"ulimit -v 524288 && exec "$@""#, "sh"])
        .arg(env::current_exe().unwrap())
        .args(["--exact", thread::current().name().unwrap()])
        .env(CHILD, "1")
        .output()
        .unwrap();
    let output = String::from_utf8_lossy(&child.stdout);
    assert!(child.status.success() && output.contains("1 passed"), "{output}");
}

fn failure(image: &[u8]) -> Option<Unreadable> {
    Image::open(image, None).err()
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
            check(&image, None).unwrap();
        });
        assert_eq!(requests, 0, "{name}");
    }
}

#[test]
fn a_lazy_load_allocates_nothing_for_each_symbol() {
    let names: Vec<_> = (0..5000).map(|n| format!("kernel_{n}")).collect();
    let elf = fixtures::elf(&names.iter().map(String::as_str).collect::<Vec<_>>(), 0);
    let requests = requests_during(|| {
        let image = Image::open(&elf, None).unwrap();
        let object = image.objects().next().unwrap();
        assert_eq!((image.sharing(None), object.needs_eager_load()), (Ok(()), None));
        assert_eq!(object.symbols().unwrap().len(), 10_000);
        assert_eq!(image.analyse(None).unwrap().symbols.kernel_count(), 5000);
    });
    assert!(requests < 150, "{requests} allocations");
}

#[test]
fn a_decompression_bomb_is_refused_at_its_first_bytes() {
    with_little_memory(|| {
        let most = limits::DECOMPRESSED_BYTES as usize;
        let zeros = most - MIB;
        let bundle = fixtures::bundle(&[]);
        for (head, zeros, claim, why) in [
            (&[][..], zeros, most, Unreadable::Unsupported(Unsupported::NoBundleInside)),
            (&bundle, zeros, most, Unreadable::Unsupported(Unsupported::BadStream)),
            (&bundle, zeros, 1000, Unreadable::Unsupported(Unsupported::BadStream)),
            (&header_claiming(zeros), zeros, most, Unreadable::PastLimit(Limit::CompressionRatio)),
            (&bundle, 2 * most, 3 * most, Unreadable::PastLimit(Limit::DecompressedBytes)),
        ] {
            assert_eq!(failure(&zstd_bomb(20, head, zeros, claim)), Some(why));
        }
    });
}

#[test]
fn memory_follows_the_data_and_not_the_claims() {
    with_little_memory(|| {
        let header = header_claiming(200 * MIB);
        let stream = &fixtures::compressed(&header, 3, Compression::Zlib)[32..];
        let by_zlib = wrap_stream(stream, 3, Compression::Zlib, limits::DECOMPRESSED_BYTES);
        for image in [by_zlib, zstd_bomb(20, &header, MIB, 4000 * MIB)] {
            assert!(matches!(failure(&image), Some(Unreadable::Damaged(damage)) if damage.is_truncation()));
        }
    });
}

#[test]
fn a_huge_window_is_not_granted() {
    assert_eq!(failure(&zstd_bomb(31, &[], MIB, MIB)), Some(Unreadable::PastLimit(Limit::Window)));
}

#[test]
fn running_out_of_memory_is_an_error_and_not_an_abort() {
    with_little_memory(|| {
        // Bytes after the frame keep the ratio within its limit.
        let frame = &zstd_bomb(20, &header_claiming(900 * MIB), 900 * MIB, 0)[32..];
        let image = wrap_stream(&[frame, &[0; MIB]].concat(), 3, Compression::Zstd, 901 * MIB as u64);
        assert_eq!(failure(&image), Some(Unreadable::OutOfMemory));
    });
}

#[test]
fn listing_a_bundle_decompresses_only_its_header() {
    with_little_memory(|| {
        let image = zstd_bomb(20, &header_claiming(3000 * MIB), 3000 * MIB, 3001 * MIB);
        assert_eq!(bundle_targets(&image).unwrap()[0].size, 3000 * MIB as u64);
    });
}
