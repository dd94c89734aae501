//! The decoder against LLVM's disassembler, on every scalar opcode and a spread of the others.

use std::collections::BTreeSet;
use std::fmt::Write;
use std::fs;
use std::process::Command;

use super::isa::{Family, Flow};
use crate::target::Target;

/// The first two words of each candidate.
fn candidates() -> Vec<[u32; 2]> {
    let mut all = Vec::new();
    let mut add = |first, second| all.push([first, second]);
    for top in 0x100..0x17d {
        [0, 0x08, 0xff, 0xff00].iter().for_each(|operands| add(top << 23 | operands, 0x1234));
    }
    for opcode in 0..256 {
        for operands in [0, 0xff] {
            add(0x17d << 23 | opcode << 8 | operands, 0x1234);
            add(0x17e << 23 | opcode << 16 | operands, 0x1234);
            add(0x17e << 23 | opcode << 16 | operands << 8, 0x1234);
        }
        for source in [0x102, 233, 234, 249, 250, 255] {
            for first in [0x3f << 25 | opcode << 9, 0x3e << 25 | opcode << 17, (opcode % 62) << 25] {
                add(first | source, if source == 249 { 0x0606_0602 } else { 0x1234_0002 });
            }
        }
    }
    // Each encoding and opcode, with a literal or DPP as the first source, and with more image addresses.
    for top in 0xc000..=0xffff {
        let pick = |choices: &[u32]| choices[top as usize % choices.len()];
        let (low, sources) = match top >> 10 {
            0x32 => (pick(&[0x100, 0xff]), pick(&[0x101, 0x101, 255])),
            0x33 | 0x35 => (0, pick(&[0x100, 255, 250, 233, 255 << 9])),
            _ => (pick(&[0, 0x101, 0x102, 0x104, 0x8000, 0x6000, 0x100]), 0x100),
        };
        add(top << 16 | low, sources);
    }
    (0..64).for_each(|opcode| add(0x3d << 26 | opcode << 13, 0xf800_0000));
    all
}

/// The name and length of the instruction that each candidate starts, if LLVM knows one.
fn disassemble(processor: &str, candidates: &[[u32; 2]]) -> Vec<Option<(String, usize)>> {
    let mut source = String::new();
    for (number, [first, second]) in candidates.iter().enumerate() {
        writeln!(source, "c{number}: .long {first}, {second}, 0x7e000000, 0x7e000000, 0x7e000000").unwrap();
    }
    let directory = tempfile::tempdir().unwrap();
    fs::write(directory.path().join("all.s"), source).unwrap();
    let script = "clang-19 --target=amdgcn-amd-amdhsa -mcpu=$0 -c all.s && llvm-objdump-19 -dz all.o";
    let run = Command::new("sh").args(["-c", script, processor]).current_dir(&directory).output().unwrap();
    assert!(run.status.success(), "{}", String::from_utf8_lossy(&run.stderr));
    let first_instruction = |listing: &str| {
        let (text, words) = listing.lines().next()?.split_once("//")?;
        let name = text.split_whitespace().next().filter(|name| *name != ".long")?;
        let is_word = |word: &&str| word.len() == 8 && u32::from_str_radix(word, 16).is_ok();
        let length = words.split_whitespace().skip(1).take_while(is_word).count();
        (length > 0).then(|| (name.to_owned(), length))
    };
    String::from_utf8_lossy(&run.stdout).split(">:\n").skip(1).map(first_instruction).collect()
}

fn is_right(name: &str, flow: Flow) -> bool {
    let moves =
        ["branch", "pc_", "_call", "_rfe", "subvector", "endpgm"].iter().any(|part| name.contains(part));
    match flow {
        Flow::Unknown => moves || name.contains("etreg") || name == "s_singleuse_vdst",
        Flow::Next => !(moves && name.starts_with("s_")),
        Flow::Wait => ["s_nop", "s_delay_alu", "s_waitcnt_depctr", "s_wait_alu"].contains(&name),
        Flow::End => name == "s_endpgm",
        Flow::Branch(_) => name == "s_branch",
        Flow::ConditionalBranch(_) => name.starts_with("s_cbranch_") && !name.contains("fork"),
        Flow::Call { .. } => name == "s_call_b64",
        Flow::GetPc(_) => name == "s_getpc_b64",
        Flow::SetPc(_) => name == "s_setpc_b64",
        Flow::SwapPc { .. } => name == "s_swappc_b64",
    }
}

#[test]
fn lengths_and_control_flow_are_as_llvm_has_them() {
    let candidates = candidates();
    let mut wrong = BTreeSet::new();
    for processor in ["gfx900", "gfx90a", "gfx942", "gfx1010", "gfx1030", "gfx1100", "gfx1151", "gfx1201"] {
        let family = Family::of(&Target::parse(processor).unwrap()).unwrap();
        let instructions = disassemble(processor, &candidates);
        assert_eq!(instructions.len(), candidates.len());
        assert!(instructions.iter().flatten().count() > 2000, "{processor}");
        for (&[first, second], instruction) in candidates.iter().zip(instructions) {
            let Some((name, length)) = instruction else { continue };
            // No assembler asks for a literal in a field that the instruction does not use.
            let lacks_a_source = ["getpc", "msg_rtn", "idx_on", "v_nop", "clrexcp", "pipeflush", "v_interp"];
            if lacks_a_source.iter().any(|part| name.contains(part))
                && family.length(first, second) > Some(length)
            {
                continue;
            }
            let is_graphics = ["exp", "v_interp", "lds_", "ds_param", "ds_direct"]
                .iter()
                .any(|start| name.starts_with(start));
            let (found, flow) = (family.length(first, second), family.flow(first));
            if !(found.map_or(is_graphics, |found| found == length) && is_right(&name, flow)) {
                wrong.insert(format!(
                    "{processor} {name} {first:08x} {second:08x}: {length} {found:?} {flow:?}"
                ));
            }
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}
