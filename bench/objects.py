"""Generates the code objects to measure, each when it is first needed."""

import json
import random
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

ARCH = "gfx90a"
HERE = Path(__file__).parent
OTHER_ARCHS = ["gfx940", "gfx941", "gfx942"]
LIBRARY_MODULES = 150


@dataclass(frozen=True)
class Shape:
    kernels: int
    code_bytes: int = 0  # of each kernel, beyond its few instructions
    arguments: int = 1
    name_length: int = 0


def like_a_vendor(kernels: int, bytes_each: int = 32_000) -> Shape:
    """Generated matrix products are long, take many arguments, and spell their tuning out in their names."""
    return Shape(kernels, code_bytes=bytes_each - 4_200, arguments=24, name_length=240)


SHAPES = {
    "4KB": Shape(1, code_bytes=1_200),
    "300KB": Shape(400),
    "1MB": like_a_vendor(33),
    "4MB": like_a_vendor(128),
    "10MB": like_a_vendor(312),
    "100MB": like_a_vendor(3_125),
    "10MB-sparse": like_a_vendor(39, bytes_each=256_000),
    "10MB-dense": like_a_vendor(1_250, bytes_each=8_000),
}


@dataclass(frozen=True)
class CodeObject:
    path: Path
    kernels: list[str]

    @property
    def kernel(self) -> str:
        return self.kernels[0]


def kernel_name(shape: Shape, index: int, module: int = 0) -> str:
    tuning = "MT128x64x16_" * shape.name_length
    return f"{tuning[: shape.name_length]}module{module:03}_{index}"


def kernel_text(name: str, shape: Shape, index: int, filler: Path) -> str:
    return f"""
.text
.globl {name}
.protected {name}
.p2align 8
.type {name},@function
{name}:
  s_endpgm
  .incbin "{filler}", {index * shape.code_bytes}, {shape.code_bytes}
.size {name}, . - {name}
.rodata
.p2align 6
.amdhsa_kernel {name}
  .amdhsa_user_sgpr_kernarg_segment_ptr 1
  .amdhsa_kernarg_size {8 * shape.arguments}
  .amdhsa_next_free_vgpr 4
  .amdhsa_next_free_sgpr 8
  .amdhsa_accum_offset 4
.end_amdhsa_kernel
"""


def kernel_metadata(name: str, shape: Shape) -> dict[str, object]:
    pointer = {".size": 8, ".value_kind": "global_buffer", ".address_space": "global"}
    return {
        ".name": name,
        ".symbol": f"{name}.kd",
        ".args": [{".name": f"argument{i}", ".offset": 8 * i, **pointer} for i in range(shape.arguments)],
        ".kernarg_segment_size": 8 * shape.arguments,
        ".kernarg_segment_align": 8,
        ".group_segment_fixed_size": 0,
        ".private_segment_fixed_size": 0,
        ".max_flat_workgroup_size": 256,
        ".wavefront_size": 64,
        ".sgpr_count": 8,
        ".vgpr_count": 4,
    }


def filler_bytes(size: int) -> bytes:
    """Blocks drawn from a small stock, which compress about as well as generated kernels do."""
    chance = random.Random(1)
    stock = [chance.randbytes(128) for _ in range(256)]
    return b"".join(chance.choices(stock, k=size // 128 + 1))


@dataclass(frozen=True)
class Objects:
    folder: Path
    clang: str
    bundler: str

    def get(self, name: str) -> CodeObject:
        """`name` is one of SHAPES, "compressed", "bundle" or "triton"."""
        path = self.folder / name
        if not is_fresh(path):
            self.folder.mkdir(exist_ok=True)
            unfinished = path.with_suffix(".part")
            if name == "triton":
                subprocess.run([sys.executable, HERE / "triton_object.py", ARCH, unfinished], check=True)
            elif name == "compressed":
                self.bundle({ARCH: self.get("4MB").path}, unfinished, "--compress")
            elif name == "bundle":
                entries = {arch: self.folder / f"4MB-{arch}" for arch in [*OTHER_ARCHS, ARCH]}
                for arch, entry in entries.items():
                    self.assemble(SHAPES["4MB"], entry, arch)
                self.bundle(entries, unfinished)
            else:
                self.assemble(SHAPES[name], unfinished)
            unfinished.rename(path)
        if name == "triton":
            return CodeObject(path, ["matmul"])
        shape = SHAPES["4MB" if name in ("compressed", "bundle") else name]
        return CodeObject(path, [kernel_name(shape, index) for index in range(shape.kernels)])

    def library(self) -> list[CodeObject]:
        """Copies of the 4 MB object, each with kernel names of its own."""
        model = self.get("4MB").path.read_bytes()
        modules = []
        for module in range(LIBRARY_MODULES):
            path = self.folder / f"module{module:03}"
            if not is_fresh(path) or path.stat().st_size != len(model):
                path.write_bytes(model.replace(b"module000", path.name.encode()))
            modules.append(CodeObject(path, [kernel_name(SHAPES["4MB"], 0, module)]))
        return modules

    def assemble(self, shape: Shape, output: Path, arch: str = ARCH) -> None:
        filler = self.folder / "filler"
        filler.write_bytes(filler_bytes(shape.kernels * shape.code_bytes))
        names = [kernel_name(shape, index) for index in range(shape.kernels)]
        note = {
            "amdhsa.version": [1, 1],
            "amdhsa.target": f"amdgcn-amd-amdhsa--{arch}",
            "amdhsa.kernels": [kernel_metadata(name, shape) for name in names],
        }
        text = "".join(kernel_text(name, shape, index, filler) for index, name in enumerate(names))
        text += f'.ascii "salt follows:...."\n.amdgpu_metadata\n{json.dumps(note)}\n.end_amdgpu_metadata\n'
        target = ["--target=amdgcn-amd-amdhsa", f"-mcpu={arch}", "-mcode-object-version=4"]
        command = [self.clang, *target, "-x", "assembler", "-", "-o", str(output)]
        subprocess.run(command, input=text, text=True, check=True)
        filler.unlink()

    def bundle(self, entries: dict[str, Path], output: Path, *options: str) -> None:
        targets = ["host-x86_64-unknown-linux-gnu", *(f"hipv4-amdgcn-amd-amdhsa--{arch}" for arch in entries)]
        files = ["--input=/dev/null", *(f"--input={elf}" for elf in entries.values()), f"--output={output}"]
        layout = ["--type=o", "--bundle-align=4096", f"--targets={','.join(targets)}"]
        subprocess.run([self.bundler, *layout, *options, *files], check=True)


def is_fresh(path: Path) -> bool:
    generators = (Path(__file__), HERE / "triton_object.py")
    return path.exists() and all(path.stat().st_mtime > each.stat().st_mtime for each in generators)
