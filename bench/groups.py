"""What is measured, and each target. A group yields the rows of the table."""

from collections.abc import Callable
from functools import partial
from statistics import median

from . import inputs
from .figures import SIZE, TIME, Figure, Kind
from .measures import Measure, Rows, beside_bare, first_and_later, memory, real_loads, ten_times, time
from .runner import EMPTY, Job, Runner, Samples
from .tools import tools


def vendor_products(runner: Runner, suffix: str, whole_run: str, prepare: Callable[[Job], Job]) -> Rows:
    run = partial(Measure, "whole run", whole_run, TIME)
    calls = partial(Measure, "module calls", "module_ns", TIME, "less")
    reported = partial(Measure, "`hipMemGetInfo`", "reported_bytes", SIZE, "times")
    programs = [
        ("rocBLAS", ["first_products", "rocblas"], [run("less", 2.2), calls(3)], [run("less", 5), calls(40)]),
        (
            "hipBLASLt",
            ["first_products", "hipblaslt"],
            [run("less", 1.5), calls(3)],
            [run("less", 1.9), calls(40)],
        ),
        ("Many shapes", ["many_shapes"], [run("times", 1.2)], [run("less", 1.6)]),
    ]
    for name, command, first, later in programs:
        job = prepare(runner.program(*command).given(runner.paths["timer"], ROCBLAS_USE_HIPBLASLT="0"))
        first += [reported(2.2), memory("times", 1.1)]
        later += [real_loads("more", 1), reported(0.5), memory("times", 2 / 3)]
        if suffix:
            # The targets are the simulator's.
            first, later = ([it._replace(target=None) for it in measures] for measures in (first, later))
        yield from first_and_later(runner, name + suffix, job, first, later)


def slices(runner: Runner) -> Rows:
    yield from vendor_products(runner, "", "process_ns", lambda job: job)
    job = runner.program("first_products", "rocblas-eager").given(ROCBLAS_USE_HIPBLASLT="0")
    yield from first_and_later(
        runner, "`rocblas_initialize`", job, [time("less")], [time("less"), memory("less")]
    )


def real_loader(runner: Runner) -> Rows:
    if "real_hsa" in runner.paths:
        driver, library = runner.paths["driver"], runner.paths["real_hsa"]
        # The mock driver's threads poll, so only the main thread's time counts.
        yield from vendor_products(
            runner,
            " on AMD's loader",
            "main_thread_ns",
            lambda job: job.given(driver, LD_LIBRARY_PATH=library),
        )


def patterns(runner: Runner) -> Rows:
    tensile, (one, other) = inputs.tensile(runner), inputs.largest(runner)
    jobs = {
        "Every kernel, by path": runner.measure("every_kernel", *tensile),
        "Every kernel, from memory": runner.measure(
            "every_kernel", *inputs.described(runner, "memory", inputs.helpers(runner))
        ),
        "Alternating files": runner.measure("alternating_files", *one, *other),
        "8 devices": runner.measure("every_device", *inputs.five_targets(runner)).given(SIMGPU_DEVICES="8"),
        "32 threads": runner.measure("many_threads", *one),
        "A JIT's 500 small modules": runner.measure("jit", *inputs.generated(runner, "jit.hsaco"), 500),
        "A JIT's 50 large modules": runner.measure("jit", *inputs.generated(runner, "large_jit.hsaco"), 50),
    }
    measures = [time("times", 1.5), memory("times", 1.5)]
    for name, job in jobs.items():
        yield from first_and_later(runner, name, job, measures, measures)


def by_kernel(runner: Runner) -> Rows:
    """Compiled-in kernels under HIPSHIM_LAZY=kernels."""
    code = Measure("code on the device", "code_bytes", SIZE, "less", 30)
    first = [time("less", 1.5), real_loads("times", 1.5), memory("times", 1.25)]
    later = [time("less", 12), real_loads("at most", 6), code, memory("times", 1)]
    job = runner.program("first_solvers")
    yield from first_and_later(runner, "Solvers, `kernels`", job, first, later, HIPSHIM_LAZY="kernels")

    jobs = {"40,731 unused kernels": runner.job(runner.paths["start"])}
    if on_hip_6 := runner.measure_on_hip_6("unused_kernels"):
        jobs["40,000 unused kernels on HIP 6.3"] = on_hip_6
    measures = [Measure("start and exit", "process_ns", TIME, "more", 15e6), memory("more", 10e6)]
    for name, job in jobs.items():
        yield from beside_bare(runner, f"{name}, `kernels`", job, *measures, HIPSHIM_LAZY="kernels")
    name = "`hipLaunchKernel`, to a stub, `kernels`"
    yield from in_one_process(runner, name, ["compiled_in_launch", 1], "more", 15, HIPSHIM_LAZY="kernels")


def cupy(runner: Runner) -> Rows:
    name, job = "CuPy's first product", runner.python_job("cupy")
    measures = [time("less", 10), memory("less", 4)]
    yield from first_and_later(runner, name, job, measures, measures)
    yield from beside_bare(runner, f"{name}, comgr cold", job.given(AMD_COMGR_CACHE_DIR=EMPTY), time("less"))


def start(runner: Runner) -> Rows:
    job = runner.measure("late_library", "librocblas.so")
    yield from beside_bare(runner, "Late `dlopen` of rocBLAS", job, time("less", 20))
    starts = {
        "Start with three libraries": runner.job(runner.paths["start"]),
        "Start with writable code": runner.measure("early_library", runner.paths["writable"]),
    }
    for name, job in starts.items():
        yield from beside_bare(runner, name, job, time("more", 5e6), memory("more", 10e6))

    yield from beside_bare(runner, "300 late binaries", runner.measure("many_binaries"), time("less"))
    if on_hip_6 := runner.measure_on_hip_6("many_binaries"):
        yield from beside_bare(runner, "300 late binaries on HIP 6.3", on_hip_6, time("less"))


def watched(runner: Runner) -> Rows:
    job = runner.program("first_products", "rocblas").given(ROCBLAS_USE_HIPBLASLT="0")
    yield from beside_bare(runner, "rocBLAS, not lazy", job, time("times", 1.03), HIPSHIM_LAZY="off")
    settings = {"HIPSHIM_LAZY": "off", "HIPSHIM_REPORT": "/dev/null"}
    yield from beside_bare(runner, "rocBLAS, not lazy, with a report", job, time("times", 1.1), **settings)


def in_one_process(
    runner: Runner,
    name: str,
    arguments: list[object],
    kind: Kind,
    target: float | None,
    **settings: str,
) -> list[Figure]:
    """The median run counts, once the quartiles agree with it."""
    job = runner.measure(*arguments).given(runner.shim, **settings)

    def figures(both: Samples) -> Rows:
        bare, ratios = median(both["bare"]), both["ratio"]
        shim = [bare * ratios[len(ratios) * quarter // 4] for quarter in (2, 1, 3)]
        yield Figure(name, [bare], shim, TIME, kind, target)

    return runner.compare([job], figures)


def loads(runner: Runner) -> Rows:
    for client, name in [("triton", "Triton"), ("jax", "XLA")]:
        arguments = ["first_load", *inputs.compiled(runner, client)]
        yield from in_one_process(runner, f"First load, {name}", arguments, "times", 1.1)
    for name, file, target in [
        ("4 KB", inputs.generated(runner, "a.hsaco"), 30),
        ("300 KB", inputs.generated(runner, "bench.hsaco"), 100),
        ("Tensile", inputs.tensile(runner), 25),
    ]:
        yield from in_one_process(runner, f"Repeat load, {name}", ["repeat_load", *file], "less", target)


def calls(runner: Runner) -> Rows:
    tensile = inputs.tensile(runner)
    yield from in_one_process(runner, "Lookup that hits", ["lookup_hit", *tensile], "times", 2)
    yield from in_one_process(runner, "Lookup that misses", ["lookup_miss", *tensile], "times", 2.5)
    yield from in_one_process(runner, "`hipModuleLaunchKernel`, to a stub", ["module_launch"], "more", 10)
    for threads, name in [(1, "to a stub"), (4, "to a stub, 4 threads")]:
        yield from in_one_process(
            runner, f"`hipLaunchKernel`, {name}", ["compiled_in_launch", threads], "more", 15
        )
    for function in ["hipModuleLaunchKernel", "hipLaunchKernel"]:
        yield from in_one_process(
            runner, f"`{function}`, through HIP", ["real_launch", function], "times", 1.05
        )
    yield from in_one_process(runner, "Scratch block, beside `hipMallocAsync`", ["scratch"], "less", None)


def growth(runner: Runner) -> Rows:
    watching = {f"HIPSHIM_{name}": "/dev/null" for name in ["REPORT", "TRACE", "LOG_FILE"]}
    most = watching | {"HIPSHIM_LOG": "info", "HIPSHIM_KEEP": "1G", "HIPSHIM_FALLBACK": "on"}
    for what, count in [("modules", 200), ("handles", 2000), ("misses", 5000)]:
        jobs = [
            runner.measure("growth", what, each).given(runner.shim, **settings)
            for settings in [{}, most, most | {"HIPSHIM_LAZY": "kernels"}]
            for each in [count, 10 * count]
        ]
        yield from runner.compare(
            jobs, partial(ten_times, f"{10 * count:,} {what}, beside {count:,}", "ns", "bytes")
        )


GROUPS: list[Callable[[Runner], Rows]] = [
    slices,
    real_loader,
    patterns,
    by_kernel,
    cupy,
    start,
    watched,
    loads,
    calls,
    growth,
    tools,
]
