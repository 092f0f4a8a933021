"""Lets go of the tensors that a DataLoader's workers have sent, without holding up the loop.

Unmapping and freeing a batch's shared memory can take as long as a training step, and PyTorch
holds the GIL for both. So a thread does them by calls that release it.
"""

import ctypes
import mmap
import os
import threading
from collections import deque
from collections.abc import Iterable
from typing import Any

from memstrat._libraries import is_tensor

_MIN_BYTES = 1 << 20
_MAX_THREADS = 4
_madvise = ctypes.CDLL(None).madvise
_madvise.argtypes = ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int


def _descriptor(value: Any) -> int:
    """Of a large tensor that has a file of shared memory to itself, and otherwise -1."""
    try:
        if is_tensor(value) and _MIN_BYTES <= value.nbytes == value.untyped_storage().nbytes():
            return int(value.untyped_storage()._get_shared_fd())
    except RuntimeError:  # It is other memory.
        pass
    return -1


def _release(tensors: list[Any]) -> None:
    while tensors:
        # The file keeps the values for whoever still holds the tensor, and its last close frees it.
        with open(os.dup(_descriptor(tensors[-1])), "rb", buffering=0):
            _madvise(tensors[-1].data_ptr(), tensors[-1].nbytes, mmap.MADV_DONTNEED)
            del tensors[-1]


def in_shared_memory(values: Iterable[Any]) -> list[Any]:
    return [value for value in values if _descriptor(value) >= 0]


class Releaser:
    def __init__(self) -> None:
        self._threads: deque[threading.Thread] = deque()

    def release(self, tensors: list[Any]) -> None:
        """Empties a list from `in_shared_memory`, which should hold the last references."""
        if tensors:
            self.wait(_MAX_THREADS - 1)
            thread = threading.Thread(target=_release, args=(tensors,), name="memstrat-release")
            thread.start()
            self._threads.append(thread)

    def wait(self, left: int = 0) -> None:
        while len(self._threads) > left:
            self._threads.popleft().join()
