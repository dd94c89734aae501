"""Prints the benchmark's tables. scripts/bench builds what it needs, and has the options."""

import argparse
import os
import re
import shutil
from pathlib import Path

from .figures import HEADER, PRODUCTS_HEADER
from .groups import MAIN_TABLE, PRODUCTS_TABLE
from .runner import Runner

PAGE = Path(__file__).parents[1] / "docs/performance.md"
MARK = "<!-- scripts/bench --write -->"


def machine(runner: Runner) -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    processor = model[1] if model else os.uname().machine
    cores = len(os.sched_getaffinity(0))
    return f"HIP {runner.paths['version']}; {processor}, {cores} cores; `--repeats {runner.repeats}`."


def main() -> None:
    names = [group.__name__ for group in PRODUCTS_TABLE + MAIN_TABLE]
    parser = argparse.ArgumentParser(prog="scripts/bench", description=__doc__)
    parser.add_argument("--build", type=Path, required=True)
    parser.add_argument("--library")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--write", action="store_true")
    parser.add_argument("groups", nargs="*")
    options = parser.parse_intermixed_args()
    if set(options.groups) - set(names):
        parser.error(f"the groups are {', '.join(names)}")
    if options.repeats < 1 or (options.write and options.groups):
        parser.error("--repeats is at least 1, and --write measures every group")

    runner = Runner(options.build.resolve(), options.library, options.repeats)
    # Another build of the shim may have filled it.
    shutil.rmtree(runner.build / "caches/hipshim-kernels", ignore_errors=True)
    lines = []

    def emit(line: str) -> None:
        lines.append(line)
        print(line, flush=True)

    emit(machine(runner))
    for header, table in [(PRODUCTS_HEADER, PRODUCTS_TABLE), (HEADER, MAIN_TABLE)]:
        groups = [group for group in table if group.__name__ in (options.groups or names)]
        if groups:
            emit(f"\n{header}")
        for group in groups:
            for row in group(runner):
                emit(row)
    if options.write:
        before, _, after = PAGE.read_text().split(MARK)
        PAGE.write_text("\n".join([before + MARK, *lines, MARK + after]))


if __name__ == "__main__":
    main()
