"""Draws the chart of load times, as SVG."""

import math

from rows import Row, digits

WIDTH, LEFT, RIGHT, TOP, ROW_HEIGHT = 820, 120, 610, 112, 32
TICKS = ["1 µs", "10 µs", "100 µs", "1 ms", "10 ms", "100 ms", "1 s"]
FIRST_TICK_NS, MARGIN_DECADES = 1000, 0.4
INK, MUTED, GRID, FIRST, REPEAT = "#1f2328", "#59636e", "#e4e8ec", "#c2570c", "#0969da"


def x_of(ns: float) -> float:
    decades = math.log10(ns / FIRST_TICK_NS) + MARGIN_DECADES
    return round(LEFT + (RIGHT - LEFT) * decades / (len(TICKS) - 1 + 2 * MARGIN_DECADES), 1)


def text(x: float, y: float, words: str, anchor: str = "start", colour: str = INK, more: str = "") -> str:
    return f'<text x="{x}" y="{y + 4}" text-anchor="{anchor}" fill="{colour}"{more}>{words}</text>'


def line(x1: float, y1: float, x2: float, y2: float, colour: str) -> str:
    return f'<path d="M{x1} {y1}L{x2} {y2}" stroke="{colour}"/>'


def ring(x: float, y: float) -> str:
    return f'<circle cx="{x}" cy="{y}" r="8" fill="white" stroke="{MUTED}" stroke-width="1.5"/>'


def dot(x: float, y: float, colour: str) -> str:
    return f'<circle cx="{x}" cy="{y}" r="4.5" fill="{colour}"/>'


def draw(loads: list[tuple[Row, Row]], hip_version: str) -> str:
    """`loads` has the rows of the first load and the repeat load of each object."""
    bottom = TOP + ROW_HEIGHT * len(loads)
    first_column, repeat_column, key = RIGHT + 60, WIDTH - 20, TOP - 22
    parts = [
        '<rect width="100%" height="100%" rx="6" fill="white"/>',
        text(20, 26, "Time of one hipModuleLoadData", more=' font-size="17" font-weight="bold"'),
        text(20, 48, f"HIP {hip_version} over a simulated GPU, best of many, on a log scale", colour=MUTED),
        ring(LEFT + 8, key) + text(LEFT + 22, key, "bare runtime"),
        dot(LEFT + 140, key, FIRST) + text(LEFT + 150, key, "hipshim, first load"),
        dot(LEFT + 300, key, REPEAT) + text(LEFT + 310, key, "hipshim, repeat load"),
        text(first_column, key, "first load", "end", FIRST),
        text(repeat_column, key, "repeat load", "end", REPEAT),
    ]
    for decade, tick in enumerate(TICKS):
        x = x_of(FIRST_TICK_NS * 10**decade)
        parts += [line(x, TOP, x, bottom, GRID), text(x, bottom + 14, tick, "middle", MUTED)]
    for index, (first, repeat) in enumerate(loads):
        y = TOP + ROW_HEIGHT * (index + 0.5)
        bare = x_of(first.shim / first.value)
        parts += [
            text(LEFT - 14, y, first.title, "end"),
            line(x_of(repeat.shim), y, bare, y, MUTED),
            ring(bare, y) + dot(x_of(first.shim), y, FIRST) + dot(x_of(repeat.shim), y, REPEAT),
            text(first_column, y, f"{digits(first.value)}×", "end", FIRST),
            text(repeat_column, y, f"{digits(repeat.value)}× faster", "end", REPEAT),
        ]
    size = f'width="{WIDTH}" height="{bottom + 38}" viewBox="0 0 {WIDTH} {bottom + 38}"'
    opening = f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="13">'
    return "\n".join([opening, *parts, "</svg>\n"])
