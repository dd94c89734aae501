"""hipshim run on a process that has HIP and dies before its first load."""

import os
import sys
from pathlib import Path

from .support import ACTOR, COMMAND, LAUNCHER, Case, execute, read_json


def run(steps: str, code: int, *flags: str, **variables: str) -> str:
    return execute(COMMAND, "run", *flags, "--", ACTOR, stdin=steps, code=code, **variables).stderr


class EarlyDeath(Case):
    def test_there_is_a_summary_with_the_doctors_finding(self) -> None:
        Path("lib").mkdir()
        Path("lib/librocblas.so.5").write_text("")
        search_path = f"{os.getcwd()}/lib:{os.environ['LD_LIBRARY_PATH']}"
        finding = "problem  no-blas-files: hipshim doctor found"
        # A launcher may be what sets the search path.
        launched: list[str | Path] = [COMMAND, "run", "--", "env", f"LD_LIBRARY_PATH={search_path}", ACTOR]
        self.assert_says(
            execute(*launched, stdin="abort", code=-6).stderr, f"summary: {ACTOR.name}", finding, "SIGABRT"
        )
        for step, code in ("_exit 3", 3), ("exit 1", 1):
            summary = run(step, code, LD_LIBRARY_PATH=search_path, HIP_VISIBLE_DEVICES="-1")
            self.assert_says(summary, "problem  no-gpu: hipshim doctor found", f"exited with {code}")
        self.assertNotIn(
            "problem", run("exit 1", 1, LD_LIBRARY_PATH=search_path), "a warning is no cause of that"
        )
        run("abort", -6, "--report=r.json", LD_LIBRARY_PATH=search_path)
        self.assertIn("no-blas-files", [problem["id"] for problem in read_json("r.json")["problems"]])

    def test_a_program_that_opens_hip_itself(self) -> None:
        script = "import ctypes, os; ctypes.CDLL('libamdhip64.so').hipInit(0); os.abort()"
        summary = execute(COMMAND, "run", "--", *LAUNCHER, sys.executable, "-c", script, code=-6).stderr
        self.assert_says(summary, "hipshim summary: python", "killed by SIGABRT")

    def test_one_that_ends_well_or_is_stopped_has_none(self) -> None:
        self.assertEqual([run("exit 0", 0), run("raise 15", -15)], ["", ""])

    def test_one_that_goes_on_to_load_counts_once(self) -> None:
        run("load a.hsaco\nexit 1", 1, "--report=r.json")
        report = read_json("r.json")
        self.assertEqual((len(report["processes"]), report["problems"]), (1, []))
