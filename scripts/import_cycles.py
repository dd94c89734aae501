"""Fails if the files of a crate, or its top-level modules, import each other in a cycle."""

import graphlib
import re
import sys
from collections.abc import Iterator
from pathlib import Path

Module = tuple[str, ...]


def expand(tree: str) -> list[str]:
    """The paths in a use tree such as `a::{b, c::{self, d}}`."""
    while inner := re.search(r"([\w:]*)\{([^{}]*)\}", tree):
        paths = [inner[1] + item.strip() for item in inner[2].split(",") if item.strip()]
        tree = tree.replace(inner[0], ",".join(paths), 1)
    return [path.strip().split(" as ")[0].removesuffix("::self") for path in tree.split(",")]


class Crate:
    def __init__(self, source: Path) -> None:
        self.files: dict[Module, str] = {}
        for path in source.rglob("*.rs"):
            parts = path.relative_to(source).with_suffix("").parts
            if "tests" not in parts:
                code = re.sub(r"//.*", "", path.read_text()).split("#[cfg(test)]\nmod tests {")[0]
                self.files[parts[:-1] if parts[-1] in ("mod", "lib", "main") else parts] = code

    def paths(self, module: Module, pattern: str) -> Iterator[Module]:
        """The absolute paths within the crate that `pattern` finds in a module."""
        for tree in re.findall(pattern, self.files[module]):
            for first, *rest in (path.split("::") for path in expand(tree)):
                start = {"crate": (), "super": module[:-1], "self": module}.get(first, (*module, first))
                if start in self.files:
                    yield (*start, *rest)

    def definer(self, path: Module) -> Module:
        """The file that defines an item, past any re-exports."""
        module = next(path[:end] for end in range(len(path), -1, -1) if path[:end] in self.files)
        for exported in self.paths(module, r"pub(?:\(\w+\))? use ([^;]+);"):
            if exported[-1:] == path[len(module) : len(module) + 1]:
                return self.definer(exported)
        return module

    def imports(self) -> dict[Module, set[Module]]:
        patterns = [r"(?m)^\s*use ([^;]+);", r"(?<!use )\b((?:crate|super)(?:::\w+)+)"]
        return {
            module: {self.definer(path) for pattern in patterns for path in self.paths(module, pattern)}
            for module in self.files
        }


def main() -> int:
    cycles = 0
    for source in [Path("src"), *sorted(Path("crates").glob("*/src"))]:
        imports = Crate(source).imports()
        for depth in (1, None):
            graph: dict[Module, set[Module]] = {}
            for module, used in imports.items():
                graph.setdefault(module[:depth], set()).update({it[:depth] for it in used} - {module[:depth]})
            try:
                graphlib.TopologicalSorter(graph).prepare()
            except graphlib.CycleError as error:
                print(
                    f"{source}: import cycle:", " <- ".join("::".join(it) or "crate" for it in error.args[1])
                )
                cycles += 1
    return min(cycles, 1)


if __name__ == "__main__":
    sys.exit(main())
