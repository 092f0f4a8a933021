"""Times c = a + b on NumPy arrays, by a plan and by CuPy. Each figure is in seconds.

As a program it measures one size on the cores that it was started on. It prints a line when it is
ready, waits for one, and prints its two times as JSON.
"""

import json
import statistics
import sys
import time
from collections.abc import Callable
from typing import Any

import cupy
import numpy as np
from harness import MIB
from usage_rows import VECTOR_ADD

import memstrat

Add = Callable[[Any, Any, Any], Any]
"""Takes a, b and the output, which is None for a new one. Returns the output."""


class Vectors:
    """Inputs that change sign before each run, so that stale data gives a wrong result."""

    def __init__(self, size: int) -> None:
        self.size = size
        random = np.random.default_rng(0)
        self.a, self.b = (random.random(size // 4, dtype=np.float32) for _ in range(2))
        self.a += 1
        self.c = np.zeros_like(self.a)
        self._expected = self.a + self.b
        self._expected_next = -self._expected

    def change(self) -> None:
        np.negative(self.a, out=self.a)
        np.negative(self.b, out=self.b)
        self._expected, self._expected_next = self._expected_next, self._expected

    def check(self, result: Any) -> None:
        if not np.array_equal(result, self._expected):
            raise RuntimeError("a + b came back wrong")


def plan_for(vectors: Vectors) -> memstrat.Plan:
    return memstrat.plan(VECTOR_ADD, vectors.a.size)


def by_plan(plan: memstrat.Plan) -> Add:
    return lambda a, b, c: plan(a, b, out=c)


def by_cupy(vectors: Vectors) -> list[Add]:
    """Its two usual forms: arrays from its pool, and arrays that are kept."""
    on_a, on_b, on_c = (cupy.empty(vectors.a.size, np.float32) for _ in range(3))

    def pooled(a: Any, b: Any, c: Any) -> Any:
        return (cupy.asarray(a) + cupy.asarray(b)).get(out=c)

    def kept(a: Any, b: Any, c: Any) -> Any:
        on_a.set(a)
        on_b.set(b)
        return cupy.add(on_a, on_b, out=on_c).get(out=c)

    return [pooled, kept]


def median_time(add: Add, vectors: Vectors, runs: int, new: bool = False, rest: float = 0) -> float:
    """Leaves out a first run, and sleeps for `rest` before each of the others."""
    samples: list[float] = []
    for _ in range(1 + runs):
        vectors.change()
        if rest and samples:
            time.sleep(rest)
        start = time.perf_counter()
        result = add(vectors.a, vectors.b, None if new else vectors.c)
        samples.append(time.perf_counter() - start)
        vectors.check(result)
        del result  # Or the next timed span would free it.
    return statistics.median(samples[1:])


def cupy_and_plan(
    plan: memstrat.Plan, vectors: Vectors, new: bool = False, rest: float = 0
) -> tuple[float, float]:
    """The median times of CuPy's faster form and of the plan."""
    runs = 3 if vectors.size > 16 * MIB else 7 if rest else 15 if vectors.size > MIB else 101
    theirs = min(median_time(add, vectors, runs, new, rest) for add in by_cupy(vectors))
    return theirs, median_time(by_plan(plan), vectors, max(runs, 5), new, rest)


def cpu_time_of_a_call(add: Add, vectors: Vectors, period: float, calls: int = 40) -> float:
    """The mean over all threads, with what they use between calls but without the checking."""
    start, checking = time.process_time(), 0.0
    for _ in range(calls):
        due = time.perf_counter() + period
        add(vectors.a, vectors.b, vectors.c)
        before = time.thread_time()
        vectors.check(vectors.c)
        vectors.change()
        checking += time.thread_time() - before
        time.sleep(max(0, due - time.perf_counter()))
    return (time.process_time() - start - checking) / calls


def cpu_time_after_a_call(add: Add, vectors: Vectors, span: float) -> float:
    vectors.change()
    add(vectors.a, vectors.b, vectors.c)
    time.sleep(0.005)  # A running thread's time is booked late, so the call's own would count.
    start = time.process_time()
    time.sleep(span)
    used = time.process_time() - start
    vectors.check(vectors.c)
    return used


def start_cupy() -> None:
    """Creates the CUDA context, and has CuPy compile its kernel."""
    vectors = Vectors(4096)
    for add in by_cupy(vectors):
        median_time(add, vectors, 1)


def main() -> None:
    start_cupy()
    vectors = Vectors(int(sys.argv[1]))
    print("ready", flush=True)
    input()
    with plan_for(vectors) as plan:
        print(json.dumps([*cupy_and_plan(plan, vectors), plan.strategy]))


if __name__ == "__main__":
    main()
