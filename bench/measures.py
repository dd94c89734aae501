"""The ways in which two sets of samples are compared."""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from .figures import COUNT, SIZE, TIME, Figure, Kind, Units
from .runner import EMPTY, Job, Runner, Samples

Rows = Iterator[Figure]


class Measure(NamedTuple):
    """One key of the samples, and how the shim's should compare with the bare runtime's."""

    name: str
    key: str
    units: Units
    kind: Kind
    target: float | None = None

    def figure(self, subject: str, bare: Samples, shim: Samples) -> Figure:
        name = f"{subject}: {self.name}" if self.name else subject
        return Figure(name, bare[self.key][:2], shim[self.key][:2], self.units, self.kind, self.target)

    def figures(self, subject: str, bare: Samples, shim: Samples) -> list[Figure]:
        return [self.figure(subject, bare, shim)]


time = partial(Measure, "time", "ns", TIME)
memory = partial(Measure, "memory", "peak_bytes", SIZE)
real_loads = partial(Measure, "real loads", "loads", COUNT)


def beside_bare(runner: Runner, subject: str, job: Job, *measures: Measure, **settings: str) -> list[Figure]:
    jobs = [job, job.given(runner.shim, **settings)]
    return runner.compare(jobs, lambda *sides: (measure.figure(subject, *sides) for measure in measures))


def first_and_later(
    runner: Runner, subject: str, job: Job, first: list[Measure], later: list[Measure], **settings: str
) -> list[Figure]:
    """With the shim's cache empty, and with it warm."""

    def figures(bare: Samples, empty: Samples, warm: Samples) -> Rows:
        yield from (measure.figure(f"{subject}, first run", bare, empty) for measure in first)
        yield from (measure.figure(f"{subject}, later", bare, warm) for measure in later)

    shimmed = job.given(runner.shim, **settings)
    own_cache = runner.build / "caches/hipshim-kernels" / "".join(filter(str.isalnum, subject))
    jobs = [job, shimmed.given(XDG_CACHE_HOME=EMPTY), shimmed.given(XDG_CACHE_HOME=str(own_cache))]
    return runner.compare(jobs, figures)


def ten_times(name: str, time_key: str, memory_key: str, *samples: Samples) -> Rows:
    """The worst of some pairs of samples, of a small job and of one that is ten times as large."""
    for measure in [
        Measure("time", time_key, TIME, "times", 12),
        Measure("memory", memory_key, SIZE, "times", 12),
    ]:
        # A ratio of next to nothing says nothing.
        floored = [{measure.key: [max(value, 1e4) for value in each[measure.key]]} for each in samples]
        figures = [measure.figure(name, *pair) for pair in zip(floored[::2], floored[1::2])]
        yield max(figures, key=Figure.value)
