//! Real compiler output, made when the test runs.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use hipshim_image::fixtures::{HOST_ID, device_id};

/// The distribution's program or, where that is missing, ROCm's.
fn tool(name: &str, in_rocm: &str) -> Command {
    let is_on_path =
        env::split_paths(&env::var_os("PATH").unwrap()).any(|directory| directory.join(name).exists());
    let from_rocm = Path::new(&env::var_os("ROCM_PATH").unwrap_or("/opt/rocm".into())).join(in_rocm);
    Command::new(if is_on_path || !from_rocm.exists() { Path::new(name) } else { &from_rocm })
}

/// Runs a tool in a fresh directory that holds `inputs`, and returns the file `out` that it writes there.
fn output_of(command: &mut Command, inputs: &[(String, &[u8])]) -> Vec<u8> {
    let directory = tempfile::tempdir().unwrap();
    inputs.iter().for_each(|(name, bytes)| fs::write(directory.path().join(name), bytes).unwrap());
    let run = command.current_dir(&directory).output();
    let run = run.unwrap_or_else(|error| panic!("{command:?}: {error}; scripts/setup installs it"));
    assert!(run.status.success(), "{command:?}: {}", String::from_utf8_lossy(&run.stderr));
    fs::read(directory.path().join("out")).unwrap()
}

fn source(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/kernels").join(name)
}

/// One case of `cases.hip`. `options` must name a target.
pub fn clang_with(case: &str, options: &[&str]) -> Vec<u8> {
    let mut clang = tool("clang-19", "llvm/bin/clang");
    clang.args(["-x", "hip", "--cuda-device-only", "-nogpulib", "-nogpuinc", "-O2", "-o", "out"]);
    output_of(clang.arg(format!("-D{case}")).args(options).arg(source("cases.hip")), &[])
}

/// One case of `cases.hip` as a bare gfx90a code object.
pub fn clang(case: &str) -> Vec<u8> {
    clang_with(case, &["--offload-arch=gfx90a", "--no-gpu-bundle-output"])
}

pub fn hipcc(options: &[&str]) -> Vec<u8> {
    let mut hipcc = tool("hipcc", "bin/hipcc");
    hipcc.args(["--genco", "--offload-arch=gfx90a", "-o", "out"]);
    output_of(hipcc.args(options).arg(source("hipcc.hip")), &[])
}

pub fn bundler(code: &[(&str, &[u8])], options: &[&str]) -> Vec<u8> {
    let devices = code.iter().map(|&(target, code)| (device_id(target), code));
    let inputs: Vec<_> = [(HOST_ID.to_owned(), &[][..])].into_iter().chain(devices).collect();
    let mut bundler = tool("clang-offload-bundler-19", "llvm/bin/clang-offload-bundler");
    for (id, _) in &inputs {
        bundler.args([format!("--targets={id}"), format!("--input={id}")]);
    }
    output_of(bundler.args(["--type=o", "--output=out"]).args(options), &inputs)
}

/// Assembles each source and links them into one gfx90a code object.
pub fn assemble(sources: &[&str], options: &[&str]) -> Vec<u8> {
    let inputs: Vec<_> =
        sources.iter().enumerate().map(|(n, text)| (format!("{n}.s"), text.as_bytes())).collect();
    let mut clang = tool("clang-19", "llvm/bin/clang");
    clang.args(["--target=amdgcn-amd-amdhsa", "-mcpu=gfx90a", "-o", "out"]).args(options);
    output_of(clang.args(inputs.iter().map(|(name, _)| name)), &inputs)
}

/// Assembly for a kernel that ends at once. `fields` is YAML, and must give its kernarg size.
pub fn assembly_kernel(name: &str, fields: &str) -> String {
    format!(
        ".text
        .globl {name}
        .p2align 8
        .type {name},@function
        {name}: s_endpgm
        .rodata
        .p2align 6
        .amdhsa_kernel {name}
          .amdhsa_next_free_vgpr 4
          .amdhsa_next_free_sgpr 8
          .amdhsa_accum_offset 4
        .end_amdhsa_kernel
        .amdgpu_metadata
        {{amdhsa.version: [1, 1], amdhsa.kernels: [{{.name: {name}, .symbol: {name}.kd, {fields},
          .kernarg_segment_align: 8, .group_segment_fixed_size: 512, .private_segment_fixed_size: 16,
          .wavefront_size: 64, .sgpr_count: 8, .vgpr_count: 4, .agpr_count: 2, .sgpr_spill_count: 1,
          .vgpr_spill_count: 3, .max_flat_workgroup_size: 256}}]}}
        .end_amdgpu_metadata
        "
    )
}
