"""Numba brings an array to the host in every step, and sends it back as it is."""

import numpy as np
from numba import cuda
from timed_fixes import time_fixes

STEPS = 20

state = np.arange(32 << 20, dtype=np.float32)


def plain() -> float:
    host = state
    for _ in range(STEPS):
        device = cuda.to_device(host)  # The costly line.
        host = device.copy_to_host()  # The costly line.
    return float(host[-1])


def kept() -> float:
    return float(cuda.to_device(state).copy_to_host()[-1])


time_fixes(lambda: cuda.to_device(state[:8]).copy_to_host(), {"none": plain, "keep": kept})
