"""A loop of cupy.asarray, which fills a pinned buffer of its own on one core."""

from collections.abc import Callable
from typing import Any

import cupy
import numpy as np
from timed_fixes import time_fixes

import memstrat

STEPS = 40

table = np.arange(64 << 20, dtype=np.float32)


def plain() -> float:
    total = 0.0
    for _ in range(STEPS):
        on_gpu = cupy.asarray(table)  # The costly line.
        total += float(on_gpu[-1])
    return total


def fixed(upload: Callable[[Any], Any]) -> float:
    return sum(float(upload(table)[-1]) for _ in range(STEPS))


def kept() -> float:
    on_gpu = cupy.asarray(table)
    return fixed(lambda _: on_gpu)


fixes = {"none": plain, "drop-in": lambda: fixed(memstrat.to_gpu), "keep": kept}
time_fixes(lambda: float(cupy.arange(8)[-1]), fixes)
