"""Figures, their targets, and the tables that show them."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

TIME = [(1e9, "s"), (1e6, "ms"), (1e3, "µs"), (1.0, "ns")]
SIZE = [(1e9, "GB"), (1e6, "MB"), (1e3, "KB"), (1.0, "B")]
COUNT = [(1.0, "")]
Units = list[tuple[float, str]]


def number(value: float) -> str:
    return f"{value:.0f}" if abs(value) >= 99.95 else f"{value:.3g}"


def amount(value: float, units: Units) -> str:
    scale, name = next((unit for unit in units if abs(value) >= unit[0]), units[-1])
    return f"{number(value / scale)} {name}".rstrip()


@dataclass
class Figure:
    """Samples, best first, and how the shim's compare: at most `target` times the baseline, at least `target`
    times less, or at most `target` more."""

    baseline: list[float]
    shim: list[float]
    units: Units
    kind: Literal["times", "less", "more"]
    target: float | None = None

    def value(self, baseline: float) -> float:
        if self.kind == "more":
            return self.shim[0] - baseline
        return self.shim[0] / baseline if self.kind == "times" else baseline / self.shim[0]

    def show(self, value: float) -> str:
        if self.kind == "more":
            return ("+" if value >= 0 else "") + amount(value, self.units)
        return number(value) + ("×" if self.kind == "times" else "× less")

    def holds(self) -> str:
        """It is "noise" if the target would hold against the baseline's second best sample."""
        if self.target is None:
            return ""
        for answer, baseline in zip(["yes", "noise"], self.baseline):
            value = self.value(baseline)
            if value >= self.target if self.kind == "less" else value <= self.target:
                return answer
        return "NO"


def line(cells: Iterable[str]) -> str:
    return f"| {' | '.join(cells)} |"


def header(*names: str) -> str:
    return f"{line(names)}\n{'|---' * len(names)}|"


HEADER = header("Measure", "Bare", "hipshim", "Result", "Target", "Holds")
PRODUCTS_HEADER = header(
    "First products",
    "Module calls",
    "Whole run",
    "Real loads",
    "Code on device",
    "In `hipMemGetInfo`",
    "Peak memory",
    "Holds",
)


def joined(texts: Iterable[str]) -> str:
    """With a unit that all share written once, and a text that all share too."""
    parts = list(texts)
    if len(set(parts)) == 1:
        return parts[0]
    unit = parts[-1].partition(" ")[2]
    if unit and all(part.endswith(f" {unit}") for part in parts):
        return " / ".join(part.partition(" ")[0] for part in parts) + f" {unit}"
    return " / ".join(parts)


def row(name: str, *figures: Figure) -> str:
    return line(
        [
            name,
            joined(amount(figure.baseline[0], figure.units) for figure in figures),
            joined(amount(figure.shim[0], figure.units) for figure in figures),
            joined(figure.show(figure.value(figure.baseline[0])) for figure in figures),
            joined("" if figure.target is None else figure.show(figure.target) for figure in figures),
            joined(figure.holds() for figure in figures),
        ]
    )


def products_row(name: str, columns: dict[str, tuple[Figure, Figure]]) -> str:
    """Each column is the bare figure, then the shim's with its cache empty and warm."""
    cells = [
        joined(amount(samples[0], empty.units) for samples in (empty.baseline, empty.shim, warm.shim))
        if empty.baseline[0]
        else ""
        for empty, warm in columns.values()
    ]
    checked = [
        (f"{column} {state}", figure.holds())
        for column, pair in columns.items()
        for state, figure in zip(["empty", "warm"], pair)
        if figure.baseline[0] and figure.target
    ]
    misses = [f"{what}: {holds}" for what, holds in checked if holds != "yes"]
    return line([name, *cells, "; ".join(misses) or ("yes" if checked else "")])
