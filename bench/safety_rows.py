"""What a plan's safe defaults cost, at 256 MiB from pageable memory."""

import contextlib
import statistics
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import plan_timing
from harness import MIB, Bench, Row
from map_check_rows import map_check
from usage_rows import VECTOR_ADD

import memstrat

TURNS = 7
GLOBAL_ADD = """__global__ void add(const float *a, const float *b, float *c, size_t n) {
    size_t i = size_t(blockIdx.x) * blockDim.x + threadIdx.x;
    if (i < n) c[i] = a[i] + b[i];
}"""
TABLE_ENTRIES = 4 * MIB
TABLE_ADD = f"""#pragma memstrat constant zeros {TABLE_ENTRIES}
__device__ void element(const float &a, const float &b, const float *zeros, float &c, size_t index)
{{ c = a + b + zeros[index % {TABLE_ENTRIES}]; }}"""


def kernels(site: Path | None) -> Iterator[Row]:
    """Each turn makes every plan afresh, in the opposite order to the turn before."""
    with contextlib.ExitStack() as stack:
        now = plan_timing.Timer(stack)
        cases = {
            "element": (now, [VECTOR_ADD]),
            "declared": (now, [GLOBAL_ADD, "elementwise", "out c"]),
            "undeclared": (now, [GLOBAL_ADD]),
        }
        if site:
            then = plan_timing.Timer(stack, f"PYTHONPATH={site}")
            cases |= {"element then": (then, [VECTOR_ADD]), "global then": (then, [GLOBAL_ADD])}
        times: dict[str, list[float]] = {name: [] for name in cases}
        for turn in range(TURNS):
            for name in reversed(cases) if turn % 2 else cases:
                timer, arguments = cases[name]
                times[name].append(timer(*arguments))
    for what, top, bottom, bound in (
        ("a __global__ add with no declarations / a declared one", "undeclared", "declared", 1.8),
        ("an element kernel / the earlier release's", "element", "element then", 1.03),
        ("a declared __global__ kernel / the earlier release's", "declared", "global then", 1.03),
    ):
        if bottom in times:
            ratios = [a / b for a, b in zip(times[top], times[bottom], strict=True)]
            medians = (statistics.median(times[top]), statistics.median(times[bottom]))
            spread = f"{TURNS} turns, {min(ratios):.2f} to {max(ratios):.2f}"
            yield Row(what, *medians, at_most=bound, beside=spread)


def constant() -> Row:
    """Against a frozen constant, which costs nothing. Both plans have one tuning."""
    vectors, table = plan_timing.Vectors(), np.full(TABLE_ENTRIES, 0, np.float32)
    with (
        memstrat.plan(TABLE_ADD, vectors.a.size) as compared,
        memstrat.plan(
            TABLE_ADD, vectors.a.size, declare="frozen zeros", tuning=compared.tuning
        ) as frozen,
    ):
        pairs = [(vectors.time(compared, table), vectors.time(frozen, table)) for _ in range(102)]
    vectors.check()
    more = statistics.median(one - other for one, other in pairs[2:])
    beside = f"of {1e3 * statistics.median(other for _, other in pairs):.3g} ms"
    what = "more for a call with an unchanged constant of 16 MiB, in ms"
    return Row(what, 1e3 * more, 1, at_most=0.5, beside=beside)


def safety(bench: Bench) -> Iterator[Row]:
    yield from kernels(bench.release)
    yield constant()
    yield from map_check(bench)
