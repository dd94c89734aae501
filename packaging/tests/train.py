"""job.c in Python. scripts/test-install puts a.hsaco and answers.h in its working directory."""

import re
import sys
from ctypes import CDLL, byref, c_int, c_size_t, c_uint64, c_void_p, pointer
from pathlib import Path

ANSWER = int(re.findall(r"ANSWER_A (\w+)", Path("answers.h").read_text())[0], 16)
DEVICE_TO_HOST = 2
hip, simgpu = CDLL("libamdhip64.so"), CDLL("libhsa-runtime64.so.1")


def check(error: int) -> None:
    if error:
        sys.exit(f"train.py: HIP error {error}")


def code_loads() -> int:
    counters = (c_uint64 * 64)()
    simgpu.simgpu_read_counters(counters)
    return int(counters[0])


out, result, size, right = c_void_p(), c_int(), c_size_t(4), 0
check(hip.hipMalloc(byref(out), size))
check(hip.hipMemset(out, 0, size))  # makes HIP load its own code
loads_before = code_loads()

for _ in range(10):
    module, answer = c_void_p(), c_void_p()
    check(hip.hipModuleLoad(byref(module), b"a.hsaco"))
    check(hip.hipModuleGetFunction(byref(answer), module, b"answer"))
    check(hip.hipMemset(out, 0, size))
    check(hip.hipModuleLaunchKernel(answer, 1, 1, 1, 1, 1, 1, 0, None, byref(pointer(out)), None))
    check(hip.hipMemcpy(byref(result), out, size, DEVICE_TO_HOST))
    right += result.value == ANSWER
print(f"right: {right}, copies: {code_loads() - loads_before}")
