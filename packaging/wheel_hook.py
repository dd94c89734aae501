"""Fills the wheel: builds the library and the command with cargo, and picks the tag that they really meet."""

from __future__ import annotations

import os
import platform
import re
import shutil
import subprocess
from pathlib import Path
from typing import Any

from elftools.elf.elffile import ELFFile
from hatchling.builders.hooks.plugin.interface import BuildHookInterface

# What manylinux_2_28 lets a binary assume, of the little that Rust's standard library links.
LIBRARIES = re.compile(r"lib(c|dl|gcc_s|m|pthread|rt|util)\.so\.\d|ld-linux-.*")
NEWEST_VERSIONS = {"GLIBC": (2, 28), "GCC": (7, 0, 0)}


def version_is_old_enough(name: str) -> bool:
    match = re.fullmatch(r"(GLIBC|GCC)_([\d.]+)", name)
    return match is not None and tuple(map(int, match[2].split("."))) <= NEWEST_VERSIONS[match[1]]


def meets_manylinux(binary: Path) -> bool:
    with binary.open("rb") as file:
        elf: Any = ELFFile(file)
        libraries = [tag.needed for tag in elf.get_section_by_name(".dynamic").iter_tags("DT_NEEDED")]
        needs = elf.get_section_by_name(".gnu.version_r")
        versions = [version.name for _, group in needs.iter_versions() for version in group] if needs else []
    return (
        bool(versions)
        and all(map(version_is_old_enough, versions))
        and all(map(LIBRARIES.fullmatch, libraries))
    )


def build_with_cargo(root: Path) -> Path:
    """Returns the directory that holds the library, the command and NOTICES."""
    cargo_home = Path(os.environ.get("CARGO_HOME") or Path.home() / ".cargo")
    cargo = shutil.which("cargo") or shutil.which("cargo", path=str(cargo_home / "bin"))
    if cargo is None:
        raise SystemExit("Building hipshim from source needs Rust's cargo. Install Rust, or a hipshim wheel.")
    target = root / (os.environ.get("CARGO_TARGET_DIR") or "target")
    command = [cargo, "build", "--release", "--workspace", "--locked", "--target-dir", str(target)]
    subprocess.run(command, cwd=root, check=True)
    built = target / "release"
    subprocess.run(["sh", "packaging/notices", str(built / "NOTICES"), *command], cwd=root, check=True)
    return built


class CargoHook(BuildHookInterface):  # type: ignore[misc]  # hatchling is not installed for the linters
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        built = build_with_cargo(Path(self.root))
        command, library = built / "hipshim", built / "libhipshim.so"
        build_data["shared_scripts"][str(command)] = command.name
        # Where the command looks, relative to itself.
        build_data["shared_data"][str(library)] = f"lib/hipshim/{library.name}"
        build_data["shared_data"][str(built / "NOTICES")] = "share/doc/hipshim/NOTICES"

        system = "manylinux_2_28" if meets_manylinux(command) and meets_manylinux(library) else "linux"
        build_data["tag"] = f"py3-none-{system}_{platform.machine()}"
        build_data["pure_python"] = False
