"""Whole arrays to the GPU and back, in place of the libraries' own copies."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from memstrat import _core
from memstrat._host import check_fits, host_array, memory_order, new_output, output_array
from memstrat._libraries import Library, library_for, library_of
from memstrat.errors import UsageError


def in_order(data: NDArray[Any], order: list[int] | None) -> NDArray[Any]:
    return data if order is None else data.transpose(order)


def turned_back(library: Library, array: Any, order: list[int] | None) -> Any:
    return array if order is None else library.copy(array, np.argsort(order).tolist())


def _copy(library: Library, array: Any, data: NDArray[Any], up: bool) -> None:
    if data.size:
        _core.copy(library.export(array), data.data, up, library.stream())


def to_gpu(x: Any, using: str | None = None, out: Any = None) -> Any:
    """Copies a host array to a new CuPy array or PyTorch tensor, or into `out`.

    The copy is on the library's current stream, and `x` may be changed once this has returned.
    """
    host = host_array(x, "x")
    if out is None:
        library = library_for(using, x)
        order = memory_order(host.data)
        data = in_order(host.data, order)
        array = library.empty(data.shape, host.dtype)
        _copy(library, array, data, up=True)
        return turned_back(library, array, order)
    library = library_of(out, "out")
    if using not in (None, library.name):
        raise UsageError(f"using is {using!r}, but out is an array of {library.name}")
    check_fits(host, "x", out.shape, library.dtype_of(out))
    with library.device_of(out):
        if library.is_packed(out) and memory_order(host.data) is None:
            _copy(library, out, host.data, up=True)
        else:
            library.assign(out, to_gpu(x, library.name))
    return out


def to_host(g: Any, out: Any = None) -> Any:
    """Copies a CuPy array or PyTorch tensor to a new NumPy array, or into `out`.

    It follows the work on the library's current stream. A type that NumPy lacks gives a tensor.
    """
    library = library_of(g, "g")
    if out is None:
        out = new_output(g.shape, library.dtype_of(g), as_tensor=False)
    host = output_array(out, "out")
    check_fits(host, "out", g.shape, library.dtype_of(g))
    order = memory_order(host.data)
    with library.device_of(g):
        packed = g if order is None and library.is_packed(g) else library.copy(g, order)
        _copy(library, packed, in_order(host.data, order), up=False)
    return out


def release_staging() -> None:
    """Frees the pinned memory that copies and batches keep. The next one makes it again."""
    _core.release_staging()
