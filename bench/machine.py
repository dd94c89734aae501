"""Runs the measuring programs on the simulated GPU."""

import json
import os
import re
import subprocess
from pathlib import Path

from objects import Objects


class Machine:
    def __init__(self, build: Path, library: Path) -> None:
        tools = json.loads((build / "tools.json").read_text())
        self.build = build
        self.library = library
        self.hip_version: str = tools["hip_version"]
        self.hip_folder: str = tools["hip_folder"]
        self.objects = Objects(build / "objects", tools["clang"], tools["bundler"])

    def run(self, program: str, *arguments: object, **variables: str) -> str:
        preloaded = {"LD_LIBRARY_PATH": self.hip_folder, "LD_PRELOAD": str(self.library)}
        command = [str(self.build / program), *map(str, arguments)]
        done = subprocess.run(
            command, env=os.environ | preloaded | variables, stdout=subprocess.PIPE, text=True
        )
        if done.returncode != 0:
            raise SystemExit(f"bench: {' '.join(command[:4])} ended with status {done.returncode}")
        return done.stdout

    def measure(self, *arguments: object, **variables: str) -> list[float]:
        return [float(word) for word in self.run("bench_measure", *arguments, **variables).split()]

    def describe(self) -> str:
        model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
        processor = model[1] if model else os.uname().machine
        system = f"Linux {'.'.join(os.uname().release.split('.')[:2])}, {os.confstr('CS_GNU_LIBC_VERSION')}"
        cores = len(os.sched_getaffinity(0))
        switch = Path("/sys/kernel/mm/transparent_hugepage/enabled")
        mode = re.search(r"\[(.*)\]", switch.read_text() if switch.exists() else "")
        system += f"; transparent huge pages: {mode[1] if mode else 'never'}"
        return f"HIP {self.hip_version} over a simulated GPU; {processor}, {cores} cores; {system}"
