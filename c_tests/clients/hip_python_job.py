"""Loads, runs and unloads modules through hip-python."""

import os
import re
from pathlib import Path
from typing import Any

from device import Integers, ok
from figures import counters, write_figures
from hip import hip

KERNELS = Path(os.environ["TEST_KERNELS"])
ANSWERS = (Path(__file__).parents[1] / "kernels/answers.h").read_text()
LOADS = 6
out = Integers([0])


def constant(name: str) -> int:
    return int(re.findall(rf"{name} (\w+)", ANSWERS)[0], 0)


def load_many(name: str) -> tuple[list[Any], int]:
    """Loads one file from memory and by path in turn. Also says how many copies the device got."""
    path, before = KERNELS / name, counters().code_loads
    modules = [
        ok(hip.hipModuleLoad(bytes(path)) if turn % 2 else hip.hipModuleLoadData(path.read_bytes()))
        for turn in range(LOADS)
    ]
    for module in modules:
        ok(hip.hipModuleGetFunction(module, b"answer"))
    return modules, counters().code_loads - before


def run(module: Any, kernel: bytes) -> int:
    function = ok(hip.hipModuleGetFunction(module, kernel))
    ok(hip.hipModuleLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, None, None, (out.memory,)))
    return int(out.take()[0])


def run_equal_code(name: str, answer: int) -> int:
    modules, copies = load_many(name)
    for module in modules:  # each still works when those before it are gone
        result = run(module, b"answer")
        assert result == answer, result
        print(
            name, result, hip.hipModuleGetFunction(module, b"absent")[0].name, hip.hipGetLastError()[0].name
        )
        ok(hip.hipModuleUnload(module))
    return copies


def run_code_with_variables() -> int:
    modules, copies = load_many("variable.hsaco")
    results = [run(module, b"next") for module in modules * 2]
    start = constant("COUNTER_START")
    assert results == [start] * LOADS + [start + 1] * LOADS, results
    print("variable.hsaco", results)
    return copies


out.take()  # makes HIP load its own code
write_figures(
    loads_of_six_elf=run_equal_code("a.hsaco", constant("ANSWER_A")),
    loads_of_six_compressed=run_equal_code("b.v2.zstd", constant("ANSWER_B")),
    loads_of_six_with_variables=run_code_with_variables(),
)
