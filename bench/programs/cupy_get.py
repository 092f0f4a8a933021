"""A simulation that brings its field to the host after every step."""

import functools
from typing import Any

import cupy
import cupyx
from timed_fixes import time_fixes

STEPS = 300


@functools.cache
def field() -> Any:
    return cupy.ones(1 << 22, cupy.float32)


def step(number: int) -> Any:
    return field() * cupy.float32(number)


def plain() -> float:
    total = 0.0
    for number in range(STEPS):
        frame = step(number).get()  # The costly line.
        total += float(frame[-1])
    return total


def pinned() -> float:
    frame = cupyx.empty_pinned(field().shape, field().dtype)
    total = 0.0
    for number in range(STEPS):
        step(number).get(out=frame)
        total += float(frame[-1])
    return total


time_fixes(lambda: step(0)[-1].get(), {"none": plain, "pin": pinned})
