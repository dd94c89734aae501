#!/usr/bin/env python3
"""Redraws docs/summary.svg from CuPy on the simulated GPU. Run scripts/test-clients first, to build it."""

import contextlib
import html
import os
import pty
import re
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
BUILD = ROOT / "build/sim"
JOB = ROOT / "c_tests/clients/cupy_job.py"

STYLES = {
    "0": "",
    "1": 'font-weight="bold" fill="#ffffff"',
    "2": 'fill="#8b949e"',
    "31": 'fill="#ff7b72"',
    "32": 'fill="#56d364"',
    "33": 'fill="#e3b341"',
    "36": 'fill="#56d4dd"',
}
COLOUR = re.compile(r"\x1b\[(\d+)m")
CELL_WIDTH, LINE_HEIGHT, MARGIN = 8.5, 19, 16


def summary_on_a_terminal() -> str:
    screen, terminal = pty.openpty()
    command: list[str | Path] = [BUILD / "bin/hipshim", "run", "--", BUILD / "client-python", JOB]
    subprocess.run(
        command, stdout=subprocess.DEVNULL, stderr=terminal, env=os.environ | {"TERM": "xterm"}, check=True
    )
    os.close(terminal)
    shown = b""
    with contextlib.suppress(OSError):  # a terminal ends with an error
        while chunk := os.read(screen, 4096):
            shown += chunk
    return shown.decode()


def draw_line(number: int, line: str) -> str:
    parts = ["0", *COLOUR.split(line)]
    spans = [
        f"<tspan {STYLES[code]}>{html.escape(text)}</tspan>"
        for code, text in zip(parts[::2], parts[1::2])
        if text
    ]
    y = MARGIN + (number + 1) * LINE_HEIGHT - 5
    return f'<text x="{MARGIN}" y="{y}" xml:space="preserve">{"".join(spans)}</text>\n'


def main() -> None:
    lines = [f"$ hipshim run -- python {JOB.name}", *summary_on_a_terminal().splitlines()]
    width = round(max(len(COLOUR.sub("", line)) for line in lines) * CELL_WIDTH) + 2 * MARGIN
    height = len(lines) * LINE_HEIGHT + 2 * MARGIN
    (ROOT / "docs/summary.svg").write_text(
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" fill="#d0d7de"\n'
        '  font-family="DejaVu Sans Mono, Menlo, Consolas, monospace" font-size="14">\n'
        "<title>The summary that hipshim run prints</title>\n"
        '<rect width="100%" height="100%" rx="8" fill="#0d1117"/>\n'
        f"{''.join(draw_line(number, line) for number, line in enumerate(lines))}</svg>\n"
    )


if __name__ == "__main__":
    main()
