"""The command and the Python package, each on a small input and on one that is ten times as large."""

import json
import shutil
import sys
from dataclasses import replace
from functools import partial
from pathlib import Path

from .figures import SIZE, TIME
from .measures import Measure, Rows, ten_times
from .runner import Job, Runner


def tree(runner: Runner, packages: int) -> Path:
    """Each package has a library, a code object, a compressed bundle and 20 other files. A wheel of it lies beside it."""
    root = runner.build / f"tree-{packages}"
    if not root.exists():
        kernels = Path(runner.paths["kernels"])
        for package in (root / f"package{number}" for number in range(packages)):
            package.mkdir(parents=True)
            for file in runner.paths["library"], kernels / "bench.hsaco", kernels / "bench.v2.zstd":
                shutil.copy(file, package)
            for number in range(20):
                (package / f"module{number}.py").write_text("import os\n" * 100)
        Path(shutil.make_archive(str(root), "zip", root)).rename(root.with_suffix(".whl"))
    return root


def reports(runner: Runner, ranks: int) -> list[Path]:
    """JAX's report, as each rank of a job would write it. Every rank compiles modules of its own."""
    directory = runner.build / f"reports-{ranks}"
    if not directory.exists():
        directory.mkdir()
        original = directory / "original"
        runner.python_job("jax").given(runner.shim, HIPSHIM_REPORT=str(original)).run()
        report = json.loads(original.read_text())
        for rank in range(ranks):
            report["processes"][0] |= {"rank": rank, "pid": rank}
            for module in report["modules"]:
                module["key"] = f"{rank:08x}{module['key'][8:]}"
            (directory / f"{rank}.json").write_text(json.dumps(report, indent=2))
    return sorted(directory.glob("*.json"))


def tools(runner: Runner) -> Rows:
    def command(*arguments: object) -> Job:
        return Job([runner.paths["command"], *map(str, arguments)])

    def grown(name: str, jobs: list[Job]) -> Rows:
        jobs = [replace(job, command=[runner.paths["peak"], *job.command]) for job in jobs]
        yield from runner.compare(jobs, partial(ten_times, name, "process_ns", "own_peak_bytes"))

    for subcommand in ["check", "--target=gfx90a"], ["inspect"]:
        for kind, suffix in ("tree", ""), ("wheel", ".whl"):
            jobs = [
                command(*subcommand, tree(runner, packages).with_suffix(suffix)) for packages in (50, 500)
            ]
            yield from grown(f"`{subcommand[0]}`, {kind} of 500 packages beside 50", jobs)
    yield from grown(
        "`report`, 1,000 ranks beside 100", [command("report", *reports(runner, it)) for it in (100, 1000)]
    )

    package = str(Path(__file__).parents[1] / "python")
    jobs = [
        Job([sys.executable, "-c", line]).given(runner.shim, PYTHONPATH=package)
        for line in ("pass", "import hipshim")
    ]
    yield from runner.compare(
        jobs, partial(Measure("time", "process_ns", TIME, "more").figures, "`import hipshim`")
    )

    added = Measure("memory", "peak_bytes", SIZE, "more", 5e6)
    for client, name in ("cupy", "CuPy"), ("jax", "JAX"):
        job = runner.python_job(client)
        jobs = [job.given(runner.shim), replace(job, command=[*command("run", "--").command, *job.command])]
        yield from runner.compare(jobs, partial(added.figures, f"`run` on {name}, beside the preload"))
