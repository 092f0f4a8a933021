"""Pinned host memory, which the GPU reads and writes without a copy on the host."""

import contextlib
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from memstrat import _core
from memstrat._arrays import view_of
from memstrat._plan import finish_submitted_work


class _PinnedBytes:
    """Freed when the last array over it has gone."""

    def __init__(self, size: int) -> None:
        self._allocation, address = _core.allocate(size)
        self.__array_interface__ = {
            "version": 3,
            "shape": (size,),
            "typestr": "|u1",
            "data": (address, False),
        }


def pinned_empty(shape: int | Sequence[int], dtype: DTypeLike = float) -> NDArray[Any]:
    """Like `numpy.empty`, in pinned memory."""
    model = np.broadcast_to(np.empty((), dtype), shape)  # Checks both, and takes no memory.
    if model.dtype.hasobject:
        raise TypeError("pinned memory cannot hold Python objects")
    return np.asarray(_PinnedBytes(model.nbytes)).view(model.dtype).reshape(model.shape)


@contextlib.contextmanager
def pin(*arrays: Any) -> Iterator[None]:
    """Pins existing arrays in place for the length of a `with` block."""
    with contextlib.ExitStack() as undo:
        for number, array in enumerate({id(array): array for array in arrays}.values(), 1):
            view = view_of(array, f"array {number}")
            if view.nbytes:
                undo.callback(_core.unpin, _core.pin(view))
        undo.callback(finish_submitted_work)
        yield
