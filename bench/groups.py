"""What is measured, and each target. A group yields the rows of its table."""

from collections.abc import Callable, Iterator
from dataclasses import replace

from . import inputs
from .figures import COUNT, SIZE, TIME, Figure, products_row, row
from .runner import EMPTY, Job, Runner

Rows = Iterator[str]
PROGRAMS = {"rocblas": "rocBLAS", "rocblas-eager": "`rocblas_initialize`", "hipblaslt": "hipBLASLt"}


def first_products(runner: Runner, program: str) -> Job:
    return runner.job(runner.paths["first_products"], program).given(
        runner.paths["timer"], ROCBLAS_USE_HIPBLASLT="0"
    )


def with_slices(runner: Runner, bare: Job) -> list[Job]:
    """Bare, with the shim's cache empty, and with it warm."""
    warm = bare.given(runner.shim, HIPSHIM_LAZY="kernels")
    return [bare, warm.given(HIPSHIM_CACHE=f"{EMPTY}/hipshim"), warm]


def sliced_row(
    runner: Runner, name: str, job: Job, whole_run: str = "process_ns", has_targets: bool = True
) -> str:
    bare, empty, warm = runner.compare(*with_slices(runner, job))
    columns = {
        "calls": ("module_ns", TIME, 3, 40),
        "run": (whole_run, TIME, None, None),
        "loads": ("loads", COUNT, None, None),
        "code": ("code_bytes", SIZE, 30, 30),
        "reported": ("reported_bytes", SIZE, None, None),
        "memory": ("peak_bytes", SIZE, 1, 2),
    }
    return products_row(
        name,
        {
            column: (
                Figure(bare[key], empty[key], units, "less", when_empty if has_targets else None),
                Figure(bare[key], warm[key], units, "less", when_warm if has_targets else None),
            )
            for column, (key, units, when_empty, when_warm) in columns.items()
        },
    )


def slices(runner: Runner) -> Rows:
    for program, name in PROGRAMS.items():
        yield sliced_row(runner, name, first_products(runner, program))
    cold = first_products(runner, "hipblaslt")
    cold.given(runner.shim, HIPSHIM_LAZY="kernels").run()
    yield sliced_row(
        runner, "hipBLASLt, comgr cold", cold.given(AMD_COMGR_CACHE_DIR=EMPTY), has_targets=False
    )


def real_loader(runner: Runner) -> Rows:
    if "real_hsa" not in runner.paths:
        return
    for program, name in PROGRAMS.items():
        job = first_products(runner, program).given(
            runner.paths["driver"], LD_LIBRARY_PATH=runner.paths["real_hsa"]
        )
        # The mock driver's threads poll.
        yield sliced_row(runner, f"{name}, AMD's loader", job, "main_thread_ns", has_targets=False)


def cupy(runner: Runner) -> Rows:
    job = runner.python_job("cupy")
    bare, shim = runner.compare(job, job.given(runner.shim))
    memory = Figure(bare["peak_bytes"], shim["peak_bytes"], SIZE, "less", 4)
    yield row(
        "CuPy's first product: time / peak memory", Figure(bare["ns"], shim["ns"], TIME, "less", 10), memory
    )
    job = job.given(AMD_COMGR_CACHE_DIR=EMPTY)
    bare, shim = runner.compare(job, job.given(runner.shim))
    yield row("The same, comgr cold", Figure(bare["ns"], shim["ns"], TIME, "less"))


def start(runner: Runner) -> Rows:
    job = runner.measure("late_library", "librocblas.so")
    bare, shim = runner.compare(job, job.given(runner.shim))
    yield row("`dlopen` of rocBLAS after HIP's start", Figure(bare["ns"], shim["ns"], TIME, "less", 20))

    starts = {
        "Start with rocBLAS, rocSOLVER, rocSPARSE": runner.job(runner.paths["start"]),
        "Start with 64 MiB of code in a writable section": runner.measure(
            "early_library", runner.paths["writable"]
        ),
    }
    for name, job in starts.items():
        bare, shim = runner.compare(job, job.given(runner.shim), more=4)
        memory = Figure(bare["peak_bytes"], shim["peak_bytes"], SIZE, "more", 10e6)
        yield row(name, Figure(bare["ns"], shim["ns"], TIME, "more", 5e6), memory)

    late = {"300 binaries after HIP's start, one used": runner.measure("many_binaries")}
    if "measure_6.3" in runner.paths:
        on_6_3 = replace(runner.job(), command=[runner.paths["measure_6.3"], "many_binaries"])
        late["The same on HIP 6.3"] = on_6_3.given(LD_LIBRARY_PATH=runner.paths["hip_6.3"])
    for name, job in late.items():
        bare, shim = runner.compare(job, job.given(runner.shim))
        keys = [("ns", TIME), ("peak_bytes", SIZE)]
        yield row(name, *(Figure(bare[key], shim[key], units, "less") for key, units in keys))


def preloaded(runner: Runner) -> Rows:
    for program in ["rocblas", "hipblaslt"]:
        job = first_products(runner, program)
        jobs = [job, job.given(runner.shim), job.given(runner.shim, HIPSHIM_REPORT="/dev/null")]
        bare, shim, reporting = (samples["ns"] for samples in runner.compare(*jobs, more=2))
        figures = [Figure(bare, shim, TIME, "times", 1.03), Figure(bare, reporting, TIME, "times", 1.1)]
        yield row(f"{PROGRAMS[program]}'s first products: default / report", *figures)


def in_one_process(runner: Runner, *arguments: object) -> tuple[list[float], list[float]]:
    (samples,) = runner.compare(runner.measure(*arguments).given(runner.shim))
    return samples["bare"], samples["shim"]


def loads(runner: Runner) -> Rows:
    tensile = inputs.tensile(runner)
    files = [inputs.compiled(runner, "triton"), inputs.compiled(runner, "jax"), tensile]
    first = [Figure(*in_one_process(runner, "first_load", *file), TIME, "times", 1.1) for file in files]
    yield row("First load: Triton / XLA / Tensile", *first)

    targets = [
        (inputs.generated(runner, "a.hsaco"), 30),
        (inputs.generated(runner, "bench.hsaco"), 100),
        (tensile, 25),
    ]
    repeats = [
        Figure(*in_one_process(runner, "repeat_load", *file), TIME, "less", target)
        for file, target in targets
    ]
    yield row("Repeat load: 4 KB / 300 KB / Tensile", *repeats)

    bare, *sliced = runner.compare(*with_slices(runner, runner.measure("every_kernel", *tensile)), more=2)
    figures = [Figure(bare["ns"], samples["ns"], TIME, "times", 1.3) for samples in sliced]
    yield row("Every kernel of Tensile, sliced: empty / warm", *figures)


def calls(runner: Runner) -> Rows:
    tensile = inputs.tensile(runner)
    hit, miss = (in_one_process(runner, name, *tensile) for name in ["lookup_hit", "lookup_miss"])
    yield row(
        "Lookup in Tensile: hit / miss", Figure(*hit, TIME, "times", 2), Figure(*miss, TIME, "times", 2.5)
    )

    def launch(target: int, *arguments: object) -> Figure:
        return Figure(*in_one_process(runner, *arguments), TIME, "more", target)

    yield row("`hipModuleLaunchKernel`", launch(10, "module_launch"))
    yield row(
        "`hipLaunchKernel`: 1 / 4 threads", *(launch(15, "compiled_in_launch", threads) for threads in [1, 4])
    )
    yield row(
        "Scratch block, beside `hipMallocAsync`", Figure(*in_one_process(runner, "scratch"), TIME, "less")
    )


def growth(runner: Runner) -> Rows:
    watched = {f"HIPSHIM_{name}": "/dev/null" for name in ["REPORT", "TRACE", "LOG_FILE"]}
    most = watched | {"HIPSHIM_LOG": "info", "HIPSHIM_KEEP": "1G", "HIPSHIM_FALLBACK": "on"}
    for what, count in [("modules", 200), ("handles", 2000), ("misses", 5000)]:
        times, sizes = [], []
        for settings in [{}, most, most | {"HIPSHIM_LAZY": "kernels"}]:
            jobs = [
                runner.measure("growth", what, n).given(runner.shim, **settings) for n in [count, 10 * count]
            ]
            few, many = runner.compare(*jobs)
            times.append(Figure(few["ns"], many["ns"], TIME, "times", 12))
            # A ratio of next to nothing says nothing.
            sizes.append(Figure([max(few["bytes"][0], 1e4)], [max(many["bytes"][0], 1e4)], SIZE, "times", 12))
        worst = [
            max(figures, key=lambda figure: figure.value(figure.baseline[0])) for figures in [times, sizes]
        ]
        yield row(f"{10 * count:,} {what}, beside {count:,}", *worst)


PRODUCTS_TABLE: list[Callable[[Runner], Rows]] = [slices, real_loader]
MAIN_TABLE: list[Callable[[Runner], Rows]] = [cupy, start, preloaded, loads, calls, growth]
