"""Numba's copies."""

from collections.abc import Iterator

from array_trips import trips
from numba import cuda


def copies() -> Iterator[tuple[float, int]]:
    yield from trips(lambda array: cuda.to_device(array).copy_to_host())
