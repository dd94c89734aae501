"""Runs the chosen measurements and prints their rows. scripts/bench builds what they need and calls this."""

import argparse
import itertools
from dataclasses import replace
from pathlib import Path

import chart
from machine import Machine
from measurements import GROUPS, KNOWN_MISSES, MEASUREMENTS
from rows import HEADINGS, Row, markdown_table, terminal_line

MARK = "<!-- scripts/bench --write -->"
CHARTED = ["4KB", "triton", "300KB", "1MB", "compressed", "10MB", "100MB"]


def choose(words: list[str]) -> list[str]:
    """A word is a whole name, or its part before or after the slash."""

    def matches(word: str, name: str) -> bool:
        return word in (name, *name.split("/"))

    for word in words:
        if not any(matches(word, name) for name in MEASUREMENTS):
            raise SystemExit(f"bench: nothing is named {word!r}. The names: {' '.join(MEASUREMENTS)}")
    return [name for name in MEASUREMENTS if not words or any(matches(word, name) for word in words)]


def group_title(name: str) -> str:
    return str(GROUPS[name.split("/")[0]])


def measure(machine: Machine, names: list[str]) -> dict[str, list[Row]]:
    print(f"{machine.describe()}.\nThe baseline is the bare runtime unless a row names another.\n")
    print(terminal_line(HEADINGS))
    results: dict[str, list[Row]] = {}
    for title, members in itertools.groupby(names, group_title):
        print(title, flush=True)
        for name in members:
            known = KNOWN_MISSES.get(name.split("/")[0], set())
            results[name] = [replace(row, may_miss=row.title in known) for row in MEASUREMENTS[name](machine)]
            print("\n".join(terminal_line(row.cells()) for row in results[name]), flush=True)
    return results


def write(page: Path, machine: Machine, results: dict[str, list[Row]]) -> None:
    """Replaces the figures between the page's two marks, and the chart beside the page."""
    groups: dict[str, list[Row]] = {}
    for name, rows in results.items():
        groups.setdefault(group_title(name), []).extend(rows)
    before, _, after = page.read_text().split(MARK)
    figures = f"{machine.describe()}.\n\n{markdown_table(groups)}"
    page.write_text(f"{before}{MARK}\n{figures}\n{MARK}{after}")
    loads = [(results[f"first/{name}"][0], results[f"repeat/{name}"][0]) for name in CHARTED]
    page.with_suffix(".svg").write_text(chart.draw(loads, machine.hip_version))


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/bench")
    parser.add_argument("--build", type=Path, required=True)
    parser.add_argument("--library", type=Path, required=True)
    parser.add_argument("--write", type=Path)
    parser.add_argument("names", nargs="*")
    options = parser.parse_intermixed_args()
    if options.write and options.names:
        raise SystemExit("bench: --write measures everything, so it takes no names")

    machine = Machine(options.build.resolve(), options.library.resolve())
    results = measure(machine, choose(options.names))
    if options.write:
        write(options.write, machine, results)
    judged = [row for rows in results.values() for row in rows if row.target]
    misses = sum(row.misses for row in judged)
    print(f"\n{len(judged) - misses} of {len(judged)} targets hold. The device is simulated.")
    return 1 if any(row.misses and not row.may_miss for row in judged) else 0


if __name__ == "__main__":
    raise SystemExit(main())
