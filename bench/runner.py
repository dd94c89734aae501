"""Runs measuring programs in turn, and collects what they print."""

import json
import os
import subprocess
import tempfile
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path

from .figures import Figure

# As a variable's value: a new, empty directory for each run.
EMPTY = "{empty}"

# How many times the usual rounds it takes to call a miss, and the most that any comparison gets.
MISS_FACTOR = 3
MOST_FACTOR = 10

# By key, best first. The runner adds `process_ns` and `peak_bytes`, and the figures of a job of c_tests/clients.
Samples = dict[str, list[float]]


@dataclass(frozen=True)
class Job:
    command: list[str]
    preloads: list[str] = field(default_factory=list)
    variables: dict[str, str] = field(default_factory=dict)

    def given(self, *preloads: str, **variables: str) -> "Job":
        return replace(self, preloads=[*self.preloads, *preloads], variables=self.variables | variables)

    def run(self) -> dict[str, float]:
        with tempfile.TemporaryDirectory() as empty, tempfile.TemporaryFile("w+") as output:
            variables = {name: value.replace(EMPTY, empty) for name, value in self.variables.items()}
            figures = Path(empty, "figures.json")
            environment = (
                os.environ
                | variables
                | {"LD_PRELOAD": ":".join(self.preloads), "CLIENT_FIGURES": str(figures)}
            )
            process = subprocess.Popen(self.command, env=environment, stdout=output, stderr=output)
            _, status, usage = os.wait4(process.pid, 0)
            process.returncode = os.waitstatus_to_exitcode(status)
            output.seek(0)
            lines = output.read().splitlines()
            of_client = json.loads(figures.read_text()) if figures.exists() else {}
        # A warning means that the shim did something other than what is being measured.
        if process.returncode != 0 or any(line.startswith("hipshim: warn") for line in lines):
            raise SystemExit("\n".join([*lines, f"bench: {self} ended with status {process.returncode}"]))
        printed = {words[1]: float(words[2]) for words in map(str.split, lines) if words[:1] == ["bench"]}
        if "ms" in of_client:
            printed["ns"] = of_client["ms"] * 1e6
        return (
            of_client
            | printed
            | {
                "process_ns": (usage.ru_utime + usage.ru_stime) * 1e9,
                "peak_bytes": usage.ru_maxrss * 1024,
            }
        )


class Runner:
    """Measures on one runtime. `build` is that runtime's own directory, so no two share a cache."""

    def __init__(self, build: Path, shim: str | None, repeats: int) -> None:
        self.build = build
        self.paths: dict[str, str] = json.loads((build / "paths.json").read_text())
        self.shim = shim or self.paths["shim"]
        self.repeats = repeats

    def job(self, *command: object) -> Job:
        """A program on ROCm 7 over the simulated GPU, with no shim."""
        variables = {
            "AMD_COMGR_CACHE_DIR": str(self.build / "comgr-cache"),
            "XDG_CACHE_HOME": str(self.build / "caches"),
        }
        return Job([self.paths["launcher"], *map(str, command)], [], variables)

    def python_job(self, name: str) -> Job:
        return replace(self.job(), command=[self.paths["python"], f"{self.paths['clients']}/{name}_job.py"])

    def measure(self, *arguments: object) -> Job:
        return self.job(self.paths["measure"], *arguments)

    def measure_on_hip_6(self, name: str) -> Job | None:
        """Only one runtime's run makes these measurements."""
        if "measure_6.3" not in self.paths:
            return None
        job = replace(self.job(), command=[self.paths["measure_6.3"], name])
        return job.given(LD_LIBRARY_PATH=self.paths["hip_6.3"])

    def program(self, name: str, *arguments: object) -> Job:
        """One of the programs of c_tests/clients."""
        return self.job(f"{self.paths['programs']}/{name}-{self.paths['version']}", *arguments)

    def compare(self, jobs: list[Job], figures: Callable[..., Iterable[Figure]]) -> list[Figure]:
        """Runs the jobs in turn, and gives each one's samples to `figures`. A first run fills the caches that they keep."""
        for job in jobs:
            if not any(EMPTY in value for value in job.variables.values()):
                job.run()
        rounds: list[list[dict[str, float]]] = []
        while True:
            rounds.append([job.run() for job in jobs])
            found = list(
                figures(
                    *({key: sorted(run[key] for run in runs) for key in runs[0]} for runs in zip(*rounds))
                )
            )
            # A slow run is the machine's doing more often than a quick one, so a miss gets more rounds too.
            rounds_wanted = 1 if all(it.holds() for it in found) else MISS_FACTOR
            is_clear = all(it.is_settled() for it in found) and len(rounds) >= self.repeats * rounds_wanted
            if is_clear or len(rounds) >= self.repeats * MOST_FACTOR or self.repeats == 1:
                return found
