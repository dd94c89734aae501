//! `hipshim inspect`, run as a user runs it.

use std::ffi::OsStr;
use std::fs;
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};

use hipshim_image::fixtures::{self, Spec};
use hipshim_image::{Compression, ContentKey, Target};
use serde_json::{Value, json};

use crate::build;
use crate::support::{Directory, Run, hipshim, manual_example};

fn convolution() -> Vec<u8> {
    Spec {
        kernels: &["convolve"],
        functions: &["helper"],
        variables: &["counter"],
        target: "gfx90a:xnack-",
        arguments: &[("global_buffer", 0, 8), ("hidden_global_offset_x", 8, 8)],
        kernarg_size: 16,
        ..Spec::default()
    }
    .build()
}

#[test]
fn a_file_is_shown_as_in_the_manual() {
    let expected = manual_example("hipshim inspect conv.hsaco");
    let run = Directory::with(&[("conv.hsaco", &convolution())]).inspect(&["conv.hsaco"]);
    assert_eq!((run.code, run.stdout.as_str(), run.stderr.as_str()), (0, expected, ""));
}

#[test]
fn json_describes_each_entry_of_a_compressed_bundle() {
    let bundle = fixtures::bundle(&[("gfx90a:xnack-", &convolution()), ("amdgcnspirv", b"\x03\x02\x23\x07")]);
    let image = fixtures::compressed(&bundle, 3, Compression::Zstd);
    let directory = Directory::with(&[("k.co", &image)]);
    let file = &directory.inspect_json(&["k.co"])["files"][0];
    assert_eq!(file["compression"], json!({"version": 3, "method": "zstd", "inflated_size": bundle.len()}));
    assert_eq!(
        (&file["key"], &file["shareable"]),
        (&json!(ContentKey::of(&image).to_string()), &json!(false))
    );

    let [native, spirv] = [0, 1].map(|index| &file["code_objects"][index]);
    assert_eq!(native["variables"], json!([{"name": "counter", "size": 4}]));
    let kernargs = &native["kernels"][0]["kernargs"];
    assert_eq!((&kernargs["partial_implicit_suffix"], &kernargs["reserve_size"]), (&json!(true), &json!(64)));
    assert_eq!((&spirv["target"], &spirv["code_object_version"]), (&json!("amdgcnspirv"), &Value::Null));

    let brief = &directory.inspect_json(&["--brief", "k.co"])["files"][0]["code_objects"][0];
    assert_eq!((&brief["kernel_count"], brief.get("kernels")), (&json!(1), None));
}

#[test]
fn a_directory_yields_its_images_and_those_with_equal_content() {
    let [a, b] = [1, 2].map(|salt| fixtures::elf(&["answer"], salt));
    let padded = [&a[..], &[0; 100]].concat();
    let host = [b"\x7fELF\x02\x01\x01".as_slice(), &[0; 100]].concat();
    let directory = Directory::with(&[
        ("a.hsaco", &a),
        ("b.hsaco", &b),
        ("deep/er/twin", &padded),
        ("kernel.json", b"{}"),
        ("launcher.so", &host),
        ("lock", b""),
    ]);
    symlink("a.hsaco", directory.path("link")).unwrap();
    symlink(".", directory.path("loop")).unwrap();
    assert!(Command::new("mkfifo").arg(directory.path("pipe")).status().unwrap().success());

    let run = directory.inspect(&["."]);
    assert_eq!((run.code, run.stderr.as_str()), (0, ""));
    assert!(run.stdout.contains("\n  ./a.hsaco\n  ./deep/er/twin\n\n3 images"), "{}", run.stdout);
    assert!(run.stdout.ends_with("; 3 other files skipped\n"), "{}", run.stdout);
    let key = ContentKey::of(&a).to_string();
    let set = json!({"key": key, "size": a.len(), "paths": ["./a.hsaco", "./deep/er/twin"]});
    assert_eq!(directory.inspect_json(&["."])["duplicates"], json!([set]));
}

#[test]
fn find_names_the_files_that_have_a_kernel() {
    let gemm = fixtures::elf(&["gemm", "gemm_tail"], 0);
    let other = Spec { kernels: &["gemm"], target: "gfx942", ..Spec::default() }.build();
    let bundle = fixtures::bundle(&[("gfx90a", &gemm), ("gfx942", &other)]);
    let packed = fixtures::compressed(&bundle, 2, Compression::Zlib);
    let directory = Directory::with(&[("a", &gemm), ("b", &convolution()), ("c", &packed)]);

    let run = directory.inspect(&["--find", "gemm", "."]);
    assert_eq!((run.code, run.stdout.as_str()), (0, "./a  gfx90a         gemm\n./c  gfx90a,gfx942  gemm\n"));
    let found = json!([{"path": "./b", "name": "convolve", "targets": ["gfx90a:xnack-"]}]);
    assert_eq!(directory.inspect_json(&["--find", "convolve", "."])["matches"], found);

    assert_eq!(directory.inspect(&["--find", "helper", "."]).code, 1, "a function is no kernel");
    let miss = directory.inspect(&["--find", "TAIL", "."]);
    assert_eq!((miss.code, miss.stdout.as_str()), (1, ""));
    assert!(miss.stderr.contains("no kernel \"TAIL\" in 3 images") && miss.stderr.contains("\"gemm_tail\""));
}

#[test]
fn a_cpp_kernel_is_shown_and_found_by_its_source_name() {
    let mangled = "_ZN4blas4gemmIfLi4EEEvPT_S1_";
    let directory = Directory::with(&[("k", &fixtures::elf(&[mangled], 0))]);
    assert!(directory.inspect(&["k"]).stdout.contains("= void blas::gemm<float, 4>(float*, float)\n"));
    for name in [mangled, "gemm", "blas::gemm", "gemm<float, 4>"] {
        assert!(directory.inspect(&["--find", name, "k"]).stdout.contains(mangled), "{name}");
    }
    for name in ["gem", "blas", "gemm<double, 4>", ""] {
        assert_eq!(directory.inspect(&["--find", name, "k"]).code, 1, "{name}");
    }
}

#[test]
fn a_bad_file_gets_its_id_and_cause_and_the_rest_are_still_shown() {
    let good = fixtures::elf(&["answer"], 0);
    let mut zeroed = good.clone();
    zeroed[500..].fill(0);
    let bomb = fixtures::wrap_stream(&[], 3, Compression::Zstd, 1 << 40);
    let both_sizes = format!("at least {} bytes but the file has only 500", good.len());
    for (bytes, id, cause) in [
        (&good[..500], "truncated-image", both_sizes.as_str()),
        (b"", "truncated-image", "empty"),
        (&zeroed, "invalid-image", "partly written"),
        (&[b'x'; 5000], "invalid-image", "neither an ELF code object nor"),
        (b"CCOB\x01\0\0\0", "unknown-format", "version 1"),
        (&bomb, "past-limit", "4 GiB"),
    ] {
        let directory = Directory::with(&[("bad.hsaco", bytes), ("good", &good)]);
        for args in [&["bad.hsaco", "good"][..], &["."], &["--find", "answer", "."]] {
            let run = directory.inspect(args);
            assert!(run.stderr.starts_with(&format!("hipshim: error[{id}]: ")), "{}", run.stderr);
            assert!(run.stderr.contains("bad.hsaco: ") && run.stderr.contains(cause), "{}", run.stderr);
            assert_eq!((run.code, run.stdout.contains("good")), (1, true));
            assert_eq!(directory.inspect_json(args)["errors"][0]["id"], id);
        }
    }
    let missing = Directory::with(&[]).inspect(&["missing"]);
    assert!(missing.code == 1 && missing.stderr.starts_with("hipshim: error[cannot-read]: missing: No such"));
}

#[test]
fn odd_bytes_in_names_are_escaped() {
    let directory = Directory::with(&[]);
    directory.add(OsStr::from_bytes(b"odd\n\xff"), &fixtures::elf(&[], 0));
    directory.add("k", &fixtures::elf(&["a\x1b[2J\nb"], 0));
    assert!(directory.inspect(&["."]).stdout.contains(r"./odd\n\xff"));
    assert!(directory.inspect(&["k"]).stdout.contains(r"kernel a\u{1b}[2J\nb"));
    assert_eq!(
        directory.inspect_json(&["k"])["files"][0]["code_objects"][0]["kernels"][0]["name"],
        "a\x1b[2J\nb"
    );
}

#[test]
fn a_pipe_is_read_only_as_far_as_the_image() {
    let mut child = hipshim()
        .args(["inspect", "/dev/stdin"])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let mut still_open = child.stdin.take().unwrap();
    still_open.write_all(&convolution()).unwrap();
    assert!(String::from_utf8(child.wait_with_output().unwrap().stdout).unwrap().contains("kernel convolve"));
}

#[test]
fn a_dangling_link_to_a_code_object_cannot_be_read() {
    let directory = Directory::with(&[]);
    for name in ["gone.hsaco", "libgone.so"] {
        symlink("nowhere", directory.path(name)).unwrap();
    }
    for command in [&["inspect", "."][..], &["check", "--target=gfx90a", "."]] {
        let run = directory.run(command);
        assert_eq!((run.code, run.stderr.lines().count()), (1, 1), "{}", run.stderr);
        assert!(
            run.stderr.starts_with("hipshim: error[cannot-read]: ./gone.hsaco: No such"),
            "{}",
            run.stderr
        );
    }
}

#[test]
fn a_directory_that_cannot_be_searched_or_listed_cannot_be_read() {
    let code = convolution();
    let directory = Directory::with(&[("in/closed/a", &code), ("in/closed/b", &code), ("in/open", &code)]);
    let set_mode =
        |name, mode| fs::set_permissions(directory.path(name), PermissionsExt::from_mode(mode)).unwrap();
    // Root may read anything, and the user in its place may not reach the build directory.
    let copy = directory.path("hipshim");
    assert!(Command::new("cp").arg(hipshim().get_program()).arg(&copy).status().unwrap().success());
    ["", "in", "in/open", "hipshim"].into_iter().for_each(|name| set_mode(name, 0o755));

    for mode in [0o444, 0o111] {
        set_mode("in/closed", mode);
        for args in [&["inspect", "in"][..], &["check", "--target=gfx90a", "in"]] {
            let mut command = Command::new(&copy);
            // SAFETY: geteuid has no preconditions.
            if unsafe { libc::geteuid() } == 0 {
                command.uid(65534).gid(65534);
            }
            let run = Run::of(command.args(args).current_dir(directory.path("")));
            assert_eq!((run.code, run.stderr.lines().count()), (1, 1), "{}", run.stderr);
            assert!(run.stderr.starts_with("hipshim: error[cannot-read]: in/closed: Perm"), "{}", run.stderr);
        }
    }
    set_mode("in/closed", 0o755);
}

#[test]
fn a_label_that_differs_from_its_code_is_shown_and_is_an_error() {
    let bundle = fixtures::bundle(&[("gfx90a", &build::code("gfx906", "answer"))]);
    let packed = fixtures::compressed(&bundle, 3, Compression::Zstd);
    let directory =
        Directory::with(&[("plain", &bundle), ("packed", &packed), ("host", &build::library(&[&bundle]))]);
    for name in ["plain", "packed", "host"] {
        let run = directory.inspect(&[name]);
        assert_eq!(run.code, 1);
        assert!(run.stderr.contains("label and code differ: the entry for gfx90a holds code for gfx906"));
    }
    assert!(directory.inspect(&["plain"]).stdout.contains("label and code differ: the code is for gfx906"));
    let entry = &directory.inspect_json(&["plain"])["files"][0]["code_objects"][0];
    assert_eq!((&entry["target"], &entry["code_target"]), (&json!("gfx90a"), &json!("gfx906")));
}

#[test]
fn the_newest_processors_are_named() {
    for (number, name) in [
        (0x50, "gfx1310"),
        (0x57, "gfx1154"),
        (0x5c, "gfx1172"),
        (0x5d, "gfx1170"),
        (0x5e, "gfx1171"),
        (0x62, "gfx11-7-generic"),
        (0x63, "gfx13-generic"),
    ] {
        let mut code = fixtures::elf(&["answer"], 0);
        code[48] = number;
        let run = Directory::with(&[("k", &code)]).inspect(&["k"]);
        assert!(run.stdout.contains(&format!("\n  {name}: code object")), "{}", run.stdout);
    }
}

#[test]
fn kernels_that_can_be_sliced_are_counted_and_the_others_have_a_reason() {
    let target = Target::parse("gfx90a").unwrap();
    let mut code =
        hipshim_image::trial::runnable_module(&target, &[("a", 1), ("b", 0x0bad_0bad), ("c", 3)]).unwrap();
    // The instruction after b's constant becomes a branch to far beyond its end.
    let at = code.windows(4).position(|word| word == 0x0bad_0bad_u32.to_le_bytes()).unwrap() + 4;
    code[at..at + 4].copy_from_slice(&0xbf82_1000_u32.to_le_bytes());
    let directory = Directory::with(&[("k", &code), ("old", &build::code("gfx803", "answer"))]);

    let text = directory.inspect(&["--brief", "k"]).stdout;
    assert!(
        text.ends_with(
            "    2 kernels can be sliced\n    1 kernel cannot: it branches outside its own instructions\n"
        ),
        "{text}"
    );
    let found = directory.inspect_json(&["k", "old"]);
    let [object, old] = [0, 1].map(|index| &found["files"][index]["code_objects"][0]);
    let reasons: Vec<_> =
        object["kernels"].as_array().unwrap().iter().map(|kernel| kernel["unsliceable"].as_str()).collect();
    assert_eq!(
        (&object["slicing"]["sliceable"], reasons),
        (&json!(2), vec![None, Some("outside-branch"), None])
    );
    assert_eq!(old["slicing"]["refused"][0]["id"], "unknown-processor");
}
