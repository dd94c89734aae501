//! `hipshim check`.

use std::fs::{self, File};
use std::io::Read;
use std::os::fd::{AsRawFd, FromRawFd};
use std::os::unix::fs::symlink;
use std::ptr::{null, null_mut};

use hipshim_image::{Compression, fixtures};
use serde_json::json;

use crate::build::{self, built_for, code};
use crate::support::{Directory, Run, manual_example};

/// The paths that lack code for `target`, having checked that the exit status agrees.
#[track_caller]
fn lacking(directory: &Directory, target: &str, paths: &[&str]) -> Vec<String> {
    let run = directory.run(&[&["check", "--json", "--target", target], paths].concat());
    let found = run.json();
    let items =
        found["items"].as_array().unwrap().iter().filter(|item| item["results"][0]["status"] == "missing");
    let paths: Vec<String> = items.map(|item| item["path"].as_str().unwrap().into()).collect();
    assert_eq!((run.code, run.stderr.as_str()), (i32::from(!paths.is_empty()), ""), "{}", run.stdout);
    paths
}

const NONE: [&str; 0] = [];

fn add_tensile(directory: &Directory, at: &str, target: &str) {
    directory.add(format!("{at}/TensileLibrary_lazy_{target}.dat"), b"index");
    directory.add(format!("{at}/TensileLibrary_Type_SS_{target}.dat"), b"solutions");
    let packed = fixtures::compressed(&build::bundle(&[target], "gemm"), 3, Compression::Zstd);
    directory.add(format!("{at}/TensileLibrary_Type_SS_{target}.co"), &packed);
    directory.add(format!("{at}/Kernels.so-000-{target}.hsaco"), &code(target, "helper"));
}

#[test]
fn an_environment_is_checked_as_in_the_manual() {
    let directory = Directory::with(&[
        ("venv/torch/lib/libtorch_hip.so", &built_for(&["gfx1100", "gfx90a"])),
        ("venv/torch/lib/librocblas.so", &built_for(&["gfx11-generic", "gfx90a"])),
        ("venv/guardrails/flows.co", b"define flow greeting"),
        ("venv/torch/lib/libc10.so", &build::host(&[])),
        ("venv/torch/share/miopen/db/gfx90878.db.txt", b"tuning data, which no GPU needs"),
    ]);
    add_tensile(&directory, "venv/torch/lib/rocblas/library", "gfx1100");
    add_tensile(&directory, "venv/torch/lib/rocblas/library", "gfx90a");
    symlink("torch", directory.path("venv/alias")).unwrap();
    symlink("..", directory.path("venv/torch/loop")).unwrap();
    symlink("libtorch_hip.so", directory.path("venv/torch/lib/liba.so")).unwrap();

    let run = directory.run(&["check", "--target", "gfx1151", "venv"]);
    let expected = manual_example("hipshim check --target gfx1151 venv");
    assert_eq!((run.code, run.stdout.as_str(), run.stderr.as_str()), (1, expected, ""));
    let run = directory.run(&["check", "--target=gfx90a", "--target=GFX1100,gfx90a", "venv"]);
    let passed = "OK: 3 libraries and directories checked, and none lacks code for gfx90a or gfx1100.\n";
    assert_eq!((run.code, run.stdout.as_str()), (0, passed));

    let found = directory
        .run(&["check", "--json", "--target=gfx90a,gfx906", "venv/torch/lib/libtorch_hip.so"])
        .json();
    let results = json!([{"target": "gfx90a", "status": "ok", "missing_in": 0}, {"target": "gfx906", "status": "missing", "missing_in": 1}]);
    let item = json!({
        "path": "venv/torch/lib/libtorch_hip.so", "kind": "host-file", "targets": ["gfx1100", "gfx90a"],
        "partial_targets": [], "fat_binaries": 1, "note": null, "results": results,
    });
    let targets = ["gfx90a", "gfx906"];
    assert_eq!(
        found,
        json!({
            "format_version": 1, "ok": false, "targets": targets, "items": [item], "errors": [], "needs": [], "ignored": [],
            "arguments": [{"path": "venv/torch/lib/libtorch_hip.so", "verdict": "lacks-code"}], "compiled_at_run_time": [],
        })
    );
}

#[test]
fn generic_targets_features_and_spirv_count_as_code() {
    for (has, target, runs) in [
        ("gfx10-3-generic", "gfx1031", true),
        ("gfx9-4-generic", "gfx950", true),
        ("gfx9-generic", "gfx90a", false),
        ("gfx1030", "gfx1031", false),
        ("gfx90a", "gfx90a:sramecc+:xnack+", true),
        ("gfx90a:xnack-", "gfx90a", true),
        ("gfx90a:xnack+", "gfx90a", false),
        ("gfx90a:xnack+", "gfx90a:xnack+", true),
        ("gfx90a:xnack-", "gfx90a:xnack+", false),
        ("gfx906:sramecc+", "gfx906:sramecc-", false),
        ("amdgcnspirv", "gfx1201", true),
    ] {
        let directory = Directory::with(&[("lib.so", &built_for(&[has]))]);
        assert_eq!(lacking(&directory, target, &["lib.so"]).is_empty(), runs, "{has} on {target}");
    }
    let directory = Directory::with(&[("lib.so", &built_for(&["gfx90a", "amdgcnspirv"]))]);
    let says_spirv = |target| directory.run(&["check", "--target", target, "."]).stdout.contains("SPIR-V");
    assert_eq!([says_spirv("gfx90a"), says_spirv("gfx942")], [false, true]);
}

#[test]
fn an_empty_or_mislabelled_entry_is_no_code() {
    let bundle = fixtures::bundle(&[
        ("gfx90a", &code("gfx906", "k")),
        ("gfx942", b""),
        ("gfx1100", &code("gfx1100", "k")),
    ]);
    let directory = Directory::with(&[("lib.so", &build::library(&[&bundle])), ("k.co", &bundle)]);
    for target in ["gfx90a", "gfx906", "gfx942"] {
        assert_eq!(lacking(&directory, target, &["."]), ["./k.co", "./lib.so"]);
    }
    assert_eq!(lacking(&directory, "gfx1100", &["."]), NONE);
}

#[test]
fn every_fat_binary_counts_but_for_the_tuned_extras_of_a_large_library() {
    let [wide, narrow, other] =
        [&["gfx942", "gfx1100"][..], &["gfx942"], &["gfx906"]].map(|on| build::bundle(on, "k"));
    let library = |wide_ones, last| build::library(&[vec![&wide[..]; wide_ones], vec![last]].concat());
    let directory = Directory::with(&[
        ("small.so", &library(15, &narrow)),
        ("large.so", &library(16, &narrow)),
        ("mistake.so", &library(16, &other)),
    ]);
    assert_eq!(lacking(&directory, "gfx1100", &["."]), ["./mistake.so", "./small.so"]);
    let run = directory.run(&["check", "--target=gfx1100", "large.so"]);
    let line = "large.so: probably optional: no code for gfx1100 in 1 of 17 fat binaries; it has gfx942; part of it has gfx1100";
    assert_eq!((run.code, run.stdout.lines().next()), (0, Some(line)));
}

#[test]
fn a_tensile_directory_needs_an_index_and_its_code() {
    for place in ["library", "library/{}"] {
        let directory = Directory::with(&[("library/TensileLibrary_Type_DD_fallback.dat", b"solutions")]);
        let targets = ["gfx90a", "gfx942", "gfx1030", "gfx1100"];
        targets.iter().for_each(|target| add_tensile(&directory, &place.replace("{}", target), target));
        let path = |target, name: &str| directory.path(format!("{place}/{name}").replace("{}", target));
        fs::remove_file(path("gfx942", "TensileLibrary_lazy_{}.dat")).unwrap();
        fs::remove_file(path("gfx1030", "TensileLibrary_Type_SS_{}.co")).unwrap();
        // A common attempt at a fix: another GPU's files under this one's name.
        for name in ["TensileLibrary_lazy_{}.dat", "TensileLibrary_Type_SS_{}.co"] {
            fs::create_dir_all(path("gfx1103", "")).unwrap();
            symlink(path("gfx1100", name), path("gfx1103", name)).unwrap();
        }
        for target in ["gfx90a", "gfx1100"] {
            assert_eq!(lacking(&directory, target, &["."]), NONE);
        }
        for target in ["gfx942", "gfx1030", "gfx1103", "gfx906"] {
            assert_eq!(lacking(&directory, target, &["."]), ["./library"], "{target}");
        }
    }
    let one_index = Directory::with(&[
        ("TensileLibrary.dat", b"index"),
        ("Kernels.so-000-gfx906.hsaco", &code("gfx906", "k")),
    ]);
    assert_eq!(lacking(&one_index, "gfx906", &["."]), NONE);
}

#[test]
fn rocblas_is_checked_with_its_directory_wherever_that_is() {
    let library = built_for(&["gfx90a", "gfx942"]);
    let directory =
        Directory::with(&[("lib/librocblas.so.5.2", &library), ("lib/libhipblaslt.so.1", &build::host(&[]))]);
    assert_eq!(lacking(&directory, "gfx90a", &["lib"]), ["lib/rocblas/library"]);

    add_tensile(&directory, "lib/rocblas/4/library", "gfx942");
    add_tensile(&directory, "lib/rocblas/5/library", "gfx90a");
    assert_eq!(lacking(&directory, "gfx90a", &["lib/librocblas.so.5.2"]), NONE);
    assert_eq!(lacking(&directory, "gfx942", &["lib/librocblas.so.5.2"]), ["lib/rocblas/5/library"]);
    let mut command = directory.command(&["check", "--target=gfx942", "lib/librocblas.so.5.2"]);
    assert_eq!(Run::of(command.env("ROCBLAS_TENSILE_LIBPATH", "lib/rocblas/4/library")).code, 0);

    // As in a Nix or Spack view.
    symlink("../lib/rocblas/5", directory.path("lib/hipblaslt")).unwrap();
    assert_eq!(lacking(&directory, "gfx942", &["lib/libhipblaslt.so.1"]), ["lib/hipblaslt/library"]);
}

#[test]
fn files_for_each_target_count_together_and_others_alone() {
    let directory = Directory::with(&[
        ("hsa/gfx942/fmha/a.co", &code("gfx942", "a")),
        ("hsa/gfx1100/b.co", &code("gfx1100", "b")),
        ("copy/blit_gfx942.hsaco", &code("gfx942", "a")),
        ("copy/blit_gfx1100.hsaco", &code("gfx1100", "a")),
        ("lib/libck_gfx942.so", &built_for(&["gfx942"])),
        ("lib/libck_gfx1100.so", &built_for(&["gfx1100"])),
        ("lib/aotriton.images/amd-gfx942/flash/a.aks2", b"AKS2"),
        ("lib/aotriton.images/amd-gfx11xx/flash/a.aks2", b"AKS2"),
        ("sdk_gfx1100/a.hsaco", &code("gfx942", "a")),
        ("sdk_gfx1100/b.hsaco", &code("gfx1100", "b")),
    ]);
    assert_eq!(lacking(&directory, "gfx1100", &["."]), ["./sdk_gfx1100/a.hsaco"]);
    assert_eq!(lacking(&directory, "gfx942", &["."]), ["./sdk_gfx1100/b.hsaco"]);
    let all = ["copy", "hsa", "lib/aotriton.images", "lib/libck_*.so"];
    assert_eq!(lacking(&directory, "gfx1201", &["copy", "hsa", "lib"]), all);
    assert_eq!(lacking(&directory, "gfx942", &["copy/blit_gfx1100.hsaco"]), ["copy/blit_gfx1100.hsaco"]);
}

#[test]
fn a_library_has_the_targets_of_its_own_code_in_its_kpack_archives() {
    let library = |name| build::kpack_library(name, "../.kpack/blas_@GFXARCH@.kpack");
    let directory = Directory::with(&[
        ("lib/a.so", &library("a")),
        ("lib/b.so", &library("b")),
        (
            ".kpack/blas_gfx942.kpack",
            &build::kpack(&[("a#0", "gfx942"), ("a#1", "gfx942"), ("b#0", "gfx942")], true),
        ),
        (".kpack/blas_gfx1100.kpack", &build::kpack(&[("a#0", "gfx1100"), ("b#0", "gfx1100")], true)),
        ("other/fft_gfx942.kpack", &build::kpack(&[("c#0", "gfx942")], false)),
        ("other/fft_gfx906.kpack", &build::kpack(&[("c#0", "gfx906")], false)),
    ]);
    assert_eq!(lacking(&directory, "gfx942", &["."]), NONE);
    assert_eq!(lacking(&directory, "gfx1100", &["."]), ["./lib/a.so", "./other/fft_*.kpack"]);
    assert_eq!(lacking(&directory, "gfx1100", &["lib/b.so"]), NONE);

    fs::rename(directory.path(".kpack"), directory.path("moved")).unwrap();
    let mut command = directory.command(&["check", "--target=gfx942", "lib/a.so"]);
    let run = Run::of(&mut command);
    assert!(run.code == 1 && run.stdout.contains("no kpack archive at ../.kpack/blas_@GFXARCH@.kpack"));
    assert_eq!(Run::of(command.env("ROCM_KPACK_PATH", "moved/blas_gfx942.kpack")).code, 0);
}

#[test]
fn wheels_are_checked_as_if_installed_together() {
    let host = build::wheel(&[
        ("torch/lib/libtorch_hip.so", &build::kpack_library("torch", "../.kpack/torch_@GFXARCH@.kpack")),
        ("torch/lib/ext.so", &built_for(&["gfx942", "gfx90a"])),
        ("torch/lib/rocblas/library/TensileLibrary_lazy_gfx942.dat", b"index"),
        ("torch/lib/rocblas/library/TensileLibrary_SS_gfx942.co", &code("gfx942", "gemm")),
    ]);
    let device =
        build::wheel(&[("torch/.kpack/torch_gfx942.kpack", &build::kpack(&[("torch#0", "gfx942")], true))]);
    let directory = Directory::with(&[("host.whl", &host), ("device.whl", &device)]);
    assert_eq!(lacking(&directory, "gfx942", &["host.whl", "device.whl"]), NONE);
    assert_eq!(lacking(&directory, "gfx942", &["host.whl"]), ["host.whl/torch/lib/libtorch_hip.so"]);
    let both = ["./host.whl/torch/lib/libtorch_hip.so", "./host.whl/torch/lib/rocblas/library"];
    assert_eq!(lacking(&directory, "gfx90a", &["."]), both);
}

#[test]
fn a_linked_directory_is_followed_and_a_damaged_kernel_file_fails() {
    let directory =
        Directory::with(&[("store/lib.so", &built_for(&["gfx906"])), ("view/a.so", &built_for(&["gfx90a"]))]);
    symlink("../store", directory.path("view/lib")).unwrap();
    assert_eq!(lacking(&directory, "gfx90a", &["view"]), ["view/lib/lib.so"]);

    add_tensile(&directory, "library", "gfx90a");
    for damaged in [&[0; 100][..], &code("gfx90a", "gemm")[..500]] {
        directory.add("library/TensileLibrary_Type_DD_gfx90a.co", damaged);
        let run = directory.run(&["check", "--target=gfx90a", "library"]);
        assert!(run.code == 1 && run.stderr.contains("TensileLibrary_Type_DD_gfx90a.co: "), "{}", run.stderr);
    }
}

#[test]
fn a_check_that_finds_no_gpu_code_fails() {
    let directory = Directory::with(&[("libtorch_cpu.so", &build::host(&[]))]);
    let run = directory.run(&["check", "--target=gfx90a", "."]);
    assert_eq!((run.code, run.stdout.as_str()), (1, "No code for any AMD GPU was found.\n"));
    for target in ["MI300X", "gfx11-generic", "gfx110X", "gfx90a:xnack", ""] {
        let run = directory.run(&["check", "--target", target, "."]);
        assert!(run.code == 2 && run.stderr.contains("such as gfx1100"), "{target}: {}", run.stderr);
    }
}

#[test]
fn without_a_runtime_the_driver_names_the_gpus() {
    let directory = Directory::with(&[("lib.so", &built_for(&["gfx90a", "gfx1030"]))]);
    let check = |variables: &[(&str, &str)]| {
        let mut command = directory.command(&["check", "--json", "lib.so"]);
        command.env("HIPSHIM_RUNTIME", "./absent.so").env("HSA_MODEL_TOPOLOGY", "kfd");
        Run::of(command.envs(variables.iter().copied()))
    };
    let run = check(&[]);
    assert!(run.code == 1 && run.stderr.contains("no GPU was found") && run.stderr.contains("--target"));

    for (node, version) in [(0, 0), (2, 90010), (10, 100301)] {
        directory.add(
            format!("kfd/nodes/{node}/properties"),
            format!("simd_count 4\ngfx_target_version {version}\n").as_bytes(),
        );
    }
    for (variables, targets, code) in [
        (&[][..], &["gfx90a", "gfx1031"][..], 1),
        (&[("HIP_VISIBLE_DEVICES", "0")], &["gfx90a"], 0),
        (&[("ROCR_VISIBLE_DEVICES", "1,0"), ("HIP_VISIBLE_DEVICES", "0")], &["gfx1031"], 1),
        (&[("HSA_OVERRIDE_GFX_VERSION_10", "10.3.0")], &["gfx90a", "gfx1030"], 0),
    ] {
        let run = check(variables);
        assert_eq!((&run.json()["targets"], run.code), (&json!(targets), code));
    }
}

#[test]
fn progress_is_shown_on_a_terminal() {
    let directory = Directory::with(&[("lib.so", &built_for(&["gfx90a"]))]);
    let (mut controller, mut terminal) = (0, 0);
    // SAFETY: the pointers are valid or null, and the two new descriptors have no other owner.
    let (mut controller, terminal) = unsafe {
        assert_eq!(libc::openpty(&mut controller, &mut terminal, null_mut(), null(), null()), 0);
        (File::from_raw_fd(controller), File::from_raw_fd(terminal))
    };
    // It waits for the end of its input, so the bar is drawn however fast the machine is.
    let mut command = directory.command(&["check", "--target=gfx90a", "lib.so", "/dev/stdin"]);
    command.env("TERM", "xterm").stdin(std::process::Stdio::piped()).stdout(std::process::Stdio::null());
    let mut child = command.stderr(terminal).spawn().unwrap();
    let mut shown = Vec::new();
    while !String::from_utf8_lossy(&shown).contains("1 of 2 files stdin") {
        let mut ready = libc::pollfd { fd: controller.as_raw_fd(), events: libc::POLLIN, revents: 0 };
        // SAFETY: `ready` is one valid record.
        assert!(unsafe { libc::poll(&mut ready, 1, 30_000) } == 1 && shown.len() < 100_000, "{shown:?}");
        let mut chunk = [0; 256];
        let length = controller.read(&mut chunk).unwrap();
        shown.extend(&chunk[..length]);
    }
    child.wait().unwrap();
}
