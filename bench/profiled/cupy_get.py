"""A simulation that brings its field to the host after every step."""

from typing import Any

import cupy
import cupyx
from timed_fixes import time_fixes

import memstrat

STEPS = 300

field = cupy.ones(1 << 22, cupy.float32)


def step(number: int) -> Any:
    return field * cupy.float32(number)


def plain() -> float:
    total = 0.0
    for number in range(STEPS):
        frame = step(number).get()  # The costly line.
        total += float(frame[-1])
    return total


def pinned() -> float:
    frame = cupyx.empty_pinned(field.shape, field.dtype)
    total = 0.0
    for number in range(STEPS):
        step(number).get(out=frame)
        total += float(frame[-1])
    return total


def drop_in() -> float:
    return sum(float(memstrat.to_host(step(number))[-1]) for number in range(STEPS))


step(0).get()
time_fixes({"none": plain, "pin": pinned, "drop-in": drop_in})
