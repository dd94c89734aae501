"""Reports and timelines of a program that has only compiled-in kernels."""

import os
import subprocess
import sys
from pathlib import Path

from .support import COMMAND, LAUNCHER, Case, execute, read_json

USED, UNUSED = (
    Path(os.environ["TEST_COMPILED_IN"], f"lib{build}.so") for build in ["compressed", "complete"]
)
# The eighth field of compiled_in/library.h's struct launches demo::fill<7>, from one of two fat binaries.
PROGRAM = f"""
from ctypes import *
hip, out = CDLL("libamdhip64.so", RTLD_GLOBAL), c_void_p()
assert hip.hipMalloc(byref(out), c_size_t(4)) == 0
used, unused = CDLL({str(USED)!r}), CDLL({str(UNUSED)!r})
launch = CFUNCTYPE(None, c_void_p, c_void_p)((c_void_p * 8).in_dll(used, "library")[7])
launch(out, None), launch(out, None)
assert hip.hipDeviceSynchronize() == 0
"""


def run(
    *flags: str, code: int = 0, program: str = PROGRAM, **variables: str
) -> subprocess.CompletedProcess[str]:
    command = [*LAUNCHER, sys.executable, "-c", program]
    return execute(COMMAND, "run", *flags, "--", *command, stdin="", code=code, **variables)


class CompiledIn(Case):
    def test_each_library_has_a_row(self) -> None:
        for defer, spared in [("on", 1), ("off", 0)]:
            run("--report=r.json", f"--defer={defer}")
            report = read_json("r.json")
            rows = {Path(row["path"]): row for row in report["libraries"]}
            self.assert_has(rows[USED], binaries=2, used_binaries=1, spared_binaries=spared)
            self.assert_has(rows[UNUSED], binaries=2, used_binaries=0, spared_binaries=2 * spared)
            self.assertGreater(min(rows[USED]["used_bytes"], rows[USED]["ns"]), 0)
            self.assertEqual(rows[UNUSED]["spared_bytes"], spared * rows[UNUSED]["bytes"])
            self.assertEqual(report["loads"], 0)

    def test_the_summary_and_the_timeline(self) -> None:
        summary = run("--trace=t.json").stderr
        self.assert_says(
            summary,
            "on 4 compiled-in binaries, 1 of them used",
            "saved    unpacking 3 compiled-in binaries",
            USED.name,
        )
        self.assertNotIn("real load", summary)
        self.assertIn("hipshim summary: python", summary)
        calls = [event for event in read_json("t.json")["traceEvents"] if event["ph"] == "X"]
        self.assertEqual([call["name"] for call in calls], ["deferred registration"] * 4 + ["first use"])
        self.assert_has(calls[-1]["args"], kernel="demo::fill<7>", caller=str(USED))

    def test_kernels_that_go_one_at_a_time_are_counted(self) -> None:
        run("--report=first.json", "--lazy=kernels")
        self.assert_has(read_json("first.json")["slices"], loads=1)
        self.assert_says(run("--lazy=kernels").stderr, " available: 1 loaded together in 1 working set")

    def test_libraries_that_hip_would_not_have_unpacked_are_no_saving(self) -> None:
        early = f"from ctypes import *; CDLL('libamdhip64.so', RTLD_GLOBAL); CDLL({str(UNUSED)!r})"
        for mode in "auto", "kernels":
            self.assert_says(
                run(f"--lazy={mode}", program=early).stderr, "saved    nothing", "0 of them used"
            )

    def test_a_report_opens_with_the_wrong_gpu_and_no_sticky_error_follows(self) -> None:
        again = (
            PROGRAM
            + "hip.hipLaunchKernel(c_void_p((c_void_p * 1).in_dll(used, 'library')[0]), *[1] * 4, 0, 0, 0, 0)"
        )
        machine = {"SIMGPU_TARGETS": "gfx1100", "HIPSHIM_BAD_LAUNCH": "error"}
        printed = run(code=0, program=again, **machine).stderr
        self.assertRegex(printed, r"summary: .*\n  problem  wrong-arch: \S+ has code for gfx")
        self.assertNotIn("sticky", printed)
        run("--report=r.json", code=-6, program=PROGRAM, SIMGPU_TARGETS="gfx1100")
        report = read_json("r.json")
        self.assertEqual(list(report)[2], "problems")
        self.assertEqual([problem["id"] for problem in report["problems"]], ["wrong-arch"])

    def test_a_crash_in_a_first_launch(self) -> None:
        summary = run(code=-11, LD_PRELOAD=os.environ["TEST_CRASHING_LOAD"]).stderr
        self.assertIn(f'killed by SIGSEGV while first using "demo::fill<7>" of {USED.name}', summary)
