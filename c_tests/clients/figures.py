"""The simulated GPU's counters, and the file that a job leaves its measurements in."""

import ctypes
import json
import os
import resource
from pathlib import Path


class Counters(ctypes.Structure):
    """simgpu.h has the meanings."""

    _fields_ = [
        (name, ctypes.c_uint64)
        for name in """code_loads code_live code_live_bytes device_allocs device_live_bytes
                       kernels_run kernels_skipped faults last_kernel""".split()
    ]


def counters() -> Counters:
    now = Counters()
    ctypes.CDLL("libhsa-runtime64.so.1").simgpu_read_counters(ctypes.byref(now))
    return now


def write_figures(**figures: float) -> None:
    """These may differ with the shim, so they go to the file that CLIENT_FIGURES names and not to the output.
    The memory map goes beside it, to show which runtime the job had."""
    if path := os.environ.get("CLIENT_FIGURES"):
        device = counters()
        peak_mb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10
        common = {"loads": device.code_loads, "code_bytes": device.code_live_bytes, "faults": device.faults}
        Path(path).write_text(json.dumps({"peak_mb": peak_mb, **common, **figures}))
        Path(f"{path}.maps").write_text(Path("/proc/self/maps").read_text())
