"""Sends an array of 128 MiB to the GPU and back, five times in a run."""

import time
import zlib
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np


def trips(there_and_back: Callable[[Any], Any]) -> Iterator[tuple[float, int]]:
    array = np.arange(32 << 20, dtype=np.uint32)
    while True:
        array = array + 1  # So that stale data gives another checksum.
        start = time.perf_counter()
        for _ in range(5):
            array = there_and_back(array)
        yield time.perf_counter() - start, zlib.crc32(array.data)
