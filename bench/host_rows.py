"""A Python plan beside CuPy, on hosts that are idle, busy or small. With the installed package."""

import contextlib
import json
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import host_timing as timing
import plan_timing
from harness import MIB, Bench, Row, size_name
from usage_rows import VECTOR_ADD

import memstrat

LARGE = 256 * MIB
# It also ends by itself, in case this program is killed.
BUSY_LOOP = "while ((SECONDS < 60)); do :; done"


@contextlib.contextmanager
def running(*command: str) -> Iterator[subprocess.Popen[str]]:
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True) as process:
        try:
            yield process
        finally:
            process.kill()


@contextlib.contextmanager
def busy_processes(count: int) -> Iterator[None]:
    with contextlib.ExitStack() as stack:
        for _ in range(count):
            stack.enter_context(running("bash", "-c", BUSY_LOOP))
        time.sleep(0.1)  # For the scheduler to spread them over the cores.
        yield


def move_all_threads(cores: list[int]) -> None:
    for thread in Path("/proc/self/task").iterdir():
        with contextlib.suppress(ProcessLookupError):
            os.sched_setaffinity(int(thread.name), cores)


def started_on(cores: list[int]) -> contextlib.AbstractContextManager[subprocess.Popen[str]]:
    listed = ",".join(map(str, cores))
    return running("taskset", "-c", listed, sys.executable, timing.__file__, str(LARGE))


def small_hosts(cores: list[int]) -> list[Row]:
    """The processes start up together, which takes seconds, and then measure in turn."""
    rows = []
    with started_on(cores[-1:]) as one, started_on(cores[:4]) as four:
        timing.start_cupy()
        for child in (one, four):
            if not child.stdout or not child.stdout.readline():
                raise RuntimeError("a process on fewer cores did not start")
        for child, where, bound in ((one, "one core", 1), (four, f"{len(cores[:4])} cores", 2)):
            answer, _ = child.communicate("\n")
            if child.returncode:
                raise RuntimeError(f"the process on {where} failed")
            theirs, ours, strategy = json.loads(answer)
            what = f"CuPy / a plan, {size_name(LARGE)} on {where}"
            rows.append(Row(what, theirs, ours, bound, beside=strategy))
    return rows


def versus_cupy(
    plan: memstrat.Plan,
    vectors: timing.Vectors,
    situation: str,
    at_least: float | None = None,
    new: bool = False,
    rest: float = 0,
) -> Row:
    what = f"CuPy / a plan, {size_name(vectors.size)} {situation}" + ", without out=" * new
    times = timing.cupy_and_plan(plan, vectors, new, rest)
    return Row(what, *times, at_least, beside=plan.strategy)


def short_calls() -> Iterator[Row]:
    vectors = timing.Vectors(MIB)
    with timing.plan_for(vectors) as plan:
        for new in (False, True):
            yield versus_cupy(plan, vectors, "back to back", 2, new)
            yield versus_cupy(plan, vectors, "after 50 ms of rest", 2, new, rest=0.05)


def medium_calls(cores: list[int]) -> Iterator[Row]:
    vectors = timing.Vectors(16 * MIB)
    with timing.plan_for(vectors) as plan:
        yield versus_cupy(plan, vectors, "on an idle host")
        used = timing.cpu_time_of_a_call(timing.by_plan(plan), vectors, period=0.01)
        yield Row("CPU time of a 16 MiB call made every 10 ms, in ms", 1e3 * used, 1, at_most=30)
        used = timing.cpu_time_after_a_call(timing.by_plan(plan), vectors, span=0.5)
        # "None" is one tick, as some systems count CPU time in ticks of 10 ms.
        yield Row("CPU time in the half second after calls stop, in ms", 1e3 * used, 1, at_most=10)
        for count, bound in ((len(cores) // 2, 3), (len(cores), 1.5)):
            with busy_processes(count):
                row = versus_cupy(plan, vectors, f"beside {count} busy processes", bound)
            yield row


def long_calls(cores: list[int], cupy_on_one_core: float) -> Iterator[Row]:
    vectors = timing.Vectors(LARGE)
    with timing.plan_for(vectors) as plan:
        yield versus_cupy(plan, vectors, "on an idle host")
        yield versus_cupy(plan, vectors, "on an idle host", 5, new=True)
        move_all_threads(cores[-1:])
        try:
            ours = timing.median_time(timing.by_plan(plan), vectors, runs=3)
        finally:
            move_all_threads(cores)
        what = f"CuPy / a plan, {size_name(LARGE)} narrowed to one core after planning"
        yield Row(what, cupy_on_one_core, ours, beside=plan.strategy)


def busy_host() -> Iterator[Row]:
    count = len(os.sched_getaffinity(0))
    timing.start_cupy()
    vectors = timing.Vectors(LARGE)
    with timing.plan_for(vectors) as plan:
        timing.median_time(timing.by_plan(plan), vectors, runs=1)
        with busy_processes(count):
            row = versus_cupy(plan, vectors, f"beside {count} busy processes", 5)
    yield row


def one_openmp_thread(turns: int = 3) -> Iterator[Row]:
    """As under torchrun. The two processes measure in turns."""
    with contextlib.ExitStack() as stack:
        limited = plan_timing.Timer(stack, "OMP_NUM_THREADS=1")
        free = plan_timing.Timer(stack, "-u", "OMP_NUM_THREADS")
        pairs = [(limited(VECTOR_ADD), free(VECTOR_ADD)) for _ in range(turns)]
    top, bottom = (statistics.median(times) for times in zip(*pairs, strict=True))
    what = f"a plan with OMP_NUM_THREADS=1 / without, {size_name(LARGE)}"
    beside = ", ".join(f"{one:.3g} / {other:.3g}" for one, other in pairs)
    yield Row(what, top, bottom, at_most=1.05, beside=beside)


def hosts(bench: Bench) -> Iterator[Row]:
    """Every plan is made while the host is idle."""
    cores = sorted(os.sched_getaffinity(0))
    one_core, four_cores = small_hosts(cores)
    yield from (one_core, four_cores)
    yield from short_calls()
    yield from medium_calls(cores)
    yield from long_calls(cores, one_core.top)
