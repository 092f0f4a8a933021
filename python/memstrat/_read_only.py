"""Makes NumPy arrays read-only for as long as any loop reads ahead in them."""

import contextlib
import threading
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

_lock = threading.RLock()  # The garbage collector may end a loop on the thread that holds it.
_holders: dict[int, int] = {}  # How many loops hold an array, by its id.


def _with_bases(value: object) -> list[NDArray[Any]]:
    """The owner of the memory comes first."""
    return [*_with_bases(value.base), value] if isinstance(value, np.ndarray) else []


def _make_writable(array: NDArray[Any]) -> None:
    """NumPy refuses this for a view while its bases are read-only."""
    held = [base for base in _with_bases(array.base) if id(base) in _holders]
    try:
        for one in (*held, array):
            one.flags.writeable = True
    finally:
        for base in held:
            base.flags.writeable = False


def _hold(array: NDArray[Any]) -> bool:
    if id(array) not in _holders:
        if not array.flags.writeable:
            return False
        try:
            _make_writable(array)
        except ValueError:  # It could not be undone, as for the .numpy() of a tensor.
            return False
        array.flags.writeable = False
    _holders[id(array)] = _holders.get(id(array), 0) + 1
    return True


def _release(array: NDArray[Any]) -> None:
    with _lock:
        _holders[id(array)] -= 1
        if not _holders[id(array)]:
            del _holders[id(array)]
            _make_writable(array)


@contextlib.contextmanager
def read_only(values: Iterable[object]) -> Iterator[None]:
    """Covers those that are NumPy arrays, and the arrays that they are views of."""
    with contextlib.ExitStack() as stack:
        with _lock:
            for value in values:
                for array in filter(_hold, _with_bases(value)):
                    stack.callback(_release, array)
        yield
