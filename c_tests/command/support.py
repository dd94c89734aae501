"""What the tests of the command share. cmake/Tests.cmake sets the TEST_* variables."""

from __future__ import annotations

import json
import os
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path
from typing import Any

COMMAND = Path(os.environ["TEST_COMMAND"])
LIBRARY = Path(os.environ["TEST_LIBRARY"])
ACTOR = Path(os.environ["TEST_ACTOR"])
KERNELS = Path(os.environ["TEST_KERNELS"])
RUNTIME = os.environ["TEST_RUNTIME"]
LAUNCHER = [launcher] if (launcher := os.environ.get("TEST_LAUNCHER")) else []
SKIPPED = 77


def size_of(kernel: str) -> int:
    return (KERNELS / kernel).stat().st_size


def execute(
    *command: str | Path, stdin: str = "", code: int = 0, **variables: str
) -> subprocess.CompletedProcess[str]:
    """Runs a command with more variables in its environment, and insists on its exit code."""
    result = subprocess.run(
        command,
        input=stdin,
        env=os.environ | variables,
        capture_output=True,
        encoding="utf-8",
        errors="surrogateescape",
        check=False,
    )
    if result.returncode == SKIPPED:  # on real hardware, for want of counters or a second GPU
        raise unittest.SkipTest(result.stdout + result.stderr)
    if result.returncode != code:
        raise AssertionError(
            f"{command} gave {result.returncode}, not {code}:\n{result.stdout}{result.stderr}"
        )
    return result


def act(steps: list[str], code: int = 0, **variables: str) -> subprocess.CompletedProcess[str]:
    """Runs actor.c with the shim preloaded."""
    return execute(ACTOR, stdin="\n".join(steps), code=code, LD_PRELOAD=str(LIBRARY), **variables)


def read_json(path: str | Path) -> Any:
    return json.loads(Path(path).read_text(encoding="utf-8"))


def report_of(steps: list[str], **variables: str) -> Any:
    act(steps, 0, HIPSHIM_REPORT="report.json", **variables)
    return read_json("report.json")


def summary_of(steps: list[str], **variables: str) -> str:
    return act(steps, 0, HIPSHIM_REPORT="stderr", **variables).stderr


def install(prefix: str, library_directory: str | None) -> Path:
    """Copies the command and the library into a prefix, and returns the command."""
    Path(prefix, "bin").mkdir(parents=True)
    if library_directory:
        Path(prefix, library_directory).mkdir(parents=True, exist_ok=True)
        shutil.copy(LIBRARY, Path(prefix, library_directory))
    return Path(shutil.copy(COMMAND, Path(prefix, "bin"))).absolute()


class Case(unittest.TestCase):
    """Each test has an empty working directory."""

    def setUp(self) -> None:
        directory = tempfile.TemporaryDirectory(prefix="hipshim-test-")
        self.addCleanup(directory.cleanup)
        os.chdir(directory.name)

    def assert_has(self, record: Any, **expected: object) -> None:
        self.assertEqual({name: record[name] for name in expected}, expected)

    def assert_says(self, text: str, *fragments: str) -> None:
        for fragment in fragments:
            self.assertIn(fragment, text)
