"""hipshim check on libraries that link ROCm's, which the C compiler builds here."""

import json
import os
import shutil
import zipfile
from pathlib import Path

from .support import COMMAND, KERNELS, Case, execute

ARCH = os.environ["TEST_ARCH"]


def build(path: str, source: str, *options: str) -> None:
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    soname = f"-Wl,-soname,{Path(path).name},--no-as-needed"
    execute("cc", "-shared", "-fPIC", "-o", path, soname, *options, "-xc", "-", stdin=source)


class Needs(Case):
    def test_a_wheel_for_another_release_of_rocm(self) -> None:
        build("elsewhere/librocblas.so.99", "int x;")
        build("package/libuser.so", "int y;", "elsewhere/librocblas.so.99")
        with zipfile.ZipFile("user.whl", "w") as wheel:
            wheel.write("package/libuser.so")
            wheel.write(KERNELS / "a.hsaco", "package/a.hsaco")
        self.assert_says(
            execute(COMMAND, "check", "user.whl", code=1).stdout, "libuser.so: needs librocblas.so.99, which"
        )
        listed = execute(COMMAND, "check", f"--target={ARCH}", "user.whl").stdout
        self.assert_says(listed, "The machine must have librocblas.so.99.", "OK")

        execute(COMMAND, "check", "user.whl", "--ignore=librocblas*")
        search_path = f"{os.environ['LD_LIBRARY_PATH']}:{os.getcwd()}/elsewhere"
        found = json.loads(
            execute(COMMAND, "check", "--json", "user.whl", LD_LIBRARY_PATH=search_path).stdout
        )
        self.assert_has(found["needs"][0], library="librocblas.so.99", installed=True)

    def test_a_library_that_a_package_brings_or_finds_itself_is_not_needed(self) -> None:
        build("elsewhere/librocblas.so.99", "int x;")
        build("package/libuser.so", "int y;", "elsewhere/librocblas.so.99", "-Wl,-rpath,$ORIGIN/../elsewhere")
        build("other/libuser.so", "int y;", "elsewhere/librocblas.so.99")
        shutil.copy(KERNELS / "a.hsaco", "package")
        shutil.copy(KERNELS / "a.hsaco", "other")
        execute(COMMAND, "check", "package")
        execute(COMMAND, "check", "other", code=1)
        shutil.copy("elsewhere/librocblas.so.99", "other")
        execute(COMMAND, "check", "other")

    def test_a_package_that_compiles_its_kernels_at_run_time(self) -> None:
        build("rocm/libhiprtc.so.7", "int hiprtcCompileProgram;")
        source = "int hiprtcCompileProgram(void); int f(void) { return hiprtcCompileProgram(); }"
        build("package/libjit.so", source, "rocm/libhiprtc.so.7")
        for command in ["check", f"--target={ARCH}", "package"], ["inspect", "package/libjit.so"]:
            self.assert_says(execute(COMMAND, *command).stdout, "kernels are compiled at run time")
