"""What a row of results holds, and how rows are printed."""

import operator
from dataclasses import dataclass
from typing import Literal

Unit = Literal["ns", "B", ""]
STEPS = {"ns": ["ns", "µs", "ms", "s"], "B": ["B", "KB", "MB", "GB"], "": [""]}
RELATIONS = {"≥": operator.ge, "≤": operator.le, "<": operator.lt, ">": operator.gt}


def digits(value: float) -> str:
    return (
        f"{value:,.0f}" if abs(value) >= 99.95 else f"{value:.1f}" if abs(value) >= 9.995 else f"{value:.2f}"
    )


def quantity(value: float, unit: Unit) -> str:
    names = STEPS[unit]
    step = 0
    while abs(value) >= 999.5 and step + 1 < len(names):
        value, step = value / 1000, step + 1
    is_whole = unit != "ns" and step == 0
    return f"{f'{value:,.0f}' if is_whole else digits(value)} {names[step]}".strip()


@dataclass(frozen=True)
class Row:
    """`shim` beside `baseline`, which is the bare runtime unless the title says otherwise."""

    title: str
    baseline: float | None
    shim: float
    result: Literal["faster", "less", "ratio", "added"]
    target: tuple[str, float] | None = None
    unit: Unit = "ns"
    may_miss: bool = False

    @property
    def value(self) -> float:
        if self.result == "added" or self.baseline is None:
            return self.shim - (self.baseline or 0)
        return self.shim / self.baseline if self.result == "ratio" else self.baseline / self.shim

    @property
    def misses(self) -> bool:
        return self.target is not None and not RELATIONS[self.target[0]](self.value, self.target[1])

    def cells(self) -> list[str]:
        if self.baseline is None:
            result = quantity(self.value, self.unit)
        elif self.result == "added":
            result = ("+" if self.value >= 0 else "") + quantity(self.value, self.unit)
        else:
            result = f"{digits(self.value)}×" + ("" if self.result == "ratio" else f" {self.result}")
        target = holds = ""
        if self.target:
            relation, limit = self.target
            bound = quantity(limit, self.unit).replace(".00", "") if self.result == "added" else f"{limit:g}×"
            target = f"{relation} {bound}"
            holds = "yes" if not self.misses else "no, known" if self.may_miss else "NO"
        baseline = "" if self.baseline is None else quantity(self.baseline, self.unit)
        return [self.title, baseline, quantity(self.shim, self.unit), result, target, holds]


HEADINGS = ["Measure", "Baseline", "hipshim", "Result", "Target", "Holds"]


def terminal_line(cells: list[str]) -> str:
    return "  {:<60}{:>9}{:>10}{:>16}{:>11}  {}".format(*cells).rstrip()


def markdown_table(groups: dict[str, list[Row]]) -> str:
    lines = [HEADINGS, ["---", "--:", "--:", "--:", "--:", "---"]]
    for title, rows in groups.items():
        lines += [[f"**{title}**", *[""] * (len(HEADINGS) - 1)], *(row.cells() for row in rows)]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)
