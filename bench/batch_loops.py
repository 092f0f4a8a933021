"""The plain batch loop around a CuPy function.

As a program it times the first map of its process and then the best loop, and prints both as JSON.
"""

import functools
import json
import time
from collections.abc import Callable
from typing import Any

import cupy
import numpy as np
from harness import MIB

import memstrat

Function = Callable[[Any], Any]
LOOP_BATCH_SIZES = (4 * MIB, 32 * MIB, 128 * MIB)


def wave(a: Any) -> Any:
    return cupy.sin(a) * 2 + a


def spectrum(a: Any) -> Any:
    return cupy.abs(cupy.fft.rfft2(a))


def cupy_loop(f: Function, x: Any, out: Any, batch_size: int) -> None:
    rows = batch_size // x.strides[0]
    for first in range(0, len(x), rows):
        f(cupy.asarray(x[first : first + rows])).get(out=out[first : first + rows])


def seconds_of(run: Callable[[], object]) -> float:
    cupy.cuda.runtime.deviceSynchronize()
    start = time.perf_counter()
    run()
    cupy.cuda.runtime.deviceSynchronize()
    return time.perf_counter() - start


def main() -> None:
    # Of prime length, so that no two batches are alike.
    pattern = np.random.default_rng(0).random(1_000_003, dtype=np.float32)
    x = np.resize(pattern, 1024 * MIB // 4)
    expected = np.resize(wave(cupy.asarray(pattern)).get(), len(x))
    out = np.empty_like(x)

    def checked(run: Callable[[], object]) -> float:
        out.fill(np.nan)
        seconds = seconds_of(run)
        if not np.array_equal(out, expected):
            raise RuntimeError("a result came back wrong")
        return seconds

    def warm_loop(size: int) -> float:
        cupy_loop(wave, x[: size // 2], out[: size // 2], size)  # Two batches.
        return checked(functools.partial(cupy_loop, wave, x, out, size))

    first_map = checked(lambda: memstrat.map(wave, x, out=out))
    print(json.dumps([min(map(warm_loop, LOOP_BATCH_SIZES)), first_map]))


if __name__ == "__main__":
    main()
