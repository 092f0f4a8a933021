"""Whole arrays to the GPU and back, in place of the libraries' own copies."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from memstrat import _core
from memstrat._autograd import mark_written, needs_gradient
from memstrat._host import HostArray, check_fits, host_array, memory_order, new_output, output_array
from memstrat._libraries import Library, inverse, is_tensor, library_for, library_of
from memstrat.errors import UsageError

_MAX_SWAPPED_BYTES = 16 << 20


def in_order(data: NDArray[Any], order: list[int] | None) -> NDArray[Any]:
    return data if order is None else data.transpose(order)


def turned_back(library: Library, array: Any, order: list[int] | None) -> Any:
    """Undoes `in_order` with a view, so the array has the host's layout."""
    return array if order is None else library.permuted(array, inverse(order))


def _copy(library: Library, array: Any, data: NDArray[Any], up: bool) -> None:
    """The other byte order is turned on the host, a piece at a time."""
    if data.dtype.isnative:
        if data.size:
            _core.copy(library.export(array), data.data, up, library.stream())
    elif data.nbytes > _MAX_SWAPPED_BYTES:
        half = len(data) // 2
        for part in (slice(half), slice(half, None)) if half else (0,):
            _copy(library, array[part], data[part], up)
    elif up:
        _copy(library, array, data.astype(data.dtype.newbyteorder()), up)
    else:
        native = np.empty(data.shape, data.dtype.newbyteorder())
        _copy(library, array, native, up)
        data[...] = native


def upload(library: Library, host: HostArray, out: Any = None) -> Any:
    order = memory_order(host.data)
    data = in_order(host.data, order)
    if out is not None:
        turned = out if order is None else library.permuted(out, order)
        if library.is_packed(turned):
            _copy(library, turned, data, up=True)
        else:
            library.assign(out, upload(library, host))
        return out
    array = library.empty(data.shape, host.dtype)
    _copy(library, array, data, up=True)
    return turned_back(library, array, order)


def download(library: Library, g: Any, host: HostArray | None = None) -> HostArray:
    if host is None:
        host = host_array(new_output(library, g, g.shape), "the result")
    order = memory_order(host.data)
    turned = g if order is None else library.permuted(g, order)
    packed = turned if library.is_packed(turned) else library.copy(turned)
    _copy(library, packed, in_order(host.data, order), up=False)
    return host


def to_gpu(x: Any, using: str | None = None, out: Any = None) -> Any:
    """Copies a host array to a new CuPy array or PyTorch tensor of its layout, or into `out`.

    The copy is on the library's current stream, and `x` may be changed once this has returned.
    PyTorch itself makes a copy between tensors that a gradient must pass through.
    """
    host = host_array(x, "x", any_byte_order=True)
    if out is None:
        library = library_for(using, x)
        return x.cuda() if library.name == "torch" and needs_gradient(x) else upload(library, host)
    library = library_of(out, "out")
    if using not in (None, library.name):
        raise UsageError(f"using is {using!r}, but out is an array of {library.name}")
    check_fits(host, "x", out.shape, library.dtype_of(out))
    with library.device_of(out):
        if is_tensor(out) and (needs_gradient(x) or needs_gradient(out)):
            return out.copy_(x if host.is_tensor else upload(library, host))
        mark_written(out)
        return upload(library, host, out)


def to_host(g: Any, out: Any = None) -> Any:
    """Copies a CuPy array or PyTorch tensor to a new NumPy array of its layout, or into `out`.

    It follows the work on the library's current stream. A tensor's type that NumPy lacks gives a
    tensor. PyTorch itself makes a copy between tensors that a gradient must pass through.
    """
    library = library_of(g, "g")
    if out is None:
        out = new_output(library, g, g.shape)
    host = output_array(out, "out", any_byte_order=True)
    check_fits(host, "out", g.shape, library.dtype_of(g))
    if is_tensor(out) and (needs_gradient(g) or needs_gradient(out)):
        return out.copy_(g if is_tensor(g) else to_host(g, out.new_empty(g.shape)))
    mark_written(out)
    with library.device_of(g):
        download(library, g, host)
    return out


def release_staging() -> None:
    """Frees the pinned memory that copies and batches keep. The next one makes it again."""
    _core.release_staging()
