"""hipshim check, inspect and doctor on ROCm 7's libraries, and on CuPy and JAX."""

import json
import os
import re
import zipfile
from pathlib import Path
from typing import Any

from c_tests.command.support import COMMAND, Case, execute

ROOT, LIB, LLVM = (Path(os.environ[f"TEST_ROCM7_{name}"]) for name in ("ROOT", "LIB", "LLVM"))
(PACKAGES,) = ROOT.glob("python/lib/python*/site-packages")
ROCBLAS = (LIB / "librocblas.so").resolve()
ROCBLAS_FILES = Path(os.environ["ROCBLAS_TENSILE_LIBPATH"])
WRAPPER_BYTES = 24


def setUpModule() -> None:
    # doctor searches PYTHONPATH, which names the checkout, where scripts/test-aarch64 leaves a stub runtime.
    os.environ.pop("PYTHONPATH", None)


def inspect(*arguments: str | Path) -> Any:
    return json.loads(execute(COMMAND, "inspect", "--json", *arguments).stdout)


def statuses(target: str, code: int, *paths: str | Path) -> dict[str, str]:
    found = json.loads(execute(COMMAND, "check", "--json", "--target", target, *paths, code=code).stdout)
    assert not found["errors"], found["errors"]
    return {item["path"]: item["results"][0]["status"] for item in found["items"]}


def wheel_of(distribution: str) -> str:
    """Packs an installed distribution's files again."""
    (record,) = PACKAGES.glob(f"{distribution}-*.dist-info/RECORD")
    with zipfile.ZipFile(f"{distribution}.whl", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as wheel:
        for line in record.read_text().splitlines():
            name = line.rsplit(",", 2)[0]
            if not name.startswith("..") and (PACKAGES / name).is_file():
                wheel.write(PACKAGES / name, name)
    return f"{distribution}.whl"


class Rocm(Case):
    def test_inspect_agrees_with_llvm_on_rocblas(self) -> None:
        (library,) = inspect(ROCBLAS)["host_files"]
        sections = execute(LLVM / "llvm-readelf", "--sections", "--wide", ROCBLAS).stdout
        (size,) = re.findall(r"\.hipFatBinSegment +PROGBITS +\w+ \w+ (\w+)", sections)
        self.assertEqual(len(library["fat_binaries"]), int(size, 16) // WRAPPER_BYTES)

        binary = min(library["fat_binaries"], key=lambda each: each["size"])
        with ROCBLAS.open("rb") as file:
            file.seek(binary["offset"])
            Path("bundle").write_bytes(file.read(binary["size"]))
        listed = execute(LLVM / "clang-offload-bundler", "--list", "--type=o", "--input=bundle").stdout
        targets = [code["target"] for code in binary["code_objects"]]
        self.assertCountEqual(targets, re.findall(r"amdhsa--(\S+)", listed))

    def test_find_goes_inside_rocblas(self) -> None:
        matches = inspect("--find", "rocblas_scal_kernel", ROCBLAS)["matches"]
        self.assertIn("gfx90a", matches[0]["targets"])

    def test_a_healthy_install_passes(self) -> None:
        found = statuses("gfx90a", 0, ROCBLAS, LIB / "libhipblaslt.so", PACKAGES)
        self.assertEqual(set(found.values()), {"ok"})
        self.assertLessEqual({str(ROCBLAS_FILES), os.environ["HIPBLASLT_TENSILE_LIBPATH"]}, set(found))
        self.assertEqual(json.loads(execute(COMMAND, "doctor", "--json").stdout)["warnings"], [])

    def test_a_gpu_whose_tensile_files_were_not_unpacked(self) -> None:
        self.assertFalse(list(ROCBLAS_FILES.glob("TensileLibrary*gfx1030*")))
        found = statuses("gfx1030", 1, LIB)
        self.assertEqual([found[str(ROCBLAS)], found[str(ROCBLAS_FILES)]], ["ok", "missing"])
        printed = execute(COMMAND, "doctor", SIMGPU_TARGETS="gfx90a,gfx1030").stdout
        self.assert_says(printed, f"rocBLAS ({ROCBLAS}) has no files for gfx1030")

    def test_nearly_every_tensile_kernel_can_be_sliced(self) -> None:
        largest = max(ROCBLAS_FILES.glob("TensileLibrary*gfx90a.co"), key=lambda path: path.stat().st_size)
        (code,) = inspect("--brief", largest)["files"][0]["code_objects"]
        self.assertGreater(code["slicing"]["sliceable"], 0.99 * code["kernel_count"])


class Wheels(Case):
    def test_jax_has_generic_code_where_cupy_has_none(self) -> None:
        jax, cupy = wheel_of("jax_rocm7_plugin"), wheel_of("cupy_rocm_7_0")
        found = statuses("gfx1151", 1, jax, cupy)
        self.assertEqual(
            {(Path(path).parts[0], status) for path, status in found.items()},
            {(jax, "ok"), (cupy, "missing")},
        )
        installed = statuses("gfx1151", 1, PACKAGES / "jax_rocm7_plugin", PACKAGES / "cupy")
        self.assertEqual(
            {path.partition("/")[2]: status for path, status in found.items()},
            {str(Path(path).relative_to(PACKAGES)): status for path, status in installed.items()},
        )
