//! `hipshim inspect` on host files, kpack archives and wheels.

use hipshim_image::{Compression, fixtures};
use serde_json::{Value, json};

use crate::build;
use crate::support::Directory;

fn counts(file: &Value) -> Value {
    file["targets"]
        .as_array()
        .unwrap()
        .iter()
        .map(|share| json!([share["target"], share["code_objects"]]))
        .collect()
}

fn found(directory: &Directory, kernel: &str, path: &str) -> Value {
    directory.inspect_json(&["--find", kernel, path])["matches"].take()
}

#[test]
fn every_fat_binary_of_a_library_is_listed_and_searched() {
    let first = build::bundle(&["gfx90a", "gfx1100"], "first");
    let second = fixtures::compressed(&build::bundle(&["gfx90a"], "second"), 3, Compression::Zstd);
    let third = fixtures::compressed(&build::bundle(&["gfx942"], "first"), 2, Compression::Zlib);
    let directory = Directory::with(&[("lib.so", &build::library(&[&first, &second, &third]))]);

    let all = directory.inspect_json(&["lib.so"]);
    assert_eq!((&all["format_version"], &all["files"]), (&json!(1), &json!([])));
    let host = &all["host_files"][0];
    assert_eq!(counts(host), json!([["gfx1100", 1], ["gfx90a", 2], ["gfx942", 1]]));
    let size = build::code("gfx90a", "second").len();
    let code = json!([{"target": "gfx90a", "code_target": null, "size": size}]);
    assert_eq!(
        host["fat_binaries"][1],
        json!({"offset": 64 + 8192, "size": second.len(), "container": "compressed-bundle", "compression": "zstd", "code_objects": code})
    );
    assert!(directory.inspect(&["lib.so"]).stdout.contains("host file, 3 fat binaries (2 compressed)"));
    assert!(directory.inspect(&["."]).stdout.contains("3  ./lib.so  gfx1100,gfx90a,gfx942\n"));

    let everywhere = json!([{"path": "lib.so", "name": "first", "targets": ["gfx90a", "gfx1100", "gfx942"]}]);
    assert_eq!(found(&directory, "first", "lib.so"), everywhere);
    assert_eq!(found(&directory, "second", "lib.so")[0]["targets"], json!(["gfx90a"]));
}

#[test]
fn listing_decompresses_only_headers_but_find_goes_inside() {
    let noise: Vec<u8> =
        (0..1u32 << 18).flat_map(|n| n.wrapping_mul(n).wrapping_mul(2_654_435_761).to_le_bytes()).collect();
    let bundle = fixtures::bundle(&[("gfx90a", &noise)]);
    let stream = zstd::encode_all(&bundle[..], 1).unwrap();
    let half = fixtures::wrap_stream(&stream[..stream.len() / 2], 3, Compression::Zstd, bundle.len() as u64);
    let directory = Directory::with(&[("lib.so", &build::library(&[&half]))]);
    assert_eq!(directory.inspect_json(&["lib.so"])["host_files"][0]["targets"][0]["size"], noise.len());
    assert!(
        directory.inspect(&["--find", "any", "lib.so"]).stderr.contains("in the fat binary at byte 64, ")
    );
}

#[test]
fn object_files_and_static_libraries_are_read() {
    let separate = build::host(&[
        ("__CLANG_OFFLOAD_BUNDLE__hip-amdgcn-amd-amdhsa--gfx90a:xnack+", b"BC\xc0\xde"),
        ("__CLANG_OFFLOAD_BUNDLE__host-x86_64-pc-linux-gnu-", b"\0"),
    ]);
    let records =
        [build::offloading("sm_80", b"other"), build::offloading("gfx942", &build::code("gfx942", "omp"))];
    let new_driver = build::host(&[(".llvm.offloading", &records.concat())]);
    let archive =
        build::static_library(&[&separate, &build::host(&[]), &new_driver, &build::built_for(&["gfx942"])]);
    let directory = Directory::with(&[("rdc.o", &separate), ("new.o", &new_driver), ("lib.a", &archive)]);
    let targets = |name| counts(&directory.inspect_json(&[name])["host_files"][0]);
    assert_eq!(targets("rdc.o"), json!([["gfx90a:xnack+", 1]]));
    assert_eq!(targets("new.o"), json!([["gfx942", 1]]));
    assert_eq!(targets("lib.a"), json!([["gfx90a:xnack+", 1], ["gfx942", 2]]));
    assert_eq!(found(&directory, "omp", "lib.a")[0]["targets"], json!(["gfx942"]));
}

#[test]
fn a_kpack_archive_is_listed_and_searched_and_so_is_its_library() {
    for is_compressed in [false, true] {
        let members = [("lib/a.so#0", "gfx1100"), ("lib/a.so#1", "gfx1100"), ("lib/a.so.1#0", "gfx1101")];
        let directory = Directory::with(&[
            (".kpack/blas_gfx1100.kpack", &build::kpack(&members, is_compressed)),
            ("lib/a.so", &build::kpack_library("lib/a.so", "../.kpack/blas_@GFXARCH@.kpack")),
        ]);
        let archive = &directory.inspect_json(&["."])["kpack_archives"][0];
        assert_eq!(counts(archive), json!([["gfx1100", 2], ["gfx1101", 1]]));
        assert_eq!(archive["host_files"], json!(["lib/a.so", "lib/a.so.1"]));
        assert_eq!(archive["targets"][1]["size"], build::code("gfx1101", "packed").len());
        assert_eq!(found(&directory, "packed", ".")[0]["targets"], json!(["gfx1100", "gfx1101"]));

        assert_eq!(counts(&directory.inspect_json(&["lib/a.so"])["host_files"][0]), json!([["gfx1100", 2]]));
        assert_eq!(found(&directory, "packed", "lib/a.so")[0]["targets"], json!(["gfx1100"]));
        assert!(directory.inspect(&["lib/a.so"]).stdout.contains("/.kpack/blas_gfx1100.kpack\n"));
    }
}

#[test]
fn a_wheel_is_read_as_a_directory() {
    let files: [(&str, &[u8]); 3] = [
        ("p/ext.so", &build::built_for(&["gfx90a"])),
        ("p/k.co", &build::code("gfx942", "answer")),
        ("p/a.py", b"pass"),
    ];
    let directory = Directory::with(&[("p.whl", &build::wheel(&files))]);
    let run = directory.inspect(&["--find", "answer", "p.whl"]);
    assert_eq!(run.stdout, "p.whl/p/ext.so  gfx90a  answer\np.whl/p/k.co    gfx942  answer\n");
    let totals = directory.inspect(&["p.whl"]).stdout.lines().last().unwrap().to_owned();
    assert!(
        totals.contains("; 1 host file with ") && totals.ends_with(" of code; 1 other file skipped"),
        "{totals}"
    );
}

#[test]
fn a_bad_container_gets_its_id_and_cause() {
    let (bundle, library) = (build::bundle(&["gfx90a"], "answer"), build::built_for(&["gfx90a"]));
    let archive = build::kpack(&[("a#0", "gfx90a")], true);
    let patched = |at: usize, byte| [&archive[..at], &[byte], &archive[at + 1..]].concat();
    let wheel = build::wheel(&[("lib.so", &library)]);
    for (name, bytes, id, cause) in [
        ("lib.so", library[..500].to_vec(), "truncated-image", "the file has only 500"),
        ("lib.so", build::library(&[&bundle[..500]]), "truncated-image", "the section has only 500"),
        ("lib.so", build::library(&[&bundle, b"junk"]), "invalid-image", "fat binary at byte 4160"),
        ("lib.so", build::host(&[(".rocm_kpack_ref", b"junk")]), "invalid-image", "reference to kpack"),
        (
            "a.o",
            build::host(&[(".llvm.offloading", &build::offloading("gfx90a", b"code")[..90])]),
            "invalid-image",
            "malformed",
        ),
        ("a.kpack", archive[..100].to_vec(), "truncated-image", "the file has only 100"),
        ("a.kpack", archive[..archive.len() - 1].to_vec(), "invalid-image", "table of contents"),
        ("a.kpack", patched(4, 2), "unknown-format", "version 2"),
        ("a.kpack", patched(67, 0xff), "invalid-image", "code that is not there"),
        ("a.whl", wheel[..wheel.len() / 2].to_vec(), "cannot-read", "not a complete wheel"),
    ] {
        let directory = Directory::with(&[(name, &bytes), ("good.so", &library)]);
        for args in [&["inspect", "."][..], &["check", "--target=gfx90a", "."]] {
            let run = directory.run(args);
            assert!(run.stderr.starts_with(&format!("hipshim: error[{id}]: ./{name}: ")), "{}", run.stderr);
            assert_eq!((run.code, run.stderr.contains(cause)), (1, true), "{}", run.stderr);
        }
    }
    let run = Directory::with(&[("cpu.so", &build::host(&[]))]).inspect(&["cpu.so"]);
    assert!(run.code == 1 && run.stderr.contains("no code for an AMD GPU"), "{}", run.stderr);
}

#[test]
fn no_damaged_byte_crashes_the_readers() {
    let directory = Directory::with(&[]);
    let offloading = build::host(&[(".llvm.offloading", &build::offloading("gfx90a", b"code"))]);
    let samples = [
        build::library(&[&fixtures::bundle(&[("gfx90a", b"code")])]),
        build::static_library(&[&offloading]),
        build::kpack_library("a", "../@GFXARCH@/a.kpack"),
        build::kpack(&[("a#0", "amdgcnspirv")], false),
        build::kpack(&[("a#0", "gfx90a")], true),
    ];
    for (index, sample) in samples.iter().enumerate() {
        for at in 0..sample.len() {
            let mut damaged = sample.clone();
            damaged[at] ^= 0xff;
            directory.add(format!("{index}-{at}"), &damaged);
        }
    }
    for args in
        [&["inspect", "."][..], &["inspect", "--find=packed", "."], &["check", "--target=gfx90a", "."]]
    {
        let run = directory.run(args);
        assert_eq!(run.code, 1, "{:?}", run.stderr.lines().last());
    }
}
