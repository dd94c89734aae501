"""Each client runs bare and under the shim's settings. Its output, its stderr and its launches must not change."""

import json
import os
import re
import subprocess
import tempfile
import unittest
from dataclasses import dataclass
from pathlib import Path
from typing import Any

HIP = Path(os.environ["TEST_HIP"]).resolve()
PRELOAD = {"LD_PRELOAD": os.environ["TEST_LIBRARY"]}
SLICES = PRELOAD | {"HIPSHIM_LAZY": "kernels", "HIPSHIM_CACHE": "kernels"}
MODES = {
    "cold cache": PRELOAD,
    "warm cache": PRELOAD,
    "lazy": PRELOAD | {"HIPSHIM_LAZY": "on"},
    "kernels, cold cache": SLICES,
    "kernels, warm cache": SLICES,
    "keep": PRELOAD | {"HIPSHIM_KEEP": "256M"},
}
WITHOUT_DLSYM_HOOK = {"dlsym off": PRELOAD | {"HIPSHIM_DLSYM": "off"}}


@dataclass
class Run:
    stdout: str
    stderr: str
    launches: list[str]
    figures: dict[str, Any]


def program(name: str, *arguments: str) -> list[str]:
    return [
        os.environ["TEST_LAUNCHER"],
        f"{os.environ['TEST_PROGRAMS']}/{name}-{os.environ['TEST_RUNTIME']}",
        *arguments,
    ]


def python_job(name: str) -> list[str]:
    return [os.environ["TEST_PYTHON"], str(Path(__file__).with_name(f"{name}_job.py"))]


class Clients(unittest.TestCase):
    maxDiff = 4000

    def setUp(self) -> None:
        directory = tempfile.TemporaryDirectory(prefix="hipshim-test-")
        self.addCleanup(directory.cleanup)
        self.work = Path(directory.name)

    def run_once(self, mode: str, command: list[str], variables: dict[str, str]) -> Run:
        launches, figures = self.work / f"{mode}.launches", self.work / f"{mode}.json"
        files = {"SIMGPU_LAUNCH_LOG": launches, "CLIENT_FIGURES": figures, "XDG_CACHE_HOME": self.work}
        environment = os.environ | {name: str(path) for name, path in files.items()} | variables
        result = subprocess.run(
            command, env=environment, cwd=self.work, capture_output=True, text=True, check=False
        )
        self.assertEqual(result.returncode, 0, f"{mode}:\n{result.stdout}{result.stderr}")
        run = Run(
            result.stdout, result.stderr, launches.read_text().splitlines(), json.loads(figures.read_text())
        )
        print(f"{mode}: {len(run.launches)} launches, {run.figures}", flush=True)
        self.assertEqual(run.figures["faults"], 0, mode)
        self.assert_has_one_runtime(Path(f"{figures}.maps").read_text())
        return run

    def assert_has_one_runtime(self, maps: str) -> None:
        """The clients were built for 7.2, and a search path that led them to it would go unnoticed otherwise."""
        # JAX also links libhiprtc-builtins, which holds only header text, and which the copy of 7.14 lacks.
        files = {Path(file) for file in re.findall(r"/\S*/lib(?:amdhip64|hiprtc|amd_comgr)\.so\S*", maps)}
        self.assertIn(HIP, files)
        self.assertEqual({file.parent for file in files}, {HIP.parent}, files)

    def compare(
        self, command: list[str], more_modes: dict[str, dict[str, str]] | None = None
    ) -> dict[str, Run]:
        runs = {"bare": self.run_once("bare", command, {})}
        for mode, variables in (MODES | (more_modes or {})).items():
            runs[mode] = self.run_once(mode, command, variables)
        reporting = [
            os.environ["TEST_COMMAND"],
            "run",
            "--quiet",
            "--report",
            "reported.json",
            "--",
            *command,
        ]
        runs["report"] = self.run_once("report", reporting, {})

        for mode, run in runs.items():
            with self.subTest(mode):
                self.assertEqual(run.stdout, runs["bare"].stdout)
                self.assertEqual(run.stderr, runs["bare"].stderr)
                self.assertEqual(run.launches, runs["bare"].launches)
        self.assertEqual(runs["report"].figures["loads"], runs["warm cache"].figures["loads"])
        self.assertGreater(self.report()["loads"], 0)
        return runs

    def report(self) -> Any:
        return json.loads((self.work / "reported.json").read_text())

    def assert_shares(self, runs: dict[str, Run], figure: str, bare: int, shared: int) -> None:
        expected = {mode: bare if mode in ("bare", "dlsym off") else shared for mode in runs}
        self.assertEqual({mode: run.figures[figure] for mode, run in runs.items()}, expected, figure)

    def assert_slices(self, runs: dict[str, Run]) -> None:
        for mode in "cold cache", "kernels, cold cache":
            self.assertLess(runs[mode].figures["code_bytes"], runs["bare"].figures["code_bytes"] / 4, mode)
        self.assert_working_sets(runs)

    def assert_working_sets(self, runs: dict[str, Run]) -> None:
        bare, report = runs["bare"].figures, self.report()
        for mode, reserves in ("warm cache", 1), ("kernels, warm cache", 0):
            self.assertLess(runs[mode].figures["code_bytes"], bare["code_bytes"] / 4, mode)
            self.assertLessEqual(runs[mode].figures["loads"], bare["loads"] + reserves, mode)
        self.assertEqual((report["slices"]["loads"], report["cache_misses"], report["advice"]), (0, 0, []))

    def test_rocblas(self) -> None:
        runs = self.compare(program("first_products", "rocblas"))
        self.assertEqual(runs["bare"].stdout.partition(",")[0], "27 products")
        self.assertGreaterEqual(len(runs["bare"].launches), 27)
        self.assert_slices(runs)

    def test_rocblas_initialize(self) -> None:
        runs = self.compare(program("first_products", "rocblas-eager"))
        self.assertGreater(runs["bare"].figures["loads"], 50)
        self.assertLessEqual(runs["lazy"].figures["loads"], 20)

    def test_hipblaslt(self) -> None:
        runs = self.compare(program("first_products", "hipblaslt"))
        self.assertGreaterEqual(len(runs["bare"].launches), 18)
        self.assert_slices(runs)

    def test_many_shapes(self) -> None:
        runs = self.compare(program("many_shapes"))
        bare = runs["bare"].figures
        # A slice for each 2 MiB of a file, and then the file. Files are a little larger than their code on the device.
        self.assertLess(
            runs["cold cache"].figures["loads"], 2 * bare["loads"] + 1.2 * bare["code_bytes"] / 2**21
        )
        self.assert_working_sets(runs)

    def test_full_device(self) -> None:
        bare = self.run_once("bare", program("many_shapes"), {})
        for room in "16", "0":
            for cache in "cold", "warm":
                run = self.run_once(
                    f"{room}, {cache}", program("many_shapes", room), PRELOAD | {"HIPSHIM_CACHE": room}
                )
                self.assertEqual(
                    (run.stdout, run.stderr, run.launches), (bare.stdout, bare.stderr, bare.launches)
                )

    def compare_by_kernel(self, command: list[str]) -> list[dict[str, Any]]:
        """Returns the figures of the bare run, and of a first and a later one under HIPSHIM_LAZY=kernels."""
        modes = {"bare": {}, "defaults": PRELOAD, "cold cache": SLICES, "warm cache": SLICES}
        runs = [self.run_once(mode, command, variables) for mode, variables in modes.items()]
        bare, _, cold, warm = runs
        for run in runs:
            self.assertEqual(
                (run.stdout, run.stderr, run.launches), (bare.stdout, bare.stderr, bare.launches)
            )
        return [bare.figures, cold.figures, warm.figures]

    def test_solvers(self) -> None:
        bare, cold, warm = self.compare_by_kernel(program("first_solvers"))
        self.assertLessEqual(cold["loads"], 1.5 * bare["loads"])
        self.assertLessEqual(warm["loads"], 6)
        self.assertLessEqual(warm["code_bytes"], bare["code_bytes"] / 30)

    def test_cupy_libraries(self) -> None:
        bare, _, warm = self.compare_by_kernel(python_job("cupy_libraries"))
        self.assertLess(warm["loads"], bare["loads"])
        # A sort and the generator's start each read a constant, and so need their whole binaries.
        self.assertLess(warm["code_bytes"], bare["code_bytes"] * 2 / 3)

    def test_cupy(self) -> None:
        launches = self.compare(python_job("cupy"))["bare"].launches
        self.assertTrue(any(name.startswith("Cijk_") for name in launches), "the product is Tensile's")
        self.assertEqual(launches[-1], "scale")
        self.assertGreater(sum(library["spared_binaries"] for library in self.report()["libraries"]), 100)

    def test_jax(self) -> None:
        runs = self.compare(python_job("jax"))
        self.assert_shares(runs, "loads_of_ten_equal", bare=10, shared=1)
        self.assert_shares(runs, "loads_of_three_scalars", bare=3, shared=3)
        self.assert_shares(runs, "loads_of_three_arrays", bare=3, shared=3)

    # These two get every HIP function by dlsym, and so pass the shim by when its hook is off.

    def test_triton(self) -> None:
        runs = self.compare(python_job("triton"), WITHOUT_DLSYM_HOOK)
        figures = runs["bare"].figures
        self.assert_shares(runs, "tuning_loads", bare=figures["configurations"], shared=figures["distinct"])
        self.assertEqual(self.report()["real_unloads"], figures["distinct"])

    def test_hip_python(self) -> None:
        runs = self.compare(python_job("hip_python"), WITHOUT_DLSYM_HOOK)
        self.assert_shares(runs, "loads_of_six_elf", bare=6, shared=1)
        self.assert_shares(runs, "loads_of_six_compressed", bare=6, shared=1)
        self.assert_shares(runs, "loads_of_six_with_variables", bare=6, shared=6)


if __name__ == "__main__":
    unittest.main()
