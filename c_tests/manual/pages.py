"""Usage: pages.py EXAMPLE. Prints a code block of the manual, so that a test can run the page's own text.

A block is named by its page and heading, as in a link: PAGE#ANCHOR. The second there is PAGE#ANCHOR/2.
"""

import re
import sys
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]

FENCE = re.compile(r"^( *)(```+|~~~+)[^\n]*\n(.*?)^ *\2 *$", re.MULTILINE | re.DOTALL)
HEADING = re.compile(r"^#+ (.*)", re.MULTILINE)


@dataclass
class Page:
    prose: str = ""  # all but the code blocks
    anchors: list[str] = field(default_factory=list)
    blocks: dict[str, str] = field(default_factory=dict)

    def add_prose(self, text: str) -> None:
        self.prose += text
        for heading in HEADING.findall(text):
            self.anchors.append(re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-"))


def read(path: Path) -> Page:
    page, text, position = Page(), path.read_text(encoding="utf-8"), 0
    seen: Counter[str] = Counter()
    for fence in FENCE.finditer(text):
        page.add_prose(text[position : fence.start()])
        position = fence.end()
        name = f"{path.relative_to(ROOT)}#{page.anchors[-1]}"
        seen[name] += 1
        ordinal = f"/{seen[name]}" if seen[name] > 1 else ""
        page.blocks[name + ordinal] = re.sub(f"(?m)^{fence[1]}", "", fence[3])
    page.add_prose(text[position:])
    return page


def examples() -> dict[str, str]:
    return {name: text for path in PAGES for name, text in read(path).blocks.items()}


def example(name: str) -> str:
    known = examples()
    if name not in known:
        raise LookupError(f"the manual has no code block {name}, only: {' '.join(known)}")
    return known[name]


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    try:
        print(example(sys.argv[1]), end="")
    except LookupError as error:
        sys.exit(f"pages.py: {error}")
