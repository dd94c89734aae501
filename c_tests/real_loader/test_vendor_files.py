"""Every code object of rocBLAS and hipBLASLt through the image crate, and a slice and a working set from each."""

from __future__ import annotations

import os
import re
import shutil
import subprocess
import tempfile
import unittest
from collections import Counter, defaultdict
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import NamedTuple

from c_tests.real_loader import llvm

PROCESSORS = ("gfx90a", "gfx942", "gfx950", "gfx1100", "gfx1201")
LIBRARIES = [Path(os.environ[name]) for name in ("ROCBLAS_TENSILE_LIBPATH", "HIPBLASLT_TENSILE_LIBPATH")]
PROGRAMS = Path(os.environ["TEST_PROGRAMS"])


class Outcome(NamedTuple):
    """Of one code object. Each sample is the file of a slice or a working set, and a kernel in it."""

    target: str
    sliced: int
    refusals: list[str]
    samples: list[tuple[Path, str]]


def output_of(*command: object, environment: dict[str, str] | None = None) -> list[str]:
    done = subprocess.run(
        list(map(str, command)), env=environment, capture_output=True, text=True, check=False
    )
    assert done.returncode == 0, f"{command[:3]}: {done.stdout[-500:]}{done.stderr}"
    return done.stdout.splitlines()


def on_real_loader(target: str, program: str, *arguments: object) -> list[str]:
    environment = os.environ | {
        "LD_PRELOAD": str(PROGRAMS / "libmock_kfd.so"),
        "LD_LIBRARY_PATH": f"{os.environ['TEST_REAL_HSA']}:{os.environ['LD_LIBRARY_PATH']}",
        "MOCK_KFD_PROCESSOR": target.split(":")[0],
        "HSA_XNACK": str(int("xnack+" in target)),
    }
    return output_of(PROGRAMS / program, *arguments, environment=environment)


def judge_samples(
    whole: llvm.CodeObject, target: str, sample_size: int, sliced: int
) -> list[tuple[Path, str]]:
    """Shows the slices and the working set that lie beside `whole` to LLVM's tools and to AMD's loader."""
    slices = sorted(whole.path.parent.glob(f"{whole.path.stem}-*.slice"))
    assert len(slices) == min(sample_size, sliced)
    samples = [(each, llvm.check_slice(whole, each)) for each in slices]
    if slices:
        working_set = whole.path.with_suffix(".set")
        members = llvm.check_part(whole, working_set)
        assert len(members) == min(sample_size + 2, sliced)
        samples += [(working_set, kernel) for kernel in members]
        on_real_loader(target, "load_with_rocr", whole.path, *slices, working_set)
    return samples


def examine(source: Path, directory: Path, sample_size: int = 1) -> list[Outcome]:
    """Leaves the sample in `directory`."""
    directory.mkdir()
    outcomes = []
    for line in output_of(os.environ["TEST_SLICES"], source, directory, sample_size):
        number, target, unshared, eager, sliced, refusals = line.split("\t")
        path = directory / f"{number}.elf"
        if target.split(":")[0] in PROCESSORS:
            whole = llvm.CodeObject(path, "--syms" if unshared else "--dyn-syms")
            assert (unshared, eager) == ("WritableData" if whole.variables() else "", ""), line
            assert int(sliced) + len(refusals.split()) == len(whole.kernels()), line
            samples = judge_samples(whole, target, sample_size, int(sliced))
            outcomes.append(Outcome(target, int(sliced), refusals.split(), samples))
        path.unlink()
    return outcomes


def is_for_our_processors(file: Path) -> bool:
    named = re.search(r"gfx[0-9a-f]+", file.name)
    return file.suffix in (".co", ".hsaco") and (not named or named[0] in PROCESSORS)


class VendorFiles(unittest.TestCase):
    def setUp(self) -> None:
        self.directory = Path(tempfile.mkdtemp())
        self.addCleanup(shutil.rmtree, self.directory)

    def attributes(self, target: str, samples: list[tuple[Path, str]]) -> list[str]:
        """Of each kernel, from HIP over AMD's loader."""
        device, *lines = on_real_loader(target, "load_with_hip", *(part for each in samples for part in each))
        self.assertEqual((device.split(":")[0], len(lines)), (target.split(":")[0], len(samples)))
        return [line.split("\t")[1] for line in lines]

    def compile(self, processor: str) -> Path:
        module = self.directory / f"{processor}.hsaco"
        options = ["--cuda-device-only", "-nogpulib", "-nogpuinc", "--no-gpu-bundle-output", "-O2"]
        options += ["-mllvm", "-amdgpu-kernarg-preload-count=3"]
        source = Path(__file__).with_name("several.hip")
        llvm.run("clang", "-x", "hip", f"--offload-arch={processor}", *options, source, "-o", module)
        return module

    def test_slices_of_compiled_kernels_load_on_each_processor(self) -> None:
        for processor in PROCESSORS:
            with self.subTest(processor):
                module = self.compile(processor)
                (outcome,) = examine(module, self.directory / processor, sample_size=3)
                self.assertEqual((outcome.sliced, outcome.refusals), (3, []))
                originals = [(module, kernel) for _, kernel in outcome.samples]
                attributes = self.attributes(processor, outcome.samples + originals)
                self.assertEqual(attributes[:6], attributes[6:])
                self.assertEqual(len(set(attributes)), 3)

    def test_the_checks_notice_an_altered_slice(self) -> None:
        module = self.compile("gfx90a")
        path, kernel = examine(module, self.directory / "sample")[0].samples[0]
        symbols, valid = llvm.CodeObject(path).symbols, path.read_bytes()
        code, descriptor = symbols[kernel].address, symbols[kernel + ".kd"].address
        for offset in (code, descriptor, descriptor + 17, valid.index(b".sgpr_count") + 11):
            path.write_bytes(valid[:offset] + bytes([valid[offset] ^ 1]) + valid[offset + 1 :])
            self.assertRaises(AssertionError, llvm.check_slice, llvm.CodeObject(module), path)
            if offset >= descriptor:
                self.assertRaises(AssertionError, on_real_loader, "gfx90a", "load_with_rocr", module, path)

    def test_every_vendor_file_is_read_and_nearly_every_kernel_is_sliced(self) -> None:
        files = [sorted(filter(is_for_our_processors, library.iterdir())) for library in LIBRARIES]
        self.assertTrue(all(files))
        with ProcessPoolExecutor() as pool:
            jobs = {
                file: pool.submit(examine, file, self.directory / str(number))
                for number, file in enumerate(file for library in files for file in library)
            }
        by_target = defaultdict(list)
        for file, job in jobs.items():
            with self.subTest(file.name):
                self.assertTrue(job.result())
                for outcome in job.result():
                    by_target[outcome.target].append(outcome)

        sliced = refused = 0
        for target, outcomes in sorted(by_target.items()):
            count = sum(outcome.sliced for outcome in outcomes)
            refusals = Counter(reason for outcome in outcomes for reason in outcome.refusals)
            print(
                f"{target}: {len(outcomes)} code objects, {count} kernels sliced, refused: {dict(refusals)}"
            )
            sliced, refused = sliced + count, refused + sum(refusals.values())
            with self.subTest(target):
                self.attributes(target, [sample for outcome in outcomes for sample in outcome.samples])
        self.assertGreaterEqual(sliced, 0.99 * (sliced + refused))


if __name__ == "__main__":
    unittest.main()
