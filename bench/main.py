"""Prints the benchmark's table. scripts/bench builds what it needs, and has the options."""

import argparse
import os
import re
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path

from .figures import Figure, table
from .groups import GROUPS
from .runner import Runner

PAGE = Path(__file__).parents[1] / "docs/performance.md"
MARK = "<!-- scripts/bench --write -->"


def machine(repeats: int) -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    processor = model[1] if model else os.uname().machine
    return f"{processor}, {len(os.sched_getaffinity(0))} cores; `--repeats {repeats}`."


def measure(runner: Runner, wanted: list[str]) -> Iterator[Figure]:
    # Another build of the shim may have filled it.
    shutil.rmtree(runner.build / "caches/hipshim-kernels", ignore_errors=True)
    for group in GROUPS:
        if group.__name__ in wanted:
            print(f"HIP {runner.paths['version']}: {group.__name__}", file=sys.stderr, flush=True)
            yield from group(runner)


def main() -> None:
    names = [group.__name__ for group in GROUPS]
    parser = argparse.ArgumentParser(prog="scripts/bench", description=__doc__)
    parser.add_argument("--build", type=Path, required=True)
    parser.add_argument("--library")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--runtime")
    parser.add_argument("--write", action="store_true")
    parser.add_argument("groups", nargs="*")
    options = parser.parse_intermixed_args()
    if set(options.groups) - set(names):
        parser.error(f"the groups are {', '.join(names)}")
    if options.repeats < 1 or (options.write and (options.groups or options.runtime)):
        parser.error("--repeats is at least 1, and --write measures every group on every runtime")
    runtimes = [file.parent.name for file in options.build.glob("*/paths.json")]
    runtimes.sort(key=lambda name: [int(part) for part in name.split(".")])
    if options.runtime not in [None, *runtimes]:
        parser.error(f"the runtimes are {', '.join(runtimes)}")

    by_runtime = {}
    for runtime in [options.runtime] if options.runtime else runtimes:
        runner = Runner(options.build.resolve() / runtime, options.library, options.repeats)
        by_runtime[runtime] = list(measure(runner, options.groups or names))
    lines = [machine(options.repeats), "", *table(by_runtime)]
    print(*lines, sep="\n")
    if options.write:
        before, _, after = PAGE.read_text().split(MARK)
        PAGE.write_text("\n".join([before + MARK, *lines, MARK + after]))


if __name__ == "__main__":
    main()
