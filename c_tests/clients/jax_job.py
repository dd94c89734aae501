"""A matrix product, one program compiled ten times, and programs that differ only in a constant."""

import time
from collections.abc import Callable
from typing import Any

import jax
import jax_plugins.xla_rocm7 as plugin
import numpy as np
from figures import counters, write_figures

plugin.count_amd_gpus = lambda stop_at=None: 1  # it looks for the kernel driver, which the simulator lacks
matrix = jax.device_put(np.ones((64, 64), np.float32))
start = time.process_time()
product = jax.jit(lambda x: jax.nn.relu(x @ x))(matrix).block_until_ready()
ms = (time.process_time() - start) * 1e3
print(product.shape, product.dtype)

inputs = np.arange(64, dtype=np.int32)
values = jax.device_put(inputs)
programs = []  # JAX unloads a program's code along with it


def loads_for(constants: list[Any]) -> int:
    def adding(constant: Any) -> Callable[[Any], Any]:
        return lambda x: x + constant

    before = counters().code_loads
    for constant in constants:
        programs.append(jax.jit(adding(constant)))
        result = np.asarray(programs[-1](values))
        assert (result == inputs + constant).all(), result
        print(result[:4], result.sum())
    return int(counters().code_loads - before)


write_figures(
    ms=ms,
    loads_of_ten_equal=loads_for([1000] * 10),
    loads_of_three_scalars=loads_for([2000, 3000, 4000]),
    loads_of_three_arrays=loads_for([inputs**2 * factor for factor in (100, 200, 300)]),
)
