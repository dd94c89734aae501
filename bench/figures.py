"""Figures, their targets, and the table that shows them."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import product
from typing import Literal

TIME = [(1e9, "s"), (1e6, "ms"), (1e3, "µs"), (1.0, "ns")]
SIZE = [(1e9, "GB"), (1e6, "MB"), (1e3, "KB"), (1.0, "B")]
COUNT = [(1.0, "")]
Units = list[tuple[float, str]]
Kind = Literal["times", "less", "more", "at most"]


def number(value: float) -> str:
    return f"{value:.0f}" if abs(value) >= 99.95 else f"{value:.3g}"


def amount(value: float, units: Units) -> str:
    scale, name = next((unit for unit in units if abs(value) >= unit[0]), units[-1])
    return f"{number(value / scale)} {name}".rstrip()


@dataclass
class Figure:
    """How the shim's samples compare: at most `target` times the baseline, at least `target` times less, at most
    `target` more, or at most `target` itself. Each side's first sample counts, and the rest confirm it."""

    name: str
    baseline: list[float]
    shim: list[float]
    units: Units
    kind: Kind
    target: float | None = None

    def value(self, baseline: int = 0, shim: int = 0) -> float:
        """Of the samples at these places."""
        theirs, ours = self.baseline[baseline], self.shim[shim]
        if self.kind == "at most":
            return ours
        if self.kind == "more":
            return ours - theirs
        return ours / theirs if self.kind == "times" else theirs / ours

    def meets_target(self, value: float) -> bool:
        return self.target is None or (value >= self.target if self.kind == "less" else value <= self.target)

    def holds(self) -> bool:
        return self.meets_target(self.value())

    def is_settled(self) -> bool:
        """Whether the verdict would be the same with any other sample of either side."""
        places = product(range(len(self.baseline)), range(len(self.shim)))
        return len({self.meets_target(self.value(*place)) for place in places}) == 1

    def show(self, value: float) -> str:
        if self.kind == "at most":
            return amount(value, self.units)
        if self.kind == "more":
            return ("+" if value >= 0 else "") + amount(value, self.units)
        return number(value) + ("×" if self.kind == "times" else "× less")


def line(cells: Iterable[str]) -> str:
    return f"|{'|'.join(cells)}|"


def table(by_runtime: dict[str, list[Figure]]) -> Iterator[str]:
    """A row for each measure. Both sides are shown for the last runtime that has it, and the result for each."""
    yield line(["Measure", "Bare", "hipshim", *(f"HIP {name}" for name in by_runtime), "Target", "Holds"])
    yield line(["---"] * (5 + len(by_runtime)))
    named = [{figure.name: figure for figure in figures} for figures in by_runtime.values()]
    for name in dict.fromkeys(name for figures in named for name in figures):
        each = [figures.get(name) for figures in named]
        measured = [figure for figure in each if figure]
        last = measured[-1]
        sides = [amount(samples[0], last.units) for samples in (last.baseline, last.shim)]
        results = [figure.show(figure.value()) if figure else "" for figure in each]
        holds = "yes" if all(figure.holds() for figure in measured) else "NO"
        verdict = ["", ""] if last.target is None else [last.show(last.target), holds]
        yield line([name, *sides, *results, *verdict])
