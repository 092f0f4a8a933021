"""to_gpu and to_host beside the copies of CuPy and PyTorch. With the installed package."""

import statistics
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any

import cupy
import numpy as np
import torch
from harness import MIB, Bench, Row, size_name

import memstrat

SIZE = 256 * MIB
RUNS = 3
Copy = Callable[[Any], Any]
TRIPS: dict[str, tuple[Copy, Copy]] = {
    "CuPy": (cupy.asarray, cupy.asnumpy),
    "cupy": (lambda x: memstrat.to_gpu(x, using="cupy"), memstrat.to_host),
    "PyTorch": (lambda x: torch.from_numpy(x).cuda(), lambda g: g.cpu()),
    "torch": (lambda x: memstrat.to_gpu(x, using="torch"), memstrat.to_host),
}
"""Up and down, each into a new array. memstrat's are named by their `using`."""


def round_trip(up: Copy, down: Copy, x: Any) -> tuple[float, float]:
    x += 1  # So that stale data gives a wrong result.
    start = time.perf_counter()
    on_gpu = up(x)
    cupy.cuda.runtime.deviceSynchronize()
    arrived = time.perf_counter()
    back = down(on_gpu)
    end = time.perf_counter()
    if not np.array_equal(np.asarray(back), x):
        raise RuntimeError("an array came back wrong")
    return arrived - start, end - arrived


def arrays(bench: Bench) -> Iterator[Row]:
    x = np.arange(SIZE // 4, dtype=np.int32)
    samples: dict[str, list[tuple[float, float]]] = defaultdict(list)
    for _ in range(1 + RUNS):
        for name, (up, down) in TRIPS.items():
            samples[name].append(round_trip(up, down, x))
    for way, (call, bound) in enumerate((("to_gpu", 4), ("to_host into a new array", 6))):
        times = {name: statistics.median(run[way] for run in samples[name][1:]) for name in TRIPS}
        theirs = min(times["CuPy"], times["PyTorch"])
        beside = f"CuPy {times['CuPy']:.3g}, PyTorch {times['PyTorch']:.3g}"
        for using in ("cupy", "torch"):
            what = f"the faster library / {call}, {size_name(SIZE)}, using {using}"
            yield Row(what, theirs, times[using], bound, beside=beside)
