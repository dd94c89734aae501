"""Usage: triton_object.py ARCH OUTPUT. Writes the code object that Triton makes of a matrix product."""

import os
import sys
import tempfile
from pathlib import Path

import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource


@triton.jit  # type: ignore[misc]
def matmul(a: tl.tensor, b: tl.tensor, c: tl.tensor, size: tl.tensor, TILE: tl.constexpr) -> None:
    inner = tl.arange(0, TILE)
    rows = (tl.program_id(0) * TILE + inner)[:, None] * size
    columns = (tl.program_id(1) * TILE + inner)[None, :]
    total = tl.zeros((TILE, TILE), tl.float32)
    for k in range(0, size, TILE):
        left = tl.load(a + rows + (k + inner)[None, :])
        right = tl.load(b + (k + inner)[:, None] * size + columns)
        total = tl.dot(left, right, total)
    tl.store(c + rows + columns, total)


def main() -> None:
    arch, output = sys.argv[1:]
    signature = {"a": "*fp16", "b": "*fp16", "c": "*fp32", "size": "i32", "TILE": "constexpr"}
    with tempfile.TemporaryDirectory() as cache:
        os.environ.update(TRITON_CACHE_DIR=cache, TRITON_DEFAULT_FP_FUSION="1")
        kernel = triton.compile(ASTSource(matmul, signature, {"TILE": 32}), target=GPUTarget("hip", arch, 64))
        Path(output).write_bytes(kernel.asm["hsaco"])


if __name__ == "__main__":
    main()
