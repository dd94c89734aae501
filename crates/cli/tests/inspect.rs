//! `hipshim inspect`, run as a user runs it.

use std::ffi::OsStr;
use std::fs;
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::symlink;
use std::path::Path;
use std::process::{Command, Stdio};

use hipshim_image::fixtures::{self, Spec};
use hipshim_image::{Compression, ContentKey};
use serde_json::{Value, json};
use tempfile::TempDir;

struct Folder(TempDir);

struct Run {
    code: i32,
    stdout: String,
    stderr: String,
}

impl Folder {
    fn with(files: &[(&str, &[u8])]) -> Self {
        let folder = Self(TempDir::new().unwrap());
        files.iter().for_each(|(name, bytes)| folder.add(name, bytes));
        folder
    }

    fn add(&self, name: impl AsRef<Path>, bytes: &[u8]) {
        let path = self.0.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, bytes).unwrap();
    }

    fn inspect(&self, args: &[&str]) -> Run {
        let output = command().args(args).current_dir(&self.0).output().unwrap();
        let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        Run { code: output.status.code().unwrap(), stdout, stderr }
    }

    fn json(&self, args: &[&str]) -> Value {
        serde_json::from_str(&self.inspect(&[args, &["--json"]].concat()).stdout).unwrap()
    }
}

fn command() -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_hipshim"));
    command.arg("inspect").env_remove("CLICOLOR_FORCE");
    command
}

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
    let (_, example) =
        include_str!("../../../docs/images.md").split_once("$ hipshim inspect conv.hsaco\n").unwrap();
    let (expected, _) = example.split_once("```").unwrap();
    let run = Folder::with(&[("conv.hsaco", &convolution())]).inspect(&["conv.hsaco"]);
    assert_eq!((run.code, run.stdout.as_str(), run.stderr.as_str()), (0, expected, ""));
}

#[test]
fn json_describes_each_entry_of_a_compressed_bundle() {
    let bundle = fixtures::bundle(&[("gfx90a:xnack-", &convolution()), ("amdgcnspirv", b"\x03\x02\x23\x07")]);
    let image = fixtures::compressed(&bundle, 3, Compression::Zstd);
    let folder = Folder::with(&[("k.co", &image)]);
    let file = &folder.json(&["k.co"])["files"][0];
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

    let brief = &folder.json(&["--brief", "k.co"])["files"][0]["code_objects"][0];
    assert_eq!((&brief["kernel_count"], brief.get("kernels")), (&json!(1), None));
}

#[test]
fn a_folder_yields_its_images_and_those_with_equal_content() {
    let [a, b] = [1, 2].map(|salt| fixtures::elf(&["answer"], salt));
    let padded = [&a[..], &[0; 100]].concat();
    let host = [b"\x7fELF\x02\x01\x01".as_slice(), &[0; 100]].concat();
    let folder = Folder::with(&[
        ("a.hsaco", &a),
        ("b.hsaco", &b),
        ("deep/er/twin", &padded),
        ("kernel.json", b"{}"),
        ("launcher.so", &host),
        ("lock", b""),
    ]);
    symlink("a.hsaco", folder.0.path().join("link")).unwrap();
    symlink(".", folder.0.path().join("loop")).unwrap();
    assert!(Command::new("mkfifo").arg(folder.0.path().join("pipe")).status().unwrap().success());

    let run = folder.inspect(&["."]);
    assert_eq!((run.code, run.stderr.as_str()), (0, ""));
    assert!(run.stdout.contains("\n  ./a.hsaco\n  ./deep/er/twin\n\n3 images"), "{}", run.stdout);
    assert!(run.stdout.ends_with("; 3 other files skipped\n"), "{}", run.stdout);
    let key = ContentKey::of(&a).to_string();
    let set = json!({"key": key, "size": a.len(), "paths": ["./a.hsaco", "./deep/er/twin"]});
    assert_eq!(folder.json(&["."])["duplicates"], json!([set]));
}

#[test]
fn find_names_the_files_that_have_a_kernel() {
    let gemm = fixtures::elf(&["gemm", "gemm_tail"], 0);
    let other = Spec { kernels: &["gemm"], target: "gfx942", ..Spec::default() }.build();
    let bundle = fixtures::bundle(&[("gfx90a", &gemm), ("gfx942", &other)]);
    let packed = fixtures::compressed(&bundle, 2, Compression::Zlib);
    let folder = Folder::with(&[("a", &gemm), ("b", &convolution()), ("c", &packed)]);

    let run = folder.inspect(&["--find", "gemm", "."]);
    assert_eq!((run.code, run.stdout.as_str()), (0, "./a  gfx90a         gemm\n./c  gfx90a,gfx942  gemm\n"));
    let found = json!([{"path": "./b", "name": "convolve", "targets": ["gfx90a:xnack-"]}]);
    assert_eq!(folder.json(&["--find", "convolve", "."])["matches"], found);

    assert_eq!(folder.inspect(&["--find", "helper", "."]).code, 1, "a function is no kernel");
    let miss = folder.inspect(&["--find", "TAIL", "."]);
    assert_eq!((miss.code, miss.stdout.as_str()), (1, ""));
    assert!(miss.stderr.contains("no kernel \"TAIL\" in 3 images") && miss.stderr.contains("\"gemm_tail\""));
}

#[test]
fn a_cpp_kernel_is_shown_and_found_by_its_source_name() {
    let mangled = "_ZN4blas4gemmIfLi4EEEvPT_S1_";
    let folder = Folder::with(&[("k", &fixtures::elf(&[mangled], 0))]);
    assert!(folder.inspect(&["k"]).stdout.contains("= void blas::gemm<float, 4>(float*, float)\n"));
    for name in [mangled, "gemm", "blas::gemm", "gemm<float, 4>"] {
        assert!(folder.inspect(&["--find", name, "k"]).stdout.contains(mangled), "{name}");
    }
    for name in ["gem", "blas", "gemm<double, 4>", ""] {
        assert_eq!(folder.inspect(&["--find", name, "k"]).code, 1, "{name}");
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
        let folder = Folder::with(&[("bad.hsaco", bytes), ("good", &good)]);
        for args in [&["bad.hsaco", "good"][..], &["."], &["--find", "answer", "."]] {
            let run = folder.inspect(args);
            assert!(run.stderr.starts_with(&format!("hipshim: error[{id}]: ")), "{}", run.stderr);
            assert!(run.stderr.contains("bad.hsaco: ") && run.stderr.contains(cause), "{}", run.stderr);
            assert_eq!((run.code, run.stdout.contains("good")), (1, true));
            assert_eq!(folder.json(args)["errors"][0]["id"], id);
        }
    }
    let missing = Folder::with(&[]).inspect(&["missing"]);
    assert!(missing.code == 1 && missing.stderr.starts_with("hipshim: error[cannot-read]: missing: No such"));
}

#[test]
fn names_stay_text() {
    let folder = Folder::with(&[]);
    folder.add(OsStr::from_bytes(b"odd\n\xff"), &fixtures::elf(&[], 0));
    folder.add("k", &fixtures::elf(&["a\x1b[2J\nb"], 0));
    assert!(folder.inspect(&["."]).stdout.contains(r"./odd\n\xff"));
    assert!(folder.inspect(&["k"]).stdout.contains(r"kernel a\u{1b}[2J\nb"));
    assert_eq!(folder.json(&["k"])["files"][0]["code_objects"][0]["kernels"][0]["name"], "a\x1b[2J\nb");
}

#[test]
fn a_pipe_is_read_only_as_far_as_the_image() {
    let mut child = command().arg("/dev/stdin").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let mut still_open = child.stdin.take().unwrap();
    still_open.write_all(&convolution()).unwrap();
    assert!(String::from_utf8(child.wait_with_output().unwrap().stdout).unwrap().contains("kernel convolve"));
}
