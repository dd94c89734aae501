"""Runs the manual's examples as the pages have them, with stand-ins for the reader's own programs."""

from __future__ import annotations

import json
import os
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

from c_tests.command.support import ACTOR, COMMAND, KERNELS, LIBRARY, RUNTIME, Case, execute, read_json
from c_tests.manual.pages import ROOT, example, read

Result = subprocess.CompletedProcess[str]


def shell(script: str, **variables: str) -> Result:
    path = os.pathsep.join([os.getcwd(), str(COMMAND.parent), os.environ["PATH"]])
    return execute("bash", "-euo", "pipefail", "-c", script, stdin="", code=0, PATH=path, **variables)


def each_line(name: str) -> list[Result]:
    return [shell(line) for line in example(name).splitlines()]


class Examples(Case):
    def setUp(self) -> None:
        super().setUp()
        shutil.copytree(Path(__file__).with_name("stand_ins"), ".", dirs_exist_ok=True)
        Path("python").write_text(
            f'#!/bin/sh\nexec ${{TEST_LAUNCHER:+"$TEST_LAUNCHER"}} "{sys.executable}" -B "$@"\n'
        )
        Path("python").chmod(0o755)

    def assert_loads(self, summary: str, loads: int, real_loads: int) -> None:
        self.assertRegex(summary, rf"(?m)^ *loads +{loads}:.*\n *into HIP {real_loads} real")

    def test_your_own_program(self) -> None:
        Path("target/release").mkdir(parents=True)
        for built in COMMAND, LIBRARY:
            shutil.copy(built, "target/release")
        with_summary, silent = each_line("README.md#hipshim/2")
        self.assert_loads(with_summary.stderr, 2, 1)
        self.assertEqual((silent.stdout, silent.stderr), ("trained\n", ""))

    def test_the_stand_in_for_training_needs_the_shim(self) -> None:
        self.assert_says(shell("! python train.py").stderr, "the code was loaded twice")

    def test_run(self) -> None:
        plain, with_flags = each_line("docs/command.md#run")
        self.assert_loads(plain.stderr, 2, 1)
        self.assert_loads(with_flags.stderr, 4, 1)  # one was kept, and one was never needed
        self.assert_says(with_flags.stderr, "info[active]")

    def test_doctor(self) -> None:
        if RUNTIME == "gpu":
            self.skipTest("the page shows the simulated GPU")

        def anywhere(text: str) -> list[str]:
            return re.sub(r"/\S+|HIP \d+\.\d+|(?<=took ).*(?= of the free)", "...", text).splitlines()

        prompt, _, shown = example("docs/command.md#doctor").partition("\n")
        # doctor searches PYTHONPATH, and the checkout's build directory may hold a stub runtime.
        printed = anywhere(shell(prompt.removeprefix("$ "), PYTHONPATH="").stdout)
        other_runtime = re.compile(r" +\.\.\.")
        self.assertEqual([line for line in printed if not other_runtime.match(line)], anywhere(shown))

    def test_the_reports_of_a_job(self) -> None:
        _, merged = each_line("docs/command.md#report")
        ranks = [read_json(path)["processes"][0]["rank"] for path in sorted(Path().glob("job-*.json"))]
        self.assertEqual(ranks, list(range(8)))
        self.assert_loads(merged.stdout, 16, 8)

    def test_the_json_report(self) -> None:
        _, picked, summary = each_line("docs/reports.md#the-json-report")
        saved = (KERNELS / "a.hsaco").stat().st_size
        self.assertEqual(json.loads(picked.stdout), {"loads": 4, "real_loads": 3, "bytes_saved": saved})
        self.assert_loads(summary.stdout, 4, 3)

    def test_the_python_package(self) -> None:
        Path("job.py").write_text("import train\n" + example("docs/install.md#python"))
        printed = shell("hipshim run -- python job.py", PYTHONPATH=f"{ROOT}:{ROOT}/python").stdout
        self.assertRegex(printed, "^trained\n1 \nhipshim summary")
        self.assert_loads(printed, 2, 1)

    def test_a_misspelt_setting(self) -> None:
        result = shell("hipshim run --quiet -- ./solver", HIPSHIM_LAZZY="on")
        self.assertEqual(result.stderr, example("docs/settings.md#values"))

    def test_a_message(self) -> None:
        shutil.copy(ACTOR, "train")
        shutil.copy(KERNELS / "gemm.hsaco", ".")
        result = execute("./train", stdin="path gemm.hsaco\ndevice 1\nlookup gemm", LD_PRELOAD=str(LIBRARY))
        self.assertEqual(result.stderr, example("docs/messages.md#messages"))

    def test_the_c_example(self) -> None:
        counts, explanation = execute(os.environ["TEST_SHARE"], KERNELS / "a.hsaco").stdout.splitlines()
        self.assertEqual(counts, "2 holders, 1 real load")
        self.assert_says(read(ROOT / "docs/c-api.md").prose, f"`{counts}`")
        self.assertRegex(explanation, r'^kernel-not-found: .*"anser".*"answer"')
        self.assert_says(execute(os.environ["TEST_SHARE"], "absent", code=1).stderr, "usage", "absent")


class Container(Case):
    """Apart, since another user can run only the runtime that is installed on the system."""

    def test_a_cache_that_root_has_warmed_is_read_by_another_user(self) -> None:
        if os.geteuid() != 0:
            self.skipTest("it needs root")
        Path().chmod(0o755)
        stand_in, plugin = (
            Path(__file__).with_name("stand_ins") / "serve",
            ACTOR.with_name("libactor_plugin.so"),
        )
        simulator = Path(os.environ["LD_LIBRARY_PATH"], "libhsa-runtime64.so.1")
        for file in COMMAND, LIBRARY, KERNELS / "cached.hsaco", stand_in, plugin, simulator:
            shutil.copy(file, ".")
        shutil.copy(ACTOR, "actor")

        def follow(name: str, *become: str) -> str:
            script = "umask 077\n" + example(name).replace("/opt", os.getcwd())
            variables = {
                "PATH": f"{os.getcwd()}:/usr/bin:/bin",
                "LD_LIBRARY_PATH": os.getcwd(),
                "HOME": "/nonexistent",
            }
            return execute(*become, "bash", "-euc", script, stdin="", code=0, **variables).stderr

        def state() -> dict[Path, int]:
            return {path: path.stat().st_mtime_ns for path in Path("kernel-cache").rglob("*")}

        self.assert_says(follow("docs/recipes.md#containers"), "1 loaded singly")
        warmed = state()
        later = follow(
            "docs/recipes.md#containers/2", "setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"
        )
        self.assert_says(later, "1 loaded together in 1 working set", "1 hit, 0 misses")
        self.assertNotIn("warn", later)
        self.assertEqual(state(), warmed)


class WrongGpu(Case):
    """Apart, since only ROCm 7 crashes on it."""

    def test_the_readmes_message(self) -> None:
        program = os.environ["TEST_WRONG_GPU"]
        execute(program, code=-signal.SIGSEGV)
        printed = execute(program, code=-signal.SIGABRT, LD_PRELOAD=str(LIBRARY)).stderr
        self.assertEqual(printed.replace(program, "/opt/app/solver"), example("README.md#hipshim/3"))
        execute(program, code=98, LD_PRELOAD=str(LIBRARY), HIPSHIM_BAD_LAUNCH="error")


class OtherSeeds(Case):
    """Apart, since the page names one runtime."""

    def test_the_differential_test(self) -> None:
        Path("build").mkdir()
        Path("build/sim").symlink_to(COMMAND.parents[1])
        Path("c_tests").symlink_to(ROOT / "c_tests")
        output = shell(example("docs/testing.md#the-differential-test")).stdout
        self.assertEqual(re.findall(r"seed (\d+): \d+ steps match", output), ["7", "8"])
