"""Runs measuring programs in turn, and collects what they print."""

import json
import os
import subprocess
import tempfile
from dataclasses import dataclass, field, replace
from pathlib import Path

# As a variable's value: a new, empty directory for each run.
EMPTY = "{empty}"

# Rounds that take longer than this are repeated less often.
ROUND_NS = 4e9

# By key, best first. The runner adds `process_ns` and `peak_bytes`, and `ns` from a job of c_tests/clients.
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
        return printed | {
            "process_ns": (usage.ru_utime + usage.ru_stime) * 1e9,
            "peak_bytes": usage.ru_maxrss * 1024,
        }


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

    def compare(self, *jobs: Job, more: int = 1) -> list[Samples]:
        """Runs the jobs in turn, `more` times as often as usual. A first run fills the caches that they keep."""
        for job in jobs:
            if not any(EMPTY in value for value in job.variables.values()):
                job.run()
        rounds: list[list[dict[str, float]]] = []
        wanted, spent_ns = self.repeats * more, 0.0
        while len(rounds) < wanted and spent_ns < wanted * ROUND_NS:
            rounds.append([job.run() for job in jobs])
            spent_ns += sum(run["process_ns"] for run in rounds[-1])
        return [{key: sorted(run[key] for run in runs) for key in runs[0]} for runs in zip(*rounds)]
