"""One call of CuPy into each library that has compiled-in kernels. The simulated GPU skips them, so only shapes are read."""

import time

import cupy
import numpy as np
from cupyx.scipy.sparse import csr_matrix
from figures import write_figures

SIZE = 4096
square = cupy.asarray(np.eye(256, dtype=np.float32))
line = cupy.asarray(np.arange(SIZE, dtype=np.float32))
offsets = cupy.asarray(np.arange(SIZE + 1, dtype=np.int32))

start = time.process_time()
results = [
    cupy.tanh(line) * 2 + 1,
    line.sum(),
    line.argmin(),
    square.max(axis=0),
    cupy.sort(line),
    cupy.argsort(line),
    cupy.random.RandomState(1).standard_normal(SIZE, dtype=cupy.float32),
    cupy.fft.fft(line),
    square @ square,
    cupy.linalg.solve(square, square),
    csr_matrix((line, offsets[:-1], offsets), shape=(SIZE, SIZE)) @ line,
]
cupy.cuda.Device().synchronize()
write_figures(ms=(time.process_time() - start) * 1e3)
print([result.shape for result in results])
