"""Forked workers upload 400 frames, and are ended by their pool."""

import multiprocessing

import cupy
import numpy as np
from timed_fixes import time_fixes

WORKERS = 4
FRAMES = 400

frames = np.arange(16 << 23, dtype=np.float32).reshape(16, -1)
started = multiprocessing.get_context("fork").Barrier(WORKERS)


def start(_: int) -> None:
    cupy.empty(frames[0].shape, frames.dtype)[-1].get()
    started.wait()


def last_pixel(number: int) -> float:
    frame = cupy.empty(frames[0].shape, frames.dtype)
    frame.set(frames[number % len(frames)])  # The costly line.
    return float(frame[-1].get())


with multiprocessing.get_context("fork").Pool(WORKERS) as pool:
    time_fixes(
        lambda: pool.map(start, range(WORKERS), 1),
        {"none": lambda: sum(pool.map(last_pixel, range(FRAMES)))},
    )
