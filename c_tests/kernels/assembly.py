"""Writes the assembly of a code object that a compiler would not emit, or would take long over.

Its kernels are `answer`, which writes ANSWER_A, and `kernel_1`, `kernel_2`... which write their number.
"""

import argparse
import json
import re
from pathlib import Path

POINTER = {".offset": 0, ".size": 8, ".value_kind": "global_buffer", ".address_space": "global"}
GLOBAL_OFFSETS = [
    {".offset": 8 + 8 * index, ".size": 8, ".value_kind": f"hidden_global_offset_{axis}"}
    for index, axis in enumerate("xyz")
]
CLEAR_V0 = 0x7E000280


def function(name: str, body: str) -> str:
    return f"""
.text
.globl {name}
.protected {name}
.p2align 8
.type {name},@function
{name}:{body}
.size {name}, . - {name}
"""


READ_COUNTER = """s_getpc_b64 s[2:3]
  s_add_u32 s2, s2, counter@rel32@lo+4
  s_addc_u32 s3, s3, counter@rel32@hi+12
  s_load_dword s4, s[2:3], 0
  s_waitcnt lgkmcnt(0)
  v_mov_b32 v1, s4"""


def counter() -> str:
    return f"""
.data
.globl counter
.protected counter
.type counter,@object
.p2align 2
counter: .long {defined("COUNTER_START")}
.size counter, 4
"""


def kernel(name: str, set_v1: str, kernarg_size: int, arch: str, code_bytes: int) -> str:
    body = f"""
  s_load_dwordx2 s[0:1], s[0:1], 0
  v_mov_b32 v0, 0
  {set_v1}
  s_waitcnt lgkmcnt(0)
  global_store_dword v0, v1, s[0:1]
  s_endpgm"""
    if code_bytes:
        body += f"\n.fill {code_bytes // 4}, 4, {CLEAR_V0}\n  s_endpgm"
    has_accumulators = arch.startswith(("gfx90a", "gfx94", "gfx95"))
    return f"""{function(name, body)}
.rodata
.p2align 6
.amdhsa_kernel {name}
  .amdhsa_user_sgpr_kernarg_segment_ptr 1
  .amdhsa_kernarg_size {kernarg_size}
  .amdhsa_next_free_vgpr 4
  .amdhsa_next_free_sgpr 8
  {".amdhsa_accum_offset 4" if has_accumulators else ""}
.end_amdhsa_kernel
"""


def metadata(names: list[str], arguments: list[dict[str, object]], arch: str) -> str:
    kernels = [
        {
            ".name": name,
            ".symbol": f"{name}.kd",
            ".args": arguments,
            ".kernarg_segment_size": 8 * len(arguments),
            ".kernarg_segment_align": 8,
            ".group_segment_fixed_size": 0,
            ".private_segment_fixed_size": 0,
            ".max_flat_workgroup_size": 1024,
            ".wavefront_size": 64 if arch.startswith("gfx9") else 32,
            ".sgpr_count": 8,
            ".vgpr_count": 4,
        }
        for name in names
    ]
    note = {
        "amdhsa.version": [1, 1],
        "amdhsa.target": f"amdgcn-amd-amdhsa--{arch}",
        "amdhsa.kernels": kernels,
    }
    return f"\n.amdgpu_metadata\n{json.dumps(note, indent=1)}\n.end_amdgpu_metadata\n"


def defined(name: str) -> int:
    header = Path(__file__).with_name("answers.h").read_text()
    return int(re.findall(rf"{name} (\w+)", header)[0], 0)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path)
    parser.add_argument("--arch", required=True)
    parser.add_argument("--kernels", type=int, default=1, help="how many kernels")
    parser.add_argument("--padding", type=int, default=0, help="bytes of read-only data to add")
    parser.add_argument("--code-bytes", type=int, default=0, help="bytes of dead code to add to each kernel")
    parser.add_argument("--debug-line", action="store_true", help="add the section that -g would")
    parser.add_argument("--partial-suffix", action="store_true", help="declare 24 of the 56 implicit bytes")
    parser.add_argument("--function", help="also export a function of this name that is no kernel")
    parser.add_argument("--counter", action="store_true", help="add a variable, and the kernel read_counter")
    parser.add_argument("--unused-symbol", action="store_true", help="leave one undefined, as Tensile does")
    options = parser.parse_args()

    arguments = [POINTER, *GLOBAL_OFFSETS] if options.partial_suffix else [POINTER]
    values = {"answer": defined("ANSWER_A")} | {
        f"kernel_{number}": number for number in range(1, options.kernels)
    }
    bodies = {name: f"v_mov_b32 v1, {value}" for name, value in values.items()}
    if options.counter:
        bodies["read_counter"] = READ_COUNTER
    parts = [
        kernel(name, body, 8 * len(arguments), options.arch, options.code_bytes)
        for name, body in bodies.items()
    ]
    if options.counter:
        parts.append(counter())
    if options.unused_symbol:
        parts.append("\n.set spare, 3\n.set spare, UNDEF\n")
    if options.function:
        parts.append(function(options.function, "\n  s_setpc_b64 s[30:31]"))
    if options.debug_line:
        parts.append('\n.file 1 "kernels.hip"\n.text\n.loc 1 1\n  s_endpgm\n')
    if options.padding:
        parts.append(f"\n.rodata\n.fill {options.padding}, 1, 0x5a\n")
    parts.append(metadata(list(bodies), arguments, options.arch))
    options.output.write_text("".join(parts))


if __name__ == "__main__":
    main()
