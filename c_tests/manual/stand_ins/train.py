"""Loads one code object twice and runs it. It fails unless the two loads are shared."""

import os
import runpy
import sys

sys.argv[1:] = ["libamdhip64.so", f"{os.environ['TEST_KERNELS']}/many.hsaco"]
runpy.run_module("c_tests.reach.ctypes_client")
print("trained")
