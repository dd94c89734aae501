"""hipshim doctor, on good machines and bad."""

import json
import os
from pathlib import Path
from typing import Any

from .support import COMMAND, LIBRARY, RUNTIME, Case, execute, install

BROKEN = os.environ["TEST_BROKEN_RUNTIME"]


def checkup(code: int, command: Path = COMMAND, **variables: str) -> Any:
    return json.loads(execute(command, "doctor", "--json", stdin="", code=code, **variables).stdout)


class Doctor(Case):
    def assert_problem(self, found: Any, problem_id: str, *fragments: str) -> None:
        self.assertFalse(found["active"])
        self.assertEqual([problem["id"] for problem in found["problems"]], [problem_id])
        self.assert_says(found["problems"][0]["text"], *fragments)

    def test_a_healthy_machine(self) -> None:
        found = checkup(0)
        self.assert_has(found, active=True, problems=[], library=str(LIBRARY))
        self.assert_has(found["trial"], loads=2, real_loads=1, through_dlsym=True)
        expected = str(Path(os.environ["LD_LIBRARY_PATH"], "libamdhip64.so").resolve())
        self.assertEqual([found["runtime"]["path"], found["installed_runtimes"][0]], [expected, expected])
        self.assertIn(RUNTIME, [found["runtime"]["version"], "gpu"])
        self.assertEqual(found["devices"][0]["target"].split(":")[0], os.environ["TEST_ARCH"])

        result = execute(COMMAND, "doctor")
        self.assert_says(result.stdout, expected, found["devices"][-1]["target"], "The shim is active")
        self.assertNotIn("\x1b", result.stdout)
        self.assertEqual(result.stderr, "")

    def test_settings_are_shown_and_no_file_is_touched(self) -> None:
        settings = {"HIPSHIM_LAZY": "on", "HIPSHIM_REPORT": "r", "HIPSHIM_DUMP": "d", "HIPSHIM_KEPE": "1M"}
        result = execute(COMMAND, "doctor", stdin="", code=0, **settings)
        self.assert_says(result.stdout, "HIPSHIM_LAZY=on", "HIPSHIM_REPORT=r", "did you mean HIPSHIM_KEEP")
        self.assertEqual((result.stderr, os.listdir()), ("", []))

    def test_the_ways_out_show_in_the_trial(self) -> None:
        self.assert_has(checkup(0, HIPSHIM_SHARE="off")["trial"], loads=2, real_loads=2)
        self.assert_has(checkup(0, HIPSHIM_DLSYM="off")["trial"], real_loads=1, through_dlsym=False)
        self.assert_problem(checkup(1, HIPSHIM_DISABLE="on"), "not-active", "HIPSHIM_DISABLE")

    def test_no_gpu(self) -> None:
        found = checkup(1, HIP_VISIBLE_DEVICES="-1")
        self.assert_problem(found, "no-gpu", "HIP finds no GPU")
        self.assertEqual(found["devices"], [])

    def test_no_runtime(self) -> None:
        self.assert_problem(
            checkup(1, HIPSHIM_RUNTIME="./absent.so"), "no-runtime", "absent.so", "No such file"
        )
        self.assert_problem(checkup(1, HIPSHIM_RUNTIME="libm.so.6"), "no-runtime", "has no hipGetDeviceCount")

    def test_no_library_still_shows_the_devices(self) -> None:
        found = checkup(1, install("alone", None))
        self.assert_problem(found, "no-library", "libhipshim.so")
        self.assertTrue(found["devices"])

    def test_a_library_that_does_not_load(self) -> None:
        command = install("prefix", "lib")
        Path("prefix/lib/libhipshim.so").write_text("not a library")
        self.assert_problem(checkup(1, command), "not-active", "did not preload")

    def test_a_runtime_that_fails_crashes_or_hangs(self) -> None:
        found = checkup(1, HIPSHIM_RUNTIME=BROKEN, BROKEN_BY="error")
        self.assert_problem(found, "runtime-failed", "hipErrorNotInitialized")
        found = checkup(1, HIPSHIM_RUNTIME=BROKEN, BROKEN_BY="crash")
        self.assert_problem(found, "runtime-crashed", "Aborted", "looking for devices")
        self.assertEqual(found["runtime"]["path"], os.path.realpath(BROKEN))
        result = execute(COMMAND, "doctor", "--timeout=2", code=1, HIPSHIM_RUNTIME=BROKEN, BROKEN_BY="hang")
        self.assertIn("no answer for 2 s", result.stdout)
