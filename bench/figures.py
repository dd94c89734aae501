"""Figures, their targets, and the table that shows them."""

from collections.abc import Iterable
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
    """Samples, best first, and how the shim's compare: at most `target` times the baseline, at least `target`
    times less, at most `target` more, or at most `target` itself."""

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
        """Whether the verdict would be the same without the best sample of either side."""
        places = product(range(min(2, len(self.baseline))), range(min(2, len(self.shim))))
        return len({self.meets_target(self.value(*place)) for place in places}) == 1

    def show(self, value: float) -> str:
        if self.kind == "at most":
            return amount(value, self.units)
        if self.kind == "more":
            return ("+" if value >= 0 else "") + amount(value, self.units)
        return number(value) + ("×" if self.kind == "times" else "× less")


def line(cells: Iterable[str]) -> str:
    return f"| {' | '.join(cells)} |"


HEADER = line(["Measure", "Bare", "hipshim", "Result", "Target", "Holds"]) + "\n" + "|---" * 6 + "|"


def row(figure: Figure) -> str:
    sides = [amount(samples[0], figure.units) for samples in (figure.baseline, figure.shim)]
    verdict = (
        ["", ""] if figure.target is None else [figure.show(figure.target), "yes" if figure.holds() else "NO"]
    )
    return line([figure.name, *sides, figure.show(figure.value()), *verdict])
