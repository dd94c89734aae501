"""Usage: pool.py CODE_OBJECT. Three workers load it twice, and are then terminated in the middle of a task."""

import ctypes
import multiprocessing
import sys
import time

forking = multiprocessing.get_context("fork")
loaded = forking.Barrier(4)


def work(path: bytes) -> None:
    hip = ctypes.CDLL("libamdhip64.so")
    for _ in range(2):
        assert hip.hipModuleLoad(ctypes.byref(ctypes.c_void_p()), path) == 0
    loaded.wait()
    time.sleep(100)


with forking.Pool(3) as pool:
    pool.map_async(work, [sys.argv[1].encode()] * 3, chunksize=1)
    loaded.wait(timeout=100)
