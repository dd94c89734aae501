"""Usage: exports.py LIBHIPSHIM {list FILE | headers DIRECTORY | runtime LIBAMDHIP64 | needs LIBRARIES}

A function that takes a module and that the shim does not export would hand the runtime an alias,
or unload shared code behind the shim's back.
"""

import re
import subprocess
import sys
from pathlib import Path

# Functions that tell the shim of a capture's start and end, or that hand out HIP's functions.
WATCHED = r"hipModule\w*|hipStream(Begin|End)Capture\w*|hipGet(ProcAddress|DriverEntryPoint)\w*"


def exports_of(library: str) -> set[str]:
    listing = subprocess.check_output(["nm", "--dynamic", "--defined-only", library], text=True)
    return {line.split()[-1].partition("@")[0] for line in listing.splitlines()}


def declared_with_a_module(directory: Path) -> set[str]:
    names = set()
    for header in directory.glob("*.h"):
        code = re.sub(r"/\*.*?\*/|//[^\n]*", "", header.read_text(errors="replace"), flags=re.DOTALL)
        declarations = re.findall(r"\b(hip\w+)\s*\(([^;{}]*)\)\s*;", code)
        names |= {name for name, parameters in declarations if "hipModule_t" in parameters}
    return names


def needs_only(shim: str, allowed: list[str]) -> bool:
    needed = re.findall(
        r"Shared library: \[(.*)\]", subprocess.check_output(["readelf", "--dynamic", shim], text=True)
    )
    print("it needs", *needed)
    return "libc.so.6" in needed and all(name.startswith(tuple(allowed)) for name in needed)


def main(shim: str, source: str, path: str) -> int:
    if source == "needs":
        return 0 if needs_only(shim, path.split()) else 1
    exported = exports_of(shim)
    if source == "list":
        needed = set(Path(path).read_text().split())
    elif source == "headers":
        needed = declared_with_a_module(Path(path))
    else:
        needed = {name for name in exports_of(path) if re.fullmatch(WATCHED, name)}
    assert "hipModuleUnload" in needed, f"found no HIP functions in {path}"

    problems = [f"{name} is not exported" for name in sorted(needed - exported)]
    if source == "list":
        problems += [f"{name} is exported, but not in {path}" for name in sorted(exported - needed)]
    print("\n".join(problems) or f"all {len(needed)} are exported")
    return 1 if problems else 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
