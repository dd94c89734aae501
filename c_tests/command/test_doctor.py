"""hipshim doctor, on good machines and bad."""

import json
import os
import shutil
import sys
from pathlib import Path
from typing import Any

from .support import COMMAND, KERNELS, LIBRARY, RUNTIME, Case, execute, install

BROKEN = os.environ["TEST_BROKEN_RUNTIME"]
ARCH = os.environ["TEST_ARCH"]


def setUpModule() -> None:
    # doctor searches PYTHONPATH, which names the checkout, where scripts/test-aarch64 leaves a stub runtime.
    os.environ.pop("PYTHONPATH", None)


def checkup(code: int, command: Path = COMMAND, **variables: str) -> Any:
    return json.loads(execute(command, "doctor", "--json", stdin="", code=code, **variables).stdout)


def warnings(warning_id: str, **variables: str) -> list[str]:
    """The text and remedy of each warning with that id. A warning does not change the exit code."""
    found = checkup(0, COMMAND, **variables)["warnings"]
    return [f"{each['text']} | {each['remedy']}" for each in found if each["id"] == warning_id]


def write(path: str, text: str = "") -> Path:
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text)
    return Path(path).resolve()


class Doctor(Case):
    def assert_problem(self, found: Any, problem_id: str, *fragments: str) -> None:
        self.assertFalse(found["active"])
        self.assertEqual([problem["id"] for problem in found["problems"]], [problem_id])
        self.assert_says(found["problems"][0]["text"], *fragments)

    def test_a_healthy_machine(self) -> None:
        found = checkup(0)
        self.assert_has(found, active=True, problems=[], warnings=[], library=str(LIBRARY))
        self.assert_has(found["trial"], loads=2, real_loads=1, through_dlsym=True)
        expected = str(Path(os.environ["LD_LIBRARY_PATH"], "libamdhip64.so").resolve())
        self.assertEqual([found["runtime"]["path"], found["installed_runtimes"][0]], [expected, expected])
        self.assertIn(RUNTIME, [found["runtime"]["version"], "gpu"])
        self.assertEqual(found["devices"][0]["target"].split(":")[0], ARCH)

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

    def test_sliced_kernels_are_run_and_their_results_checked(self) -> None:
        for lazy in ["auto", "kernels"]:
            found = checkup(0, HIPSHIM_LAZY=lazy, HIPSHIM_CACHE="cache")["slicing"]
            self.assert_has(found, kernels_run=3, right_results=3)
            self.assert_has(found["working_set"], right_results=3, real_loads=1)
            self.assertTrue(0 < found["loaded_bytes"] < found["module_bytes"] / 50, found)
            self.assertEqual(os.listdir(), [])
        self.assert_says(warnings("not-sliced", HSA_ENABLE_SDMA="0")[0], "loaded whole")

    def test_the_cost_of_each_load_is_shown(self) -> None:
        # HIP 5.2 counts only the program's own allocations.
        reported = r"\S+ \S+" if RUNTIME in ("gpu", "5.2") else "2.0 MiB"
        for what in ["a slice", "the working set"]:
            cost = rf"{what} took [\d.]+ \S*s and {reported} of the free memory in hipMemGetInfo"
            self.assertRegex(execute(COMMAND, "doctor").stdout, cost)

    def test_wrong_results_are_blamed_on_slices_only_if_a_whole_module_gives_right_ones(self) -> None:
        found = checkup(1, LD_PRELOAD=os.environ["TEST_IDLE_LAUNCHES"])
        self.assertEqual([problem["id"] for problem in found["problems"]], ["slicing-failed"])
        if RUNTIME != "gpu":
            # The simulator launches the kernels of this target without running them.
            self.assert_says(warnings("wrong-result", SIMGPU_TARGETS="gfx1030")[0], "loaded whole")

    def test_no_gpu(self) -> None:
        found = checkup(1, HIP_VISIBLE_DEVICES="-1")
        self.assert_problem(found, "no-gpu", "HIP finds no GPU")
        self.assertEqual(found["devices"], [])

    def test_two_masks_that_hide_the_gpu_between_them(self) -> None:
        masks = {"ROCR_VISIBLE_DEVICES": "0", "CUDA_VISIBLE_DEVICES": "1", "SIMGPU_DEVICES": "1"}
        self.assert_problem(
            checkup(1, COMMAND, **masks), "no-gpu", "ROCR_VISIBLE_DEVICES=0", "CUDA_VISIBLE_DEVICES=1"
        )

    def test_the_preload_that_was_given_is_the_one_that_is_tried(self) -> None:
        found = checkup(1, LD_PRELOAD="/absent/libhipshim.so")
        self.assertEqual([problem["id"] for problem in found["problems"]], ["not-active", "bad-preload"])
        copy = str(Path(shutil.copy(LIBRARY, ".")).resolve())
        self.assert_has(checkup(0, LD_PRELOAD=copy), library=copy, active=True)
        source = "int hipshim_version(int *a, int *b, int *c) { return *a = *b = *c = 0; }"
        execute("cc", "-shared", "-o", "libhipshim.so", "-xc", "-", stdin=source)
        self.assert_says(
            execute(COMMAND, "doctor", code=1, LD_PRELOAD=copy).stdout, f"{copy} is hipshim 0.0.0"
        )

    def test_a_cache_that_cannot_be_used(self) -> None:
        write("open/file").parent.chmod(0o777)
        for cache, words in ("./open", "other users can write"), ("/proc/absent", "cannot write"):
            (problem,) = checkup(1, HIPSHIM_CACHE=cache)["problems"]
            self.assert_says(f"{problem['id']} {problem['text']}", "bad-cache", words)
        self.assert_says(warnings("bad-cache", XDG_CACHE_HOME="/proc/absent")[0], "cannot write")
        self.assert_says(str(checkup(1, HIPSHIM_CACHE="./absent", HIPSHIM_CACHE_SIZE="0")), "does not exist")
        self.assertEqual(checkup(0, HIPSHIM_CACHE="off")["warnings"], [])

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


class Machine(Case):
    """Mistakes that break HIP programs whether or not the shim is there."""

    def test_a_temporary_directory_that_is_none(self) -> None:
        for variable, path in ("TMPDIR", "/absent"), ("TMP", str(write("file"))), ("TEMP", "/proc"):
            with self.subTest(variable):
                found = checkup(1, COMMAND, **{variable: path})
                (problem,) = found["problems"]
                self.assertEqual(problem["id"], "bad-temp-dir")
                self.assert_says(problem["text"], f"{variable} is {path}")
                self.assert_says(problem["remedy"], f"unset {variable}")
                self.assertTrue(found["active"], "the rest is still checked")
        printed = execute(COMMAND, "doctor", code=1, TEMP="/absent").stdout
        self.assert_says(printed, "problem[bad-temp-dir]: TEMP is /absent", "\n  remedy: ")
        self.assertNotIn("The shim is active", printed)
        self.assertEqual(checkup(0, TMPDIR=os.getcwd(), TMP=".")["problems"], [])

    def test_an_override_and_what_it_hides(self) -> None:
        if RUNTIME == "gpu":
            self.skipTest("a real driver would obey the variables")
        for node, version in enumerate([0, 100301, 90012]):
            write(f"kfd/nodes/{node}/properties", f"gfx_target_version {version}\n")

        def warning(**variables: str) -> str:
            (text,) = warnings("gfx-override", HSA_MODEL_TOPOLOGY="kfd", **variables)
            return text

        self.assert_says(
            warning(HSA_OVERRIDE_GFX_VERSION="10.3.0"),
            "hides gfx1031, gfx90c: HIP takes it for gfx1030",
            "unset HSA_OVERRIDE_GFX_VERSION;",
            "hipshim check --target gfx1031 --target gfx90c PATH",
        )
        self.assert_says(
            warning(HSA_OVERRIDE_GFX_VERSION_2="9.0.10"), "hides gfx90c: HIP takes it for gfx90a"
        )
        self.assert_says(warning(HSA_OVERRIDE_GFX_VERSION_1="10.3.1"), "not needed")
        self.assert_says(warning(HSA_OVERRIDE_GFX_VERSION="gfx1030"), "is not a version such as 10.3.0")

    def test_a_gpu_without_pcie_atomics(self) -> None:
        if RUNTIME == "gpu":
            self.skipTest("it needs a choice of GPUs")
        # HIP 5 does not say.
        self.assertEqual(len(warnings("no-atomics", SIMGPU_ATOMICS="0")), RUNTIME != "5.2")

    def test_gpus_of_different_targets(self) -> None:
        if RUNTIME == "gpu":
            self.skipTest("it needs a choice of GPUs")
        machine = {"SIMGPU_DEVICES": "3", "SIMGPU_TARGETS": "gfx90a,gfx1030,gfx90a"}
        choices = "HIP_VISIBLE_DEVICES=1 for gfx1030, or HIP_VISIBLE_DEVICES={} for gfx90a"
        (text,) = warnings("mixed-gpus", **machine)
        self.assert_says(text, choices.format("0,2"))
        (text,) = warnings("mixed-gpus", HIP_VISIBLE_DEVICES="2,1", **machine)
        self.assert_says(text, choices.format("2"))
        self.assertEqual(warnings("mixed-gpus", HIP_VISIBLE_DEVICES="0,2", **machine), [])

    def test_a_blas_library_without_files_for_the_gpu(self) -> None:
        search_path = f"{os.getcwd()}/lib:{os.environ['LD_LIBRARY_PATH']}"

        def about(library: Path, **variables: str) -> list[str]:
            found = warnings("no-blas-files", LD_LIBRARY_PATH=search_path, VIRTUAL_ENV="venv", **variables)
            return [text for text in found if f"({library})" in text]

        in_wheel = "venv/lib/python3.12/site-packages/torch/lib"
        for directory, name in ("lib", "rocblas"), (in_wheel, "hipblaslt"):
            with self.subTest(name):
                library = write(f"{directory}/lib{name}.so.1")
                self.assert_says(about(library)[0], f"no files for {ARCH}", "library is missing", "| install")
                files = library.with_name(name) / "library"
                write(f"{files}/TensileLibrary_lazy_gfx803.dat", "index")
                shutil.copy(KERNELS / "a.hsaco", files / f"Kernels.so-000-{ARCH}.hsaco")
                self.assert_says(about(library)[0], f"no files for {ARCH}: {files} has")

                write(f"{files}/TensileLibrary_lazy_{ARCH}.dat", "index")
                shutil.copy(KERNELS / "a.hsaco", files / f"TensileLibrary_Type_SS_{ARCH}.co")
                self.assertEqual(about(library), [])
                variable = f"{name.upper()}_TENSILE_LIBPATH"
                self.assert_says(about(library, **{variable: "/absent"})[0], f"unset {variable}")

    def test_a_second_runtime_in_the_python_environment(self) -> None:
        packages = "my env/lib/python3.12/site-packages"
        second = write(f"{packages}/torch/lib/libamdhip64.so")
        write(f"{packages}/torch/lib/libamdhip64.so.7")
        Path(packages, "libamdhip64.so").symlink_to(checkup(0)["runtime"]["path"])
        (text,) = warnings("second-runtime", VIRTUAL_ENV="my env")
        self.assert_says(text, f"HIPSHIM_RUNTIME='{second}' hipshim doctor")
        (problem,) = checkup(1, VIRTUAL_ENV="my env", HIPSHIM_RUNTIME="./absent.so")["problems"]
        self.assert_says(problem["remedy"], "the Python environment has one")
        self.assertIn(str(second), checkup(0, VIRTUAL_ENV="my env")["installed_runtimes"])

        # As with pyenv, only PATH says which environment is active.
        execute(sys.executable, "-m", "venv", "--without-pip", "other")
        (site,) = Path("other/lib").glob("python*/site-packages")
        renamed = write(f"{site}/app.libs/libamdhip64-0a1b2c.so.6")
        (text,) = warnings("second-runtime", PATH=f"{os.getcwd()}/other/bin:{os.environ['PATH']}")
        self.assert_says(text, str(renamed))
