"""The caller's host arrays, of any layout, as the copies take them."""

import sys
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from memstrat._libraries import is_tensor
from memstrat.errors import UsageError


class HostArray(NamedTuple):
    data: NDArray[Any]
    """The same bytes. For a type that NumPy lacks, as integers of its size."""
    dtype: str
    is_tensor: bool


def host_array(value: Any, name: str) -> HostArray:
    if is_tensor(value):
        return _of_tensor(value, name)
    if isinstance(value, np.ma.MaskedArray) and np.ma.is_masked(value):
        raise TypeError(f"{name} has masked values, which the GPU would not see; use .filled()")
    try:
        data = np.asarray(value if isinstance(value, np.ndarray) else memoryview(value))
    except TypeError:
        raise TypeError(
            f"{name} must be an array in host memory, not {type(value).__name__}"
        ) from None
    if data.dtype.kind not in "biufc" or data.dtype.char in "gG":
        raise TypeError(f"{name} has {data.dtype}, which is no type of the GPU's")
    if not data.dtype.isnative:
        raise TypeError(f"{name} has the other byte order; .astype({data.dtype.name!r}) turns it")
    return HostArray(data, data.dtype.name, False)


def _of_tensor(tensor: Any, name: str) -> HostArray:
    dtype = str(tensor.dtype).removeprefix("torch.")
    try:
        plain = tensor.detach()
        if not _numpy_has(dtype):
            plain = plain.view(getattr(sys.modules["torch"], f"int{8 * tensor.element_size()}"))
        return HostArray(plain.numpy(), dtype, True)
    except (TypeError, RuntimeError) as refusal:
        raise TypeError(f"{name} cannot be used as it is: {refusal}") from None


def _numpy_has(dtype: str) -> bool:
    return hasattr(np, dtype) or dtype == "bool"


def output_array(value: Any, name: str) -> HostArray:
    array = host_array(value, name)
    data = array.data
    if not data.flags.writeable:
        raise UsageError(f"{name} is read-only")
    if isinstance(value, np.ma.MaskedArray):
        raise TypeError(f"{name} is a masked array; pass its .data")
    reach = data.itemsize
    for stride, length in sorted(zip(map(abs, data.strides), data.shape, strict=True)):
        if data.size and length > 1 and stride < reach:
            raise UsageError(f"{name} overlaps itself, as a broadcast array or a window does")
        reach += stride * (length - 1)
    return array


def new_output(shape: Sequence[int], dtype: str, as_tensor: bool) -> Any:
    """NumPy's memory serves tensors too, as it asks for huge pages, which fill faster."""
    if _numpy_has(dtype) and not as_tensor:
        return np.empty(shape, dtype)
    torch = sys.modules.get("torch")
    if not torch or not hasattr(torch, dtype):
        raise TypeError(f"NumPy has no type {dtype}; convert the result to another")
    theirs = getattr(torch, dtype)
    ours = dtype if _numpy_has(dtype) else f"int{8 * theirs.itemsize}"
    return torch.from_numpy(np.empty(shape, ours)).view(theirs)


def check_fits(array: HostArray, name: str, shape: Sequence[int], dtype: str) -> None:
    if array.dtype != dtype:
        raise TypeError(f"{name} must be {dtype}, but has {array.dtype}")
    if array.data.shape != tuple(shape):
        raise UsageError(f"{name} must have the shape {tuple(shape)}, but has {array.data.shape}")


def memory_order(data: NDArray[Any]) -> list[int] | None:
    """The axes from the longest stride to the shortest, or None if that is how they stand.

    Copying in this order reads the host's memory from front to back. The GPU then turns the array,
    which it does far faster.
    """
    axes = list(range(data.ndim))
    moving = [axis for axis in axes if data.shape[axis] > 1 and data.strides[axis]]
    ordered = sorted(moving, key=lambda axis: -abs(data.strides[axis]))
    return None if ordered == moving else [axis for axis in axes if axis not in moving] + ordered
