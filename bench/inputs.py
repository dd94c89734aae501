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
