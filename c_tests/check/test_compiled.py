"""hipshim check and inspect on the files that hipcc makes, and with the GPUs that HIP reports."""

import json
import os
from pathlib import Path

from c_tests.command.support import COMMAND, RUNTIME, Case, execute

ARCH = os.environ["TEST_ARCH"]
OTHER = "gfx908" if ARCH == "gfx906" else "gfx906"


def compile_kernel(name: str, *options: str) -> None:
    source = f'#include <hip/hip_runtime.h>\nextern "C" __global__ void {name}(int *out) {{ *out = 1; }}\n'
    Path(f"{name}.hip").write_text(source)
    execute(os.environ["TEST_HIPCC"], "-fPIC", "-c", f"{name}.hip", "-o", f"{name}.o", *options)


class Compiled(Case):
    def test_objects_and_the_libraries_made_of_them(self) -> None:
        compile_kernel("both", f"--offload-arch={ARCH}", f"--offload-arch={OTHER}")
        compile_kernel("other", f"--offload-arch={OTHER}")
        compile_kernel("unlinked", f"--offload-arch={OTHER}", "-fgpu-rdc")
        execute("cc", "-shared", "both.o", "other.o", "-o", "lib.so")
        execute("ar", "rcs", "lib.a", "both.o", "other.o")

        part = f" in 1 of 2 fat binaries; it has {OTHER}; part of it has {ARCH}"
        self.assertEqual(
            execute(COMMAND, "check", "--target", ARCH, ".", code=1).stdout.splitlines(),
            [
                f"./lib.a: no code for {ARCH}{part}",
                f"./lib.so: no code for {ARCH}{part}",
                f"./other.o: no code for {ARCH}; it has {OTHER}",
                f"./unlinked.o: no code for {ARCH}; it has {OTHER}",
                f"4 of 5 libraries and directories lack code for {ARCH}.",
            ],
        )
        execute(COMMAND, "check", "--target", OTHER, ".")
        found = execute(COMMAND, "inspect", "--find", "other", "lib.so").stdout
        self.assertEqual(found.split(), ["lib.so", OTHER, "other"])

        if RUNTIME != "gpu":
            here = json.loads(execute(COMMAND, "check", "--json", "both.o").stdout)
            self.assertEqual(here["targets"], ["gfx90a:sramecc+:xnack-"])
            mixed = execute(COMMAND, "check", "both.o", code=1, SIMGPU_TARGETS="gfx90a,gfx1030")
            self.assert_says(mixed.stdout, "both.o: no code for gfx1030;")
