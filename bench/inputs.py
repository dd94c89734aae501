"""The code objects that are loaded. Each is the arguments that modules.c takes."""

import json
import struct
import subprocess
from pathlib import Path

from .runner import Runner


def described(runner: Runner, route: str, file: Path) -> list[object]:
    listing = subprocess.check_output([runner.paths["command"], "inspect", "--json", file])
    names = runner.build / f"{file.name}.names"
    objects = [entry for image in json.loads(listing)["files"] for entry in image["code_objects"]]
    kernels = dict.fromkeys(kernel["name"] for entry in objects for kernel in entry["kernels"])
    names.write_text("\n".join(kernels) + "\0")
    return [route, file, names]


def generated(runner: Runner, name: str) -> list[object]:
    return described(runner, "memory", Path(runner.paths["kernels"], name))


def compiled(runner: Runner, client: str) -> list[object]:
    """The largest code object that the client compiles in its test. Those over 100 KB are its libraries'."""
    directory = runner.build / client
    if not any(directory.glob("*.hsaco")):
        runner.python_job(client).given(runner.shim, HIPSHIM_DUMP=str(directory)).run()
    sizes = {file: size for file in directory.glob("*.hsaco") if (size := file.stat().st_size) < 1e5}
    return described(runner, "memory", max(sorted(sizes), key=sizes.__getitem__))


def decompressed_size(file: Path) -> int:
    with file.open("rb") as opened:
        magic, version, size_in_v2, size_in_v3 = struct.unpack("<4sH6xIQ", opened.read(24))
    return file.stat().st_size if magic != b"CCOB" else int(size_in_v2 if version == 2 else size_in_v3)


def tensile(runner: Runner) -> list[object]:
    """The file of rocBLAS that is nearest to 10 MB of code, loaded by path as rocBLAS does."""
    files = Path(runner.paths["rocblas_files"]).glob("*gfx90a.co")
    return described(runner, "path", min(files, key=lambda file: abs(decompressed_size(file) - 10e6)))


def largest(runner: Runner) -> list[list[object]]:
    """The two largest files of rocBLAS, of about 100 MB each."""
    files = sorted(Path(runner.paths["rocblas_files"]).glob("*gfx90a.co"), key=decompressed_size)
    return [described(runner, "path", file) for file in files[-2:]]


def helpers(runner: Runner, processor: str = "gfx90a") -> Path:
    """hipBLASLt's helper kernels, which are not compressed."""
    return Path(runner.paths["hipblaslt_files"], f"Kernels.so-000-{processor}.hsaco")


def five_targets(runner: Runner) -> list[object]:
    """A plain bundle of those."""
    processors = ["gfx908", "gfx1100", "gfx90a", "gfx1200", "gfx1201"]
    targets = ["host-x86_64-unknown-linux-gnu", *(f"hipv4-amdgcn-amd-amdhsa--{each}" for each in processors)]
    bundle = runner.build / "five_targets.bundle"
    files = [f"--input={file}" for file in ["/dev/null", *(helpers(runner, each) for each in processors)]]
    options = ["--type=o", "--bundle-align=4096", f"--targets={','.join(targets)}", f"--output={bundle}"]
    subprocess.run([runner.paths["bundler"], *options, *files], check=True)
    return ["path", bundle, described(runner, "path", helpers(runner))[2]]
