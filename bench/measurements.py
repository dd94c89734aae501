"""Every measurement by name, with its rows and their targets."""

import os
import shutil
import subprocess
import time
from collections.abc import Callable, Iterator
from functools import partial

from machine import Machine
from rows import Row

Rows = Iterator[Row]
COPIED_UP_TO = 2 << 20
FIRST_LOAD = ("≤", 1.1)
NO_THREAD_CACHE = {"GLIBC_TUNABLES": "glibc.malloc.tcache_count=0"}  # its free blocks count as in use
FLAT = ("≤", 1.25)
REPEAT_SPEEDUPS = {"4KB": 30, "300KB": 100, "10MB": 25}
LABELS = {
    "4KB": "4 KB",
    "triton": "Triton",
    "300KB": "300 KB",
    "compressed": "Compressed",
    "bundle": "Four targets",
    "1MB": "1 MB",
    "10MB": "10 MB",
    "100MB": "100 MB",
    "10MB-sparse": "10 MB sparse",
    "10MB-dense": "10 MB dense",
}
BY_PATH = ["4KB", "1MB", "10MB"]
NAMES_IN_TURN = 400


def label(name: str, route: str) -> str:
    return LABELS[name] + (" by path" if route == "path" else "")


def repeat_load(name: str, route: str, machine: Machine) -> Rows:
    code = machine.objects.get(name)
    bare, shim, memcmp, second = machine.measure("repeat-load", route, code.path)
    speedup = REPEAT_SPEEDUPS.get(name.split("-")[0])
    target = ("≥", speedup) if speedup else None
    yield Row(label(name, route), bare, shim, "faster", target)
    if name in ("1MB", "10MB", "100MB"):
        yield Row(f"{label(name, route)}, beside memcmp", memcmp, shim, "ratio", ("≤", 4))
    if name in ("4KB", "300KB", "compressed", "10MB") and route == "memory":
        yield Row(f"{label(name, route)}, the second load alone", bare, second, "faster", target)


def first_load(name: str, route: str, machine: Machine) -> Rows:
    code = machine.objects.get(name)
    bare, shim, bare_used, shim_used = machine.measure("first-load", route, code.path, code.kernel)
    yield Row(label(name, route), bare, shim, "ratio", FIRST_LOAD)
    yield Row(f"{label(name, route)}, with its first lookup", bare_used, shim_used, "ratio")
    # These are large enough for the page faults of the shim's copy to show.
    if name in ("300KB", "1MB") and route == "memory":
        bare, shim, *_ = machine.measure("first-load", route, code.path, code.kernel, "fresh-pages")
        yield Row(f"{label(name, route)}, on fresh pages", bare, shim, "ratio", FIRST_LOAD)


def lookup(name: str, machine: Machine) -> Rows:
    code = machine.objects.get(name)
    times = machine.measure("lookup", code.path, *code.kernels[:NAMES_IN_TURN])
    bare_hit, hit, bare_in_turn, in_turn, bare_miss, miss = times
    yield Row(f"Hit, {LABELS[name]}", bare_hit, hit, "ratio", ("≤", 2))
    if len(code.kernels) > 1:
        yield Row(f"Hit, {LABELS[name]}, kernels in turn", bare_in_turn, in_turn, "ratio", ("≤", 2))
    yield Row(f"Miss, {LABELS[name]}", bare_miss, miss, "ratio", ("≤", 2.5))


def launch(machine: Machine) -> Rows:
    code = machine.objects.get("4KB")
    preload = f"{machine.library}:{machine.build / 'libbench_null_launch.so'}"
    direct, shim, again = machine.measure("null-launch", code.path, code.kernel, LD_PRELOAD=preload)
    yield Row("Into an empty function", direct, shim, "added", ("≤", 5))
    yield Row("Noise of that: the empty function beside itself", direct, again, "added")
    bare, shim, again = machine.measure("launch", code.path, code.kernel)
    yield Row("Into the runtime", bare, shim, "added")
    yield Row("Noise of that: the runtime beside itself", bare, again, "added")


def lazy_start(route: str, machine: Machine) -> Rows:
    modules = [part for code in machine.objects.library() for part in (code.path, code.kernel)]
    results = machine.measure("lazy-start", route, *modules, HIPSHIM_LAZY="on")
    how = "By path" if route == "path" else "From memory"
    yield Row(f"{how}: time in module calls", results[0], results[1], "faster", ("≥", 4))
    yield Row(f"{how}: code on the device", results[2], results[3], "less", ("≥", 10), "B")
    yield Row(f"{how}: private host memory", results[4], results[5], "added", None, "B")


def growth(machine: Machine) -> Rows:
    code = machine.objects.get("4KB")
    times = machine.measure("growth", code.path, code.kernel)
    calls = [("Repeat load", FLAT), ("Lookup, 100 handles in use", FLAT), ("Unload", FLAT)]
    calls_without_target = [("Lookup, every handle in turn", None)]
    for (call, target), few, many in zip([*calls, *calls_without_target], times[:4], times[4:]):
        yield Row(call, few, many, "ratio", target)


def threads(machine: Machine) -> Rows:
    code = machine.objects.get("4KB")
    bare_lookup, shim_lookup, bare_load, shim_load = machine.measure("threads", code.path, code.kernel)
    yield Row("Lookup", bare_lookup, shim_lookup, "ratio", ("≤", 1))
    yield Row("Repeat load and unload", bare_load, shim_load, "faster", ("≥", 1))
    code = machine.objects.get("300KB")
    bare_lookup, shim_lookup, *_ = machine.measure("threads", code.path, *code.kernels)
    yield Row("Lookup, 400 kernels in turn", bare_lookup, shim_lookup, "ratio", ("≤", 1))


def memory(machine: Machine) -> Rows:
    for name, count in (("4KB", 1000), ("300KB", 50), ("10MB", 40)):
        code = machine.objects.get(name)
        size = code.path.stat().st_size
        copy = size if size <= COPIED_UP_TO else 0
        title = f"A module of {LABELS[name]}" + (", less its copy" if copy else "")
        for suffix, kernels in (("", []), (", with a kernel looked up", [code.kernel])):
            bare, shim = machine.measure("module-memory", code.path, count, *kernels, **NO_THREAD_CACHE)
            yield Row(title + suffix, bare, shim - copy, "added", ("<", 1000), "B")
    code = machine.objects.get("4KB")
    (handle,) = machine.measure("handle-memory", code.path, code.kernel)
    yield Row("A further handle, at worst", None, handle, "added", ("<", 100), "B")


def no_hip(machine: Machine) -> Rows:
    program = shutil.which("true") or "/bin/true"

    def start_ns(environment: dict[str, str]) -> int:
        start = time.perf_counter_ns()
        os.waitpid(os.posix_spawn(program, [program], environment), 0)
        return time.perf_counter_ns() - start

    bare, shim = zip(*((start_ns({}), start_ns({"LD_PRELOAD": str(machine.library)})) for _ in range(1000)))
    yield Row("Running `true`", min(bare), min(shim), "added", ("<", 500_000))
    stripped = machine.build / "stripped.so"
    subprocess.run(["strip", machine.library, "-o", stripped], check=True)
    yield Row("The stripped library", None, stripped.stat().st_size, "added", ("<", 1_500_000), "B")


def scratch(machine: Machine) -> Rows:
    heading, *lines = (line.split("\t")[1:] for line in machine.run("bench_scratch").splitlines())
    warm, busy, allocations, random = ([float(cell) for cell in line] for line in lines)
    for title, times, target in (
        ("Warm, 1 MiB", warm, (">", 1)),
        ("Warm, with a fill queued between", busy, None),
        ("Random, up to 4 MiB", random, None),
    ):
        for rival, ns in zip(heading[1:], times[1:]):
            yield Row(f"{title}, beside {rival}", ns, times[0], "faster", target)
    yield Row("Device allocations for 20,000 random blocks", None, allocations[0], "added", ("≤", 16), "")
    for rival, count in zip(heading[1:], allocations[1:]):
        yield Row(f"The same, beside {rival}", count, allocations[0], "less", None, "")


def of_each_object(
    group: str, rows: Callable[[str, str, Machine], Rows]
) -> dict[str, Callable[[Machine], Rows]]:
    from_memory = {f"{group}/{name}": partial(rows, name, "memory") for name in LABELS}
    return from_memory | {f"{group}/path-{name}": partial(rows, name, "path") for name in BY_PATH}


MEASUREMENTS: dict[str, Callable[[Machine], Rows]] = {
    **of_each_object("repeat", repeat_load),
    **of_each_object("first", first_load),
    **{
        f"lookup/{name}": partial(lookup, name)
        for name in ("4KB", "triton", "300KB", "compressed", "10MB", "100MB")
    },
    "launch": launch,
    "lazy/from-memory": partial(lazy_start, "memory"),
    "lazy/by-path": partial(lazy_start, "path"),
    "growth": growth,
    "threads": threads,
    "memory": memory,
    "no-hip": no_hip,
    "scratch": scratch,
}

# docs/performance.md says why each can miss its target. They are counted as misses, but fail no run.
KNOWN_MISSES = {
    "repeat": {
        "4 KB by path",
        "4 KB, the second load alone",
        "300 KB, the second load alone",
        "10 MB, the second load alone",
        "10 MB sparse",
        "10 MB by path",
        "10 MB by path, beside memcmp",
    },
    "first": {"4 KB by path", "1 MB by path", "1 MB, on fresh pages", "Four targets"},
    "memory": {"A module of 10 MB, with a kernel looked up"},
}

GROUPS = {
    "repeat": "Repeat load",
    "first": "First load",
    "lookup": "hipModuleGetFunction",
    "launch": "Launch",
    "lazy": "Lazy start: load 150 modules of 4 MB, probe them in turn, use 10",
    "growth": "Growth: 100,000 live handles, beside the shim with 100",
    "threads": "Two threads, time per call",
    "memory": "Host memory",
    "no-hip": "A process with no HIP",
    "scratch": "Scratch arena: allocate and free",
}
