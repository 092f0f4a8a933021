"""Whether two host arrays share bytes, also as two mappings of one file."""

from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import NDArray

# Past this NumPy gives up, and answers that two arrays overlap.
_EFFORT: Any = 10_000


def _start(data: NDArray[Any]) -> int:
    return int(data.__array_interface__["data"][0])


def _is_numpys_own(data: NDArray[Any]) -> bool:
    return data.flags.owndata or isinstance(data.base, np.ndarray) and _is_numpys_own(data.base)


def _place_in_file(address: int, maps: list[bytes]) -> tuple[bytes, int] | None:
    for line in maps:
        span, _, offset, device, inode = line.split()[:5]
        start, end = (int(number, 16) for number in span.split(b"-"))
        if start <= address < end and inode != b"0":
            return device + b" " + inode, int(offset, 16) + address - start
    return None


def _beside(a: NDArray[Any], b: NDArray[Any]) -> NDArray[Any]:
    """`b`, where it would lie in the mapping of `a` if they map one file. It must not be read."""
    if _is_numpys_own(a) or _is_numpys_own(b):
        return b
    maps = Path("/proc/self/maps").read_bytes().splitlines()
    ours, theirs = (_place_in_file(_start(data), maps) for data in (a, b))
    if not ours or not theirs or ours[0] != theirs[0]:
        return b
    moved = b.__array_interface__ | {"data": (_start(a) + theirs[1] - ours[1], True)}
    return np.asarray(SimpleNamespace(__array_interface__=moved))


def _layout(data: NDArray[Any]) -> object:
    return _start(data), data.itemsize, len(data), data.squeeze().shape, data.squeeze().strides


def overlap(a: NDArray[Any], b: NDArray[Any], unless_the_same: bool = False) -> bool:
    b = _beside(a, b)
    if unless_the_same and _layout(a) == _layout(b):
        return False
    return bool(np.may_share_memory(a, b, max_work=_EFFORT))
