"""Seeded host arrays of many types and layouts, for the tests of copies, map and batches."""

import os
from pathlib import Path

import numpy as np

MIB = 1 << 20
DTYPES = [
    *("bool", "uint8", "int8", "int16", "int32", "int64"),
    *("float16", "float32", "float64", "complex64", "complex128"),
]
WRITABLE_LAYOUTS = ["c", "fortran", "permuted", "reversed", "gaps", "unaligned", "file", "f_file"]
LAYOUTS = [*WRITABLE_LAYOUTS, "broadcast", "read_only_file"]


def numbered(*shape):
    return np.arange(np.prod(shape), dtype=np.int32).reshape(shape)


def random_shape(rng):
    return (int(rng.integers(1, 200)), *rng.integers(1, 12, rng.integers(0, 4)).tolist())


def random_values(rng, shape, dtype):
    values = rng.integers(0, 2 if dtype == "bool" else 100, shape).astype(dtype)
    return values + 1j * values[::-1] if values.dtype.kind == "c" else values


def laid_out(values, layout, path):
    """Gives the values in that layout. A broadcast repeats the first row."""
    shape, dtype = values.shape, values.dtype
    if layout == "broadcast":
        return np.broadcast_to(values[:1], shape)
    if layout == "read_only_file":
        values.tofile(path)
        return np.memmap(path, dtype, "r", shape=shape)
    if layout in ("c", "fortran"):
        array = np.empty(shape, dtype, layout[0].upper())
    elif layout == "permuted":
        array = np.moveaxis(np.empty((*shape[1:], shape[0]), dtype), -1, 0)
    elif layout == "reversed":
        array = np.flip(np.empty(shape, dtype))
    elif layout == "gaps":
        array = np.empty([2 * n for n in shape], dtype)[(slice(1, None, 2),) * len(shape)]
    elif layout == "unaligned":
        array = np.empty(values.nbytes + 1, np.uint8)[1:].view(dtype).reshape(shape)
    else:
        order = {"file": "C", "f_file": "F"}[layout]
        array = np.memmap(path, dtype, "w+", offset=24, shape=shape, order=order)
    array[...] = values
    return array


def assert_same(found, expected):
    assert isinstance(found, np.ndarray)
    assert (found.shape, found.dtype) == (expected.shape, expected.dtype)
    np.testing.assert_array_equal(found, expected)


def resident_bytes():
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")
