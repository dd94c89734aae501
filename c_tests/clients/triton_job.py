"""Autotunes a Triton kernel, and runs it under every configuration."""

import gc
from collections.abc import Callable

import triton
import triton.language as tl
from device import Integers, ok
from figures import counters, write_figures
from hip import hip
from triton.backends.amd.driver import HIPDriver, HIPLauncher, HIPUtils

SIZE, OFFSET = 256, 7
CONFIGS = [
    triton.Config({"BLOCK": block}, num_warps=1, num_stages=stages)
    for block in (64, 128)
    for stages in (1, 2, 3)  # a kernel with no loop has nothing to pipeline
]


class DriverWithoutTorch(HIPDriver):  # type: ignore[misc]
    def __init__(self) -> None:
        self.utils = HIPUtils()
        self.launcher_cls = HIPLauncher

    def get_current_device(self) -> int:
        return int(ok(hip.hipGetDevice()))

    def get_current_stream(self, device: int) -> int:
        return 0


@triton.jit  # type: ignore[misc]
def scale(values: tl.tensor, out: tl.tensor, offset: tl.tensor, BLOCK: tl.constexpr) -> None:
    index = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out + index, tl.load(values + index) * 4 + offset)


triton.runtime.driver.set_active(DriverWithoutTorch())
inputs = [index * index - 1000 for index in range(SIZE)]
values, out = Integers(inputs), Integers([0] * SIZE)
out.take()  # makes HIP load its own code


def check_result() -> None:
    result = out.take()
    assert result == [4 * value + OFFSET for value in inputs], result
    print(result[:4], sum(result))


def check_in_place_of_timing(launch: Callable[[], None], quantiles: list[float]) -> list[float]:
    launch()
    check_result()
    return [1.0 for _ in quantiles]


def tune() -> int:
    """Says how many different code objects the configurations compiled to."""
    tuner = triton.autotune(CONFIGS, key=[], do_bench=check_in_place_of_timing)(scale)
    tuner[lambda config: (SIZE // config["BLOCK"],)](values, out, OFFSET)
    check_result()
    kernels = scale.device_caches[0][0].values()
    assert len(kernels) == len(CONFIGS)
    return len({kernel.asm["hsaco"] for kernel in kernels})


before = counters()
distinct = tune()
assert 1 < distinct < len(CONFIGS), distinct
tuned = counters()
assert tuned.kernels_run - before.kernels_run == len(CONFIGS) + 1
print(f"{len(CONFIGS)} configurations, {distinct} different code objects")

# Triton unloads from its finalizers.
scale.device_caches.clear()
gc.collect()
write_figures(
    configurations=len(CONFIGS),
    distinct=distinct,
    tuning_loads=tuned.code_loads - before.code_loads,
)
