"""A first matrix product, which opens the BLAS libraries after HIP has started, and a kernel of CuPy's own."""

import time

import cupy
import numpy as np
from figures import write_figures

matrix = cupy.asarray(np.ones((64, 64), np.float32))
start = time.process_time()
product = matrix @ matrix
cupy.cuda.Device().synchronize()
ms = (time.process_time() - start) * 1e3
print(product.shape, product.dtype)

SOURCE = (
    'extern "C" __global__ void scale(int *values) { values[threadIdx.x] = values[threadIdx.x] * 4 + 7; }'
)
values = cupy.asarray(np.arange(8, dtype=np.int32))
cupy.RawKernel(SOURCE, "scale")((1,), (8,), (values,))
result = values.get().tolist()
assert result == [4 * value + 7 for value in range(8)], result
print(result)
write_figures(ms=ms)
