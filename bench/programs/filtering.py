"""A 3-D Gaussian filter over an HDF5 stack of 8 GiB, into another."""

import functools
import os
import zlib
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import cupy
import cupyx.scipy.ndimage
import dask.array
import h5py
import numpy as np
import scipy.ndimage
from timed_fixes import time_fixes

import memstrat

SHAPE = (2048, 1024, 1024)
SIGMA, HALO = 2, 8
SOURCE, RESULT = "stack.h5", "filtered.h5"


def blur(block: Any) -> Any:
    return cupyx.scipy.ndimage.gaussian_filter(block, SIGMA)


def save() -> float:
    with h5py.File(SOURCE, "w") as file:
        stack = file.create_dataset("stack", SHAPE, np.float32)
        random, slab = cupy.random.default_rng(0), np.empty((64, *SHAPE[1:]), np.float32)
        for first in range(0, len(stack), len(slab)):
            memstrat.to_host(random.random(slab.shape, np.float32), out=slab)
            stack[first : first + len(slab)] = slab
    return 0


def filter_by(way: Callable[[Any, Any], object]) -> float:
    with h5py.File(SOURCE) as source, h5py.File(RESULT, "x") as result:
        way(source["stack"], result.create_dataset("stack", SHAPE, np.float32))
    return 0


def slice_loop(stack: Any, out: Any, rows: int = 128) -> None:
    for first in range(0, len(stack), rows):
        low = max(first - HALO, 0)
        block = blur(cupy.asarray(stack[low : first + rows + HALO]))
        out[first : first + rows] = block[first - low : first - low + rows].get()


def by_map(stack: Any, out: Any) -> None:
    memstrat.map(blur, stack, out=out, halo=HALO)


def by_dask(rows: int, threads: int, stack: Any, out: Any) -> None:
    """The blocks are joined and trimmed on the GPU, which is the faster place."""
    from_array: Any = dask.array.from_array
    blocks = from_array(stack, (rows, -1, -1), name=False).map_blocks(cupy.asarray)
    blurred = blocks.map_overlap(blur, depth={0: HALO}, boundary="none", meta=blocks._meta)
    on_host = blurred.map_blocks(cupy.asnumpy, meta=np.empty((0, 0, 0), np.float32))
    on_host.store(out, lock=False, num_workers=threads)


def checksum() -> float:
    """Of every byte of the result, which is then removed."""
    with h5py.File(RESULT) as file:
        words = np.memmap(
            RESULT, np.uint8, "r", file["stack"].id.get_offset(), file["stack"].nbytes
        )
    with ThreadPoolExecutor() as pool:
        sums = list(pool.map(lambda part: zlib.crc32(part.data), np.split(words, 64)))
    os.remove(RESULT)
    return zlib.crc32(np.array(sums).data)


def error_against_scipy() -> float:
    """The largest, over all the rows of one corner of the stack."""
    with h5py.File(SOURCE) as source, h5py.File(RESULT) as result:
        expected = scipy.ndimage.gaussian_filter(source["stack"][:, : 8 + HALO, : 8 + HALO], SIGMA)
        return float(abs(result["stack"][:, :8, :8] - expected[:, :8, :8]).max())


ways = {"none": slice_loop, "map": by_map} | {
    f"dask-{rows}-rows-{threads}-threads": functools.partial(by_dask, rows, threads)
    for rows, threads in ((32, 8), (128, 4), (64, 16))
}
time_fixes(
    lambda: float(blur(cupy.ones((32, *SHAPE[1:]), np.float32))[0, 0, 0]),
    {"save": save, "checksum": checksum, "error": error_against_scipy}
    | {name: functools.partial(filter_by, way) for name, way in ways.items()},
)
