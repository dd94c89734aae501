"""Runs the chosen measurements and prints their rows. scripts/bench builds what they need and calls this."""

import argparse
from pathlib import Path

from machine import Machine
from measurements import GROUPS, MEASUREMENTS
from rows import HEADINGS, Row, terminal_line


def choose(words: list[str]) -> list[str]:
    """A word is a whole name, or its part before or after the slash."""

    def matches(word: str, name: str) -> bool:
        return word in (name, *name.split("/"))

    for word in words:
        if not any(matches(word, name) for name in MEASUREMENTS):
            raise SystemExit(f"bench: nothing is named {word!r}. The names: {' '.join(MEASUREMENTS)}")
    return [name for name in MEASUREMENTS if not words or any(matches(word, name) for word in words)]


def measure(machine: Machine, names: list[str]) -> dict[str, list[Row]]:
    print(f"{machine.describe()}.\nThe baseline is the bare runtime unless a row names another.\n")
    print(terminal_line(HEADINGS))
    groups: dict[str, list[Row]] = {}
    for name in names:
        group = name.split("/")[0]
        if group not in groups:
            print(f"{GROUPS[group]} [{group}]", flush=True)
        for row in MEASUREMENTS[name](machine):
            groups.setdefault(group, []).append(row)
            print(terminal_line(row.cells()), flush=True)
    return groups


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/bench")
    parser.add_argument("--build", type=Path, required=True)
    parser.add_argument("--library", type=Path, required=True)
    parser.add_argument("names", nargs="*")
    options = parser.parse_args()

    machine = Machine(options.build.resolve(), options.library.resolve())
    groups = measure(machine, choose(options.names))
    judged = [row for rows in groups.values() for row in rows if row.target]
    misses = sum(row.misses for row in judged)
    print(f"\n{len(judged) - misses} of {len(judged)} targets hold. The device is simulated.")
    return 1 if misses else 0


if __name__ == "__main__":
    raise SystemExit(main())
