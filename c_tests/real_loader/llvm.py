"""A code object as llvm-readelf and llvm-objdump see it: a check that shares nothing with the slicer."""

from __future__ import annotations

import os
import re
import subprocess
from pathlib import Path
from typing import NamedTuple

TOOLS = Path(os.environ["TEST_LLVM"])
SECTION = re.compile(r"^ +\[ *(\d+)\] \S+ +\w+ +(\w{16}) (\w+) (\w+) \w\w +([A-Z]*) ", re.M)
SYMBOL = re.compile(r"^ +\d+: (\w{16}) +(\w+) (FUNC|OBJECT) +(\w+ +\w+) +(\d+) (.*)$", re.M)
RELOCATION = re.compile(r"^(\w{16}) +\w{16} R_AMDGPU", re.M)
INSTRUCTION = re.compile(r"^\t(\S+) *(.*?) *// (\w+): ([0-9A-F ]*[0-9A-F])", re.M)
PADDING = ("00000000", "BF800000", "BF9F0000")


class Section(NamedTuple):
    address: int
    offset: int
    size: int
    is_writable: bool


class Symbol(NamedTuple):
    address: int
    size: int
    is_function: bool
    linkage: str
    section: Section


class Instruction(NamedTuple):
    offset: int
    name: str
    words: str
    operands: str


def run(tool: str, *arguments: object) -> str:
    done = subprocess.run([TOOLS / tool, *map(str, arguments)], capture_output=True, text=True, check=False)
    assert (done.returncode, done.stderr) == (0, ""), f"{tool} {arguments}: {done.stderr}"
    return done.stdout


class CodeObject:
    def __init__(self, path: Path, symbols: str = "--dyn-syms") -> None:
        self.path = path
        tables, _, self.notes = run("llvm-readelf", "-hSrnW", symbols, path).partition("Displaying notes")
        self.identity = re.findall(r"(?:Magic|Type|Machine|Flags): +(.*)", tables)
        sections = {
            number: Section(int(address, 16), int(offset, 16), int(size, 16), "W" in flags)
            for number, address, offset, size, flags in SECTION.findall(tables)
        }
        self.symbols = {
            name: Symbol(int(address, 16), int(size, 0), kind == "FUNC", linkage, sections[section])
            for address, size, kind, linkage, section, name in SYMBOL.findall(tables)
        }
        self.relocations = [int(address, 16) for address in RELOCATION.findall(tables)]

    def kernels(self) -> list[str]:
        return [name.removesuffix(".kd") for name in self.symbols if name.endswith(".kd")]

    def variables(self) -> list[str]:
        writable = (name for name, symbol in self.symbols.items() if symbol.section.is_writable)
        return [name for name in writable if not name.startswith("__hip_cuid_")]

    def descriptor(self, kernel: str) -> bytes:
        """All but its entry offset, which must lead to the kernel's symbol."""
        symbol = self.symbols[kernel + ".kd"]
        with self.path.open("rb") as file:
            file.seek(symbol.address - symbol.section.address + symbol.section.offset)
            raw = file.read(symbol.size)
        entry = symbol.address + int.from_bytes(raw[16:24], "little", signed=True)
        assert (entry, entry % 256) == (self.symbols[kernel].address, 0), "the entry is misplaced"
        return raw[:16] + raw[24:]

    def metadata(self, kernel: str) -> tuple[str, str]:
        """The kernel's record, and the rest of its document without the other kernels."""
        match = re.search(rf"^    \.symbol: +'?{re.escape(kernel)}\.kd'?$", self.notes, re.M)
        assert match, "the kernel has no metadata"
        start = self.notes.rindex("---\n", 0, match.start())
        document = self.notes[start : self.notes.index("\n...\n", match.end()) + 1]
        before, _, rest = document.partition("amdhsa.kernels:\n")
        end = re.search(r"^\S|\Z", rest, re.M)
        assert end
        (record,) = (record for record in ("\n" + rest[: end.start()]).split("\n  - ") if match[0] in record)
        return record.rstrip(), before + rest[end.start() :]

    def addresses(self, kernel: str) -> range:
        start, size, _, _, section = self.symbols[kernel]
        later = (other.address for other in self.symbols.values() if other.address > start)
        return range(start, start + size if size else min([*later, section.address + section.size]))

    def instructions(self, kernel: str, size: int) -> list[Instruction]:
        start = self.symbols[kernel].address
        listing = run(
            "llvm-objdump", "-dz", f"--start-address={start}", f"--stop-address={start + size}", self.path
        )
        return [
            Instruction(int(address, 16) - start, name, words, operands)
            for name, operands, address, words in INSTRUCTION.findall(listing)
        ]


def computed_target(code: list[Instruction]) -> int:
    """Runs the arithmetic after the s_getpc_b64 that starts `code`."""
    low, high = (f"s{number}" for number in re.findall(r"\d+", code[0].operands))
    registers = {low: code[1].offset, high: 0}
    carry = 0
    for instruction in code[1:]:
        name = instruction.name.replace("_co_ci", "c").replace("_co", "").replace("subb", "subc")
        if name in ("s_nop", "s_delay_alu", "s_wait_alu", "s_waitcnt_depctr", "s_sext_i32_i16"):
            continue
        if name in ("s_setpc_b64", "s_branch"):
            break
        destination, *sources = re.sub(r"lit\((.*?)\)", r"\1", instruction.operands).split(", ")
        values = [registers[source] if source[0] == "s" else int(source, 0) % 2**32 for source in sources]
        if name == "s_abs_i32":
            result = min(values[0], 2**32 - values[0])
        else:
            sign = {"s_add": 1, "s_sub": -1}[name[:5]]
            result = values[0] + sign * (values[1] + (carry if name[5] == "c" else 0))
        carry, registers[destination] = abs(result >> 32), result % 2**32
    return registers[high] << 32 | registers[low]


def check_self_contained(code: list[Instruction]) -> None:
    while code[-1].words in PADDING:
        code.pop()
    assert code[-1].name in ("s_endpgm", "s_branch", "s_setpc_b64"), "it runs off its end"
    starts = {instruction.offset for instruction in code}
    for index, instruction in enumerate(code):
        if instruction.name.startswith(("s_branch", "s_cbranch", "s_call")):
            words = (int(instruction.operands.split()[-1]) + 2**15) % 2**16 - 2**15
            assert instruction.offset + 4 + 4 * words in starts, f"{instruction} leaves"
        elif instruction.name == "s_getpc_b64":
            assert computed_target(code[index : index + 16]) in starts, f"{instruction} leaves"
        else:
            assert not re.match(r"\.long|s_rfe|s_subvector|.*pc_rel", instruction.name), instruction


def check_part(whole: CodeObject, path: Path) -> list[str]:
    """Returns the names of the kernels of a slice or a working set."""
    part = CodeObject(path)
    kernels = part.kernels()
    assert part.identity == whole.identity
    assert part.symbols.keys() == {kernel + suffix for kernel in kernels for suffix in ("", ".kd")}
    for name, symbol in part.symbols.items():
        assert symbol[1:4] == whole.symbols[name][1:4], name
    assert part.notes.count(".symbol:") == len(kernels)

    for kernel in kernels:
        assert part.descriptor(kernel) == whole.descriptor(kernel)
        assert part.metadata(kernel) == whole.metadata(kernel)
        addresses = whole.addresses(kernel)
        assert not part.relocations and not any(address in addresses for address in whole.relocations)
        code, original = (each.instructions(kernel, len(addresses)) for each in (part, whole))
        # A branch's operand shows as a label where there is one.
        assert [each[:3] for each in code] == [each[:3] for each in original], "the instructions differ"
        check_self_contained(code)
    return kernels


def check_slice(whole: CodeObject, path: Path) -> str:
    (kernel,) = check_part(whole, path)
    return kernel
