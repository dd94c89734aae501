"""Every kernel that is compiled into four of ROCm's libraries is sliced or refused, and a sample passes the judges."""

import json
import os
import random
import tempfile
import unittest
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from c_tests.real_loader import llvm
from c_tests.real_loader.test_vendor_files import judge_samples, on_real_loader, output_of

DEVICE = "gfx90a:sramecc+:xnack-"
LIBRARIES = ("librocblas.so.5", "librocsolver.so.0", "librocsparse.so.1", "librocrand.so.1")
SAMPLED_BINARIES = 6


def examine(library: Path, offset: int, size: int, is_sampled: bool) -> Counter[str]:
    """Counts the kernels of one fat binary by their fate."""
    fates: Counter[str] = Counter()
    with tempfile.TemporaryDirectory() as name, library.open("rb") as file:
        directory, binary = Path(name), Path(name, "binary")
        binary.write_bytes(os.pread(file.fileno(), size, offset))
        for line in output_of(os.environ["TEST_SLICES"], binary, directory, 2 * is_sampled, DEVICE):
            number, _, _, _, sliced, refusals = line.split("\t")
            path = directory / f"{number}.elf"
            kernels = llvm.run("llvm-readelf", "-W", "--dyn-syms", path).count(".kd\n")
            assert int(sliced) + len(refusals.split()) == kernels, line
            fates.update(refusals.split() + ["sliced"] * int(sliced))
            if is_sampled and (samples := judge_samples(llvm.CodeObject(path), DEVICE, 2, int(sliced))):
                loaded = on_real_loader(DEVICE, "load_with_hip", *(part for each in samples for part in each))
                assert len(loaded) == 1 + len(samples), loaded
                fates["sampled"] += len(samples)
    return fates


class VendorLibraries(unittest.TestCase):
    def test_nearly_every_kernel_is_sliced(self) -> None:
        for name in LIBRARIES:
            library = Path(os.environ["TEST_LIBRARIES"], name)
            listing = json.loads("".join(output_of(os.environ["TEST_COMMAND"], "inspect", "--json", library)))
            binaries = listing["host_files"][0]["fat_binaries"]
            sample = random.Random(name).sample(binaries, SAMPLED_BINARIES)
            with self.subTest(name), ProcessPoolExecutor() as pool:
                jobs = [
                    pool.submit(examine, library, it["offset"], it["size"], it in sample) for it in binaries
                ]
                fates = sum((job.result() for job in jobs), Counter[str]())
                print(f"{name}: {len(binaries)} fat binaries, {dict(fates)}")
                self.assertGreater(fates.pop("sampled"), SAMPLED_BINARIES)
                self.assertGreaterEqual(fates["sliced"], 0.97 * fates.total())


if __name__ == "__main__":
    unittest.main()
