//! What `check` and `inspect` say of arguments that have no usable code.

use crate::build::{self, built_for, code, wheel};
use crate::support::{Directory, Run};

fn check(directory: &Directory, args: &[&str]) -> Run {
    directory.run(&[&["check", "--target=gfx90a"], args].concat())
}

#[test]
fn a_file_that_is_mistaken_for_code_is_named_for_what_it_is() {
    let mut unlinked = code("gfx90a", "answer");
    unlinked[16] = 1;
    let mut without_sections = build::host(&[(".dynstr", b"__hipRegisterFatBinary")]);
    without_sections[40..48].fill(0);
    without_sections[60..64].fill(0);
    for (bytes, words) in [
        (&unlinked[..], "has not been linked"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n", "Git LFS pointer"),
        (b"\x50\xed\x55\xba\x01\0\x10\0", "CUDA fatbin"),
        (&without_sections, "no section headers"),
    ] {
        let directory = Directory::with(&[("in/kernel.hsaco", bytes)]);
        for path in ["in", "in/kernel.hsaco"] {
            for run in [check(&directory, &[path]), directory.inspect(&[path])] {
                assert!(run.code == 1 && run.stderr.contains(words), "{words}: {}{}", run.stdout, run.stderr);
            }
        }
    }
    let checkout =
        Directory::with(&[("in/a.so", &built_for(&["gfx90a"])), ("in/b.so.1", b"version https://git-lfs")]);
    assert_eq!(check(&checkout, &["in"]).code, 1);
    let cuda = Directory::with(&[("lib.so", &build::host(&[(".nv_fatbin", b"code")]))]);
    assert!(cuda.inspect(&["lib.so"]).stderr.contains("CUDA code"));
}

#[test]
fn check_refuses_an_image_that_the_shim_would() {
    let mut stripped = code("gfx90a", "answer");
    let name = stripped.windows(8).position(|bytes| bytes == b".strtab\0").unwrap();
    stripped[name + 1] = b'x';
    let run = check(&Directory::with(&[("a.hsaco", &stripped)]), &["a.hsaco"]);
    assert!(run.code == 1 && run.stderr.contains("error[invalid-image]"), "{}", run.stderr);
}

#[test]
fn the_second_version_of_relocatable_device_code_is_read() {
    let section = build::offloading_2(&["gfx90a", "gfx942"]);
    let directory = Directory::with(&[("rdc.o", &build::host(&[(".llvm.offloading", &section)]))]);
    assert_eq!(check(&directory, &["--target=gfx942", "rdc.o"]).code, 0);
    assert!(check(&directory, &["--target=gfx1100", "rdc.o"]).stdout.contains("it has gfx90a, gfx942"));
}

#[test]
fn each_wheel_has_the_verdict_that_it_gets_alone() {
    let directory = Directory::with(&[
        ("good.whl", &wheel(&[("lib.so", &built_for(&["gfx90a"]))])),
        ("other.whl", &wheel(&[("lib.so", &built_for(&["gfx942"]))])),
        ("windows.whl", &wheel(&[("lib.dll", b"MZ")])),
        ("plain.so", &build::host(&[])),
    ]);
    for (second, line, code) in [
        ("windows.whl", "windows.whl: no code for any AMD GPU\n", 1),
        ("other.whl", "other.whl: it lacks code\n", 1),
        ("plain.so", "plain.so: no code for any AMD GPU\n", 0),
    ] {
        let run = check(&directory, &["good.whl", second]);
        assert!(run.stdout.contains(&format!("good.whl: OK\n{line}")) && run.code == code, "{}", run.stdout);
    }
}

#[test]
fn a_wheel_that_cannot_be_unpacked_gets_no_verdict() {
    let directory = Directory::with(&[("good.whl", &wheel(&[("lib.so", &built_for(&["gfx90a"]))]))]);
    let run = Run::of(directory.command(&["check", "--target=gfx90a", "good.whl"]).env("TMPDIR", "/absent"));
    assert_eq!((run.code, run.stdout.as_str()), (1, "Some files cannot be read, so there is no verdict.\n"));
    assert!(run.stderr.contains("/absent") && run.stderr.contains("TMPDIR"), "{}", run.stderr);
}

#[test]
fn what_is_ignored_does_not_fail() {
    let directory = Directory::with(&[
        ("rocm/lib/librocrand.so.1", &built_for(&["gfx90a"])),
        ("rocm/lib/libhipsparselt.so.0", &built_for(&["gfx942"])),
        ("rocm/lib/hipsparselt/library/a.hsaco", &code("gfx942", "answer")),
        ("rocm/share/test/empty.hsaco", b""),
    ]);
    for (patterns, code) in [
        (&["*hipsparselt*", "share/test/"][..], 0),
        (&["libhipsparselt.so*", "hipsparselt", "*.hsaco"], 0),
        (&["*hipsparselt*"], 1),
        (&["hipsparselt", "share"], 1),
        (&["rocm"], 1),
        (&["lib", "share"], 1),
        (&["["], 2),
        (&[""], 2),
    ] {
        let args: Vec<_> =
            patterns.iter().flat_map(|pattern| ["--ignore", pattern]).chain(["rocm"]).collect();
        let run = check(&directory, &args);
        assert_eq!(
            (run.code, run.stdout.contains(" paths.\nOK: 1 library")),
            (code, code == 0),
            "{patterns:?}"
        );
    }
}
