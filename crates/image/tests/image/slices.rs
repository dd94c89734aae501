//! Which kernels are sliced, on each family, and what a slice holds.

use std::fmt::Write;

use hipshim_image::Unsliceable::{self, *};
use hipshim_image::fixtures::{Spec, bundle, compressed};
use hipshim_image::{Compression, Eager, Image, Slicer, Target, check};
use object::read::elf::ElfFile64;
use object::{LittleEndian, Object, ObjectSection, ObjectSymbol};

use crate::tools::{assemble, clang, clang_with, hipcc};
use crate::{ask, device, patched, word};

const PROCESSORS: [&str; 6] = ["gfx906", "gfx90a", "gfx942", "gfx1030", "gfx1100", "gfx1201"];

type Outcome = Result<(), Unsliceable>;

pub fn slice(image: &[u8], kernel: &str) -> Result<Vec<u8>, Unsliceable> {
    let image = Image::open(image, None).unwrap();
    let slicer = Slicer::for_object(&image, &image.objects().next().unwrap())?;
    let slice = slicer.slice(&image, kernel.as_bytes());
    let listed = slicer.kernels(&image).find(|(name, _)| *name == kernel.as_bytes());
    assert_eq!(listed.map_or(Err(NoSuchKernel), |(_, outcome)| outcome).err(), slice.as_ref().err().copied());
    slice
}

/// The address of a symbol, and the bytes from there to the end of its section.
fn at_symbol<'a>(elf: &'a [u8], name: &str) -> (u64, &'a [u8]) {
    let file = ElfFile64::<LittleEndian>::parse(elf).unwrap();
    let symbol = file.dynamic_symbols().find(|symbol| symbol.name() == Ok(name)).unwrap();
    let section = file.section_by_index(symbol.section_index().unwrap()).unwrap();
    (symbol.address(), &section.data().unwrap()[(symbol.address() - section.address()) as usize..])
}

/// A kernel's descriptor without its entry offset, and its code with all that follows.
pub fn kernel_in<'a>(elf: &'a [u8], name: &str) -> (Vec<u8>, &'a [u8]) {
    let ((entry, code), (address, descriptor)) =
        (at_symbol(elf, name), at_symbol(elf, &format!("{name}.kd")));
    assert_eq!((address + word(descriptor, 16) as u64, entry % 256, address % 64), (entry, 0, 0));
    (patched(&descriptor[..64], 16, 8, 0), code)
}

/// Kernels `k0`, `k1` and so on with these bodies, in which `;` ends a line. `extra` follows in `.text`.
pub fn module(processor: &str, bodies: &[&str], directives: &str, extra: &str) -> Vec<u8> {
    named_module("k", processor, bodies, directives, extra)
}

fn named_module(k: &str, processor: &str, bodies: &[&str], directives: &str, extra: &str) -> Vec<u8> {
    let accumulators = if matches!(processor, "gfx90a" | "gfx942") { ".amdhsa_accum_offset 4" } else { "" };
    let (mut source, mut records) = (String::new(), String::new());
    for (n, body) in bodies.iter().enumerate() {
        write!(
            source,
            ".text; .globl {k}{n}; .protected {k}{n}; .p2align 8; .type {k}{n},@function; {k}{n}: .Lk{n}: {body}
            .rodata; .p2align 6; .amdhsa_kernel {k}{n}; .amdhsa_next_free_vgpr 8; .amdhsa_next_free_sgpr 32
            {accumulators}; {directives}; .end_amdhsa_kernel;"
        )
        .unwrap();
        write!(
            records,
            "{{.name: {k}{n}, .symbol: {k}{n}.kd, .kernarg_segment_size: 64, .kernarg_segment_align: 8,
            .group_segment_fixed_size: {n}, .private_segment_fixed_size: 0, .wavefront_size: 64,
            .sgpr_count: 32, .vgpr_count: 8, .max_flat_workgroup_size: 256}},"
        )
        .unwrap();
    }
    let metadata = format!("{{amdhsa.version: [1, 1], amdhsa.kernels: [{records}], custom.key: 7}}");
    let source = format!("{source} .text; {extra}; .amdgpu_metadata; {metadata}; .end_amdgpu_metadata;");
    assemble(&[&source.replace(';', "\n")], &[&format!("-mcpu={processor}"), "-Wl,-z,notext"])
}

/// The kernels are named as Tensile names its own.
fn expect_on(processors: &[&str], cases: &[(&str, Outcome)], extra: &str) {
    expect_of("Cijk_", processors, cases, extra);
}

fn expect_of(prefix: &str, processors: &[&str], cases: &[(&str, Outcome)], extra: &str) {
    for processor in processors {
        let bodies: Vec<_> = cases.iter().map(|(body, _)| *body).collect();
        let image = named_module(prefix, processor, &bodies, "", extra);
        for (n, (body, expected)) in cases.iter().enumerate() {
            assert_eq!(slice(&image, &format!("{prefix}{n}")).map(|_| ()), *expected, "{processor}: {body}");
        }
    }
}

/// Tensile's way to put the address of the next label `9` into `s[4:5]`.
const ADDRESS: &str =
    "s_getpc_b64 s[4:5]; 8: s_add_i32 s6, 9f-8b-4, 4; s_add_u32 s4, s4, s6; s_addc_u32 s5, s5, 0";

#[test]
fn jumps_that_stay_inside_are_sliced() {
    let cases = [
        "s_endpgm",
        "1: s_cbranch_scc1 2f; s_cbranch_execz 1b; 2: s_endpgm",
        "s_branch 2f; 1: s_endpgm; 2: s_branch 1b",
        &format!("{ADDRESS}; s_setpc_b64 s[4:5]; s_nop 0; 9: s_endpgm"),
        &format!("{ADDRESS}; s_branch 1f; 1: s_swappc_b64 s[8:9], s[4:5]; s_endpgm; 9: s_setpc_b64 s[8:9]"),
        "1: s_cbranch_scc0 2f; s_endpgm; 2: s_getpc_b64 s[4:5]; 3: s_add_i32 s6, 1b-3b-4, 4; s_abs_i32 s6, s6
            s_sub_u32 s4, s4, s6; s_subb_u32 s5, s5, 0; s_setpc_b64 s[4:5]",
        "1: s_cbranch_scc0 2f; s_endpgm; 2: s_getpc_b64 s[4:5]; 3: s_add_u32 s4, s4, 1b-3b; s_nop 0
            s_addc_u32 s5, s5, -1; s_setpc_b64 s[4:5]",
        "s_call_b64 s[8:9], 1f; s_endpgm; 1: s_setpc_b64 s[8:9]",
        "s_getreg_b32 s0, hwreg(1); v_mov_b32 v0, 0xbeaaaa99; s_endpgm",
    ];
    expect_on(&PROCESSORS, &cases.map(|body| (body, Ok(()))), "");
}

#[test]
fn only_tensiles_kernels_may_learn_their_own_address() {
    let cases = [
        // Each jumps to an address of its own, and then uses that address to read or to jump outside itself.
        &format!("{ADDRESS}; s_setpc_b64 s[4:5]; 9: s_load_dword s0, s[4:5], 0x1000; s_endpgm"),
        &format!("{ADDRESS}; s_branch 1f; 1: s_add_u32 s4, s4, 0x1000; s_setpc_b64 s[4:5]; 9: s_endpgm"),
        "s_call_b64 s[8:9], 1f; s_endpgm; 1: s_add_u32 s8, s8, 0x1000; s_setpc_b64 s[8:9]",
    ];
    for prefix in ["k", "my_Cijk_"] {
        expect_of(prefix, &PROCESSORS, &cases.map(|body| (body, Err(OutsideAddress))), "");
    }
    let swap = "s_swappc_b64 s[8:9], s[8:9]; s_endpgm";
    expect_of("k", &PROCESSORS, &[(swap, Err(IndirectJump))], "");
    expect_of(
        "Custom_Cijk_",
        &PROCESSORS,
        &[(&format!("{ADDRESS}; s_setpc_b64 s[4:5]; 9: s_endpgm"), Ok(()))],
        "",
    );
}

#[test]
fn a_kernel_that_reaches_outside_itself_is_not_sliced() {
    let llvm_address = |symbol| {
        format!(
            "s_getpc_b64 s[4:5]; s_add_u32 s4, s4, {symbol}@rel32@lo+4; s_addc_u32 s5, s5, {symbol}@rel32@hi+12"
        )
    };
    let cases = [
        ("s_endpgm", Ok(())),
        ("s_cbranch_vccz .Lk0; s_endpgm", Err(OutsideBranch)),
        ("s_branch .Lk3", Err(OutsideBranch)),
        ("s_cbranch_scc1 1f; s_endpgm; 1: s_nop 0", Err(OutsideBranch)),
        ("s_call_b64 s[8:9], helper; s_endpgm", Err(OutsideBranch)),
        (&format!("{}; s_swappc_b64 s[8:9], s[4:5]; s_endpgm", llvm_address("helper")), Err(OutsideAddress)),
        (&format!("{}; s_setpc_b64 s[4:5]", llvm_address("helper")), Err(OutsideAddress)),
        (&format!("{}; s_load_dword s0, s[4:5], 0; s_endpgm", llvm_address("table")), Err(OutsideAddress)),
        (&format!("{}; s_setpc_b64 s[4:5]", ADDRESS.replace("9f", "helper")), Err(OutsideAddress)),
        ("s_getpc_b64 s[4:5]; s_endpgm", Err(OutsideAddress)),
        // Addresses inside, from which the code could reach anything.
        (&format!("{ADDRESS}; 9: s_load_dword s0, s[4:5], 0x1000; s_endpgm"), Err(OutsideAddress)),
        (
            &format!("{ADDRESS}; s_branch 9f; 9: s_load_dword s0, s[4:5], 0x1000; s_endpgm"),
            Err(OutsideAddress),
        ),
        (
            &format!("{ADDRESS}; s_add_u32 s4, s4, 0x1000; s_setpc_b64 s[4:5]; 9: s_endpgm"),
            Err(OutsideAddress),
        ),
        ("s_call_b64 s[4:5], 1f; 1: s_load_dword s0, s[4:5], 0x1000; s_endpgm", Err(OutsideAddress)),
        (
            &format!("{}; s_setpc_b64 s[4:5]; 9: s_endpgm", ADDRESS.replace("s4, s6", "s4, s7")),
            Err(OutsideAddress),
        ),
        (&format!("{}; s_setpc_b64 s[4:5]; 9: s_endpgm", ADDRESS.replace("s6", "s5")), Err(OutsideAddress)),
        (
            &format!("{}; s_setpc_b64 s[4:5]; 9: s_endpgm", ADDRESS.replace("s5, 0", "s5, 1")),
            Err(OutsideAddress),
        ),
        // Into the middle of an address sequence, and of an instruction.
        (&format!("s_cbranch_scc0 1f; {ADDRESS}; 1: s_setpc_b64 s[4:5]; 9: s_endpgm"), Err(OutsideBranch)),
        ("s_cbranch_scc0 1; v_mov_b32 v0, 0x12345678; s_endpgm", Err(OutsideBranch)),
        ("s_setpc_b64 s[4:5]", Err(IndirectJump)),
        ("s_swappc_b64 s[8:9], s[4:5]; s_endpgm", Err(IndirectJump)),
        (&format!("{ADDRESS}; s_setpc_b64 s[4:5]; 9: s_setpc_b64 s[4:5]"), Err(IndirectJump)),
        ("s_rfe_b64 s[4:5]; s_endpgm", Err(UnknownInstruction)),
        ("s_getreg_b32 s0, hwreg(8); s_endpgm", Err(UnknownInstruction)),
        (".long 0xbfff0000; s_endpgm", Err(UnknownInstruction)),
        (".long 0xffffffff; s_endpgm", Err(UnknownInstruction)),
        ("v_mov_b32 v0, 1", Err(RunsOffEnd)),
        ("s_nop 0", Err(RunsOffEnd)),
        ("1: s_cbranch_scc0 1b", Err(RunsOffEnd)),
        ("s_trap 2", Err(RunsOffEnd)),
        // Literals that look like `s_endpgm`, before gfx11 and from it.
        ("v_mov_b32 v0, 0xbf810000", Err(RunsOffEnd)),
        ("v_mov_b32 v0, 0xbfb00000", Err(RunsOffEnd)),
        ("s_endpgm; .p2align 3; .quad table", Err(Relocation)),
    ];
    let extra = ".type helper,@function; helper: s_setpc_b64 s[8:9]; .rodata; table: .long 1";
    expect_on(&PROCESSORS, &cases, extra);
}

#[test]
fn each_familys_own_uses_of_the_program_counter_are_refused() {
    for (processors, bodies) in [
        (
            &["gfx906", "gfx942"][..],
            &["s_cbranch_join s0", "s_cbranch_g_fork s[0:1], s[2:3]", "s_cbranch_i_fork s[0:1], 0"][..],
        ),
        (&["gfx1030", "gfx1100"], &["s_subvector_loop_begin s0, 0", "s_subvector_loop_end s0, 0"]),
        (&["gfx1201"], &["s_prefetch_inst_pc_rel 4096, s0, 1", "s_prefetch_data_pc_rel 4096, s0, 1"]),
    ] {
        let bodies: Vec<_> = bodies.iter().map(|body| format!("{body}; s_endpgm")).collect();
        let cases: Vec<_> = bodies.iter().map(|body| (body.as_str(), Err(UnknownInstruction))).collect();
        expect_on(processors, &cases, "");
    }
}

#[test]
fn a_literal_is_read_as_an_instruction_too() {
    for (processors, branch, getpc) in
        [(&PROCESSORS[..3], 0xbf82_4000u32, 0xbe84_1c00u32), (&PROCESSORS[4..], 0xbfa0_4000, 0xbe84_4700)]
    {
        let [branch, getpc] = [branch, getpc].map(|word| format!("v_mov_b32 v0, {word:#x}; s_endpgm"));
        expect_on(processors, &[(&branch, Err(OutsideBranch)), (&getpc, Err(OutsideAddress))], "");
    }
}

#[test]
fn an_entry_must_be_the_kernels_own() {
    for processor in PROCESSORS {
        let bodies = ["s_endpgm", "s_endpgm", "s_endpgm; .size k2, 260", "s_endpgm", "s_nop 0; s_endpgm"];
        let image = module(processor, &bodies, "", "");
        let outcomes = |image: &[u8]| [0, 1, 2, 3, 4].map(|n| slice(image, &format!("k{n}")).err());
        assert_eq!(outcomes(&image), [None, None, Some(SharedEntry), None, None]);

        let moved = |image: &[u8], kernel: &str, by: i64| {
            let field = at_symbol(image, kernel).1.as_ptr().addr() - image.as_ptr().addr() + 16;
            patched(image, field, 8, (word(image, field) as i64 + by) as u64)
        };
        let image = moved(&moved(&image, "k1.kd", -256), "k4.kd", 4);
        let expected =
            [Some(SharedEntry), Some(IrregularEntry), Some(SharedEntry), None, Some(IrregularEntry)];
        assert_eq!(outcomes(&image), expected);

        // The first label has no instruction of its own.
        let aliases = module(processor, &["", "s_endpgm"], "", "");
        assert_eq!([slice(&aliases, "k0"), slice(&aliases, "k1")], [Err(SharedEntry), Err(SharedEntry)]);
    }
}

#[test]
fn preloaded_arguments_need_a_second_entry() {
    let preload = ".amdhsa_user_sgpr_kernarg_segment_ptr 1; .amdhsa_user_sgpr_kernarg_preload_length 2";
    let bodies = [
        "s_load_dwordx2 s[2:3], s[0:1], 0; s_branch 1f; .p2align 8; 1: s_endpgm",
        "s_endpgm",
        ".fill 63, 4, 0xbf800000; v_mov_b32 v0, 0x12345678; s_endpgm",
    ];
    for processor in ["gfx90a", "gfx942"] {
        let image = module(processor, &bodies, preload, "");
        assert_eq!(
            ["k0", "k1", "k2"].map(|name| slice(&image, name).err()),
            [None, Some(OutsideBranch), Some(OutsideBranch)]
        );
    }
}

#[test]
fn compiled_kernels_are_sliced_only_if_self_contained() {
    let targets = format!("--offload-arch={}", PROCESSORS.join(","));
    for (case, expected) in [
        ("SHARED_MEMORY", None),
        ("LONG_BRANCH", Some(OutsideAddress)),
        ("HELPER", Some(OutsideAddress)),
        ("CONSTANT_TABLE", Some(OutsideAddress)),
        ("STRING", Some(OutsideAddress)),
        ("DEVICE_VARIABLE", Some(OutsideAddress)),
        ("PRINTF", Some(OutsideAddress)),
        ("FUNCTION_POINTER", Some(IndirectJump)),
        ("CONSTRUCTOR", Some(NeedsEagerLoad(Eager::InitOrFini))),
    ] {
        let image = clang_with(case, &[&targets, "-mllvm", "-amdgpu-s-branch-bits=5"]);
        let image = Image::open(&image, None).unwrap();
        assert_eq!(image.objects().count(), PROCESSORS.len());
        for object in image.objects() {
            assert_eq!(slice(object.bytes(), "answer").err(), expected, "{case} for {:?}", object.target());
        }
    }
    assert_eq!(slice(&hipcc(&[]), "answer"), Err(OutsideAddress));
}

#[test]
fn a_slice_has_its_kernel_and_nothing_else() {
    for processor in PROCESSORS {
        let bodies = ["v_mov_b32 v0, 1; s_endpgm", "v_mov_b32 v0, 2; s_endpgm", "v_mov_b32 v0, 3; s_endpgm"];
        let whole =
            module(processor, &bodies, "", ".data; .globl counter; .type counter,@object; counter: .long 0");
        let kernels = ask(&whole, |object| object.kernels().unwrap());
        for (name, kernel) in ["k0", "k1", "k2"].into_iter().zip(kernels) {
            let slice = slice(&whole, name).unwrap();
            assert_eq!(
                (check(&slice, None), &slice[..24], &slice[48..52]),
                (Ok(()), &whole[..24], &whole[48..52])
            );
            ask(&slice, |object| {
                assert_eq!((object.kernels().unwrap(), object.symbols().unwrap().len()), (vec![kernel], 2));
                assert_eq!((object.sharing(), object.needs_eager_load()), (Ok(()), None));
            });
            assert!(memchr::memmem::find(&slice, b"custom.key\x07").is_some());
            let ((descriptor, code), original) = (kernel_in(&slice, name), kernel_in(&whole, name));
            assert_eq!((descriptor, &code[..8]), (original.0, &original.1[..8]));
        }
        assert_eq!(
            [slice(&whole, "counter"), slice(&whole, "k0.kd")],
            [Err(NoSuchKernel), Err(NoSuchKernel)]
        );
    }
}

#[test]
fn a_slice_covers_what_its_descriptor_prefetches() {
    let whole = module("gfx1201", &["s_endpgm"], "", "");
    let resources_3 = at_symbol(&whole, "k0.kd").1.as_ptr().addr() - whole.as_ptr().addr() + 44;
    let slice = slice(&patched(&whole, resources_3, 4, 200 << 4), "k0").unwrap();
    assert!(kernel_in(&slice, "k0").1.len() >= 200 * 128);
}

/// It shows too that a slice is padded as Clang pads its output.
#[test]
fn a_slice_of_the_trial_module_is_what_clang_compiles() {
    let processors = "gfx900,gfx906,gfx908,gfx90a,gfx90c,gfx942,gfx1010,gfx1030,gfx1036,gfx1100,gfx1101,gfx1102,\
        gfx1103,gfx1150,gfx1151,gfx1200,gfx1201";
    let compiled =
        clang_with("LARGE_NUMBER", &[&format!("--offload-arch={processors}"), "-mcode-object-version=4"]);
    let compiled = Image::open(&compiled, None).unwrap();
    assert_eq!(compiled.objects().count(), processors.split(',').count());
    for object in compiled.objects() {
        let (target, expected) = (object.target().unwrap(), kernel_in(object.bytes(), "answer"));
        let whole = hipshim_image::trial::runnable_module(
            &target,
            &[("first", 1), ("answer", 0x1234_5678), ("last", 3)],
        )
        .unwrap();
        let slice = slice(&whole, "answer").unwrap();
        let (descriptor, code) = kernel_in(&slice, "answer");
        assert_eq!((descriptor, &slice[48..52]), (expected.0, &object.bytes()[48..52]), "{target}");
        // Clang adds no padding for the oldest ones.
        assert!(
            if expected.1.len() < 64 { code.starts_with(expected.1) } else { code == expected.1 },
            "{target}"
        );
    }
}

#[test]
fn the_devices_object_is_sliced_in_every_container() {
    let build = |target, number| {
        hipshim_image::trial::runnable_module(&Target::parse(target).unwrap(), &[("a", number), ("b", 0)])
    };
    let (ours, other) = (build("gfx90a", 1).unwrap(), build("gfx1100", 2).unwrap());
    let plain = bundle(&[("gfx1100", &other), ("gfx90a", &ours)]);
    for image in [&ours, &plain, &compressed(&plain, 3, Compression::Zstd)] {
        let image = Image::open(image, None).unwrap();
        let slicer = Slicer::new(&image, &device()).unwrap();
        assert_eq!(slicer.slice(&image, b"a"), slice(&ours, "a"));
    }
    assert_eq!(Slicer::new(&Image::open(&other, None).unwrap(), &device()).err(), Some(NoCodeObject));
    let slicer = Slicer::new(&Image::open(&ours, None).unwrap(), &device()).unwrap();
    assert!(slicer.slice(&Image::open(&clang("PLAIN"), None).unwrap(), b"a").is_err(), "another image");
}

#[test]
fn other_processors_are_never_sliced() {
    for target in ["gfx803", "gfx1170", "gfx11-7-generic", "gfx1250", "gfx12-5-generic", "gfx1310"] {
        assert_eq!(slice(&Spec { target, ..Spec::default() }.build(), "answer"), Err(UnknownProcessor));
        assert_eq!(hipshim_image::trial::runnable_module(&Target::parse(target).unwrap(), &[]), None);
    }
}
