"""Usage: ctypes_client.py LIBAMDHIP64 MANY_KERNELS. Reaches HIP as tinygrad and hip-python do."""

import ctypes
import sys
from ctypes import byref, c_int, c_size_t, c_void_p
from pathlib import Path

hip = ctypes.CDLL(sys.argv[1])
code = Path(sys.argv[2]).read_bytes()

modules = [c_void_p(), c_void_p()]
functions = [c_void_p(), c_void_p()]
for module, function in zip(modules, functions):
    assert hip.hipModuleLoadData(byref(module), code) == 0
    assert hip.hipModuleGetFunction(byref(function), module, b"kernel_42") == 0
assert modules[0].value != modules[1].value
assert functions[0].value == functions[1].value, "the code was loaded twice"
assert hip.hipModuleUnload(modules[0]) == 0

out = c_void_p()
assert hip.hipHostMalloc(byref(out), c_size_t(4), 0) == 0
arguments = (c_void_p * 1)(ctypes.addressof(out))
assert hip.hipModuleLaunchKernel(functions[1], 1, 1, 1, 1, 1, 1, 0, None, arguments, None) == 0
assert hip.hipDeviceSynchronize() == 0
assert ctypes.cast(out, ctypes.POINTER(c_int))[0] == 42
assert hip.hipModuleUnload(modules[1]) == 0
