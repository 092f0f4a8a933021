"""The caller's host arrays, of any layout, as the copies take them."""

import sys
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from memstrat._libraries import Library, axis_order, inverse, is_tensor, numpy_has
from memstrat.errors import UsageError

# By the dtype's kind. Its other floats and complex numbers are long doubles.
_WAYS_OUT = {
    "f": "the GPU's widest float has 64 bits; use .astype('float64')",
    "c": "the GPU's widest float has 64 bits; use .astype('complex128')",
    **dict.fromkeys("mM", "CuPy and PyTorch have no times; .view('int64') gives the ticks"),
    **dict.fromkeys("SUT", "CuPy and PyTorch have no text; number it, as np.unique can"),
    "O": "its items are Python objects; convert them, as with .astype('float64')",
    "V": "its bytes have no type; .view() them as the numbers that they are",
}


class HostArray(NamedTuple):
    data: NDArray[Any]
    """The same bytes. For a type that NumPy lacks, as integers of its size."""
    dtype: str
    is_tensor: bool


def is_of_ml_dtypes(dtype: np.dtype[Any]) -> bool:
    return dtype.type.__module__ == "ml_dtypes"


def check_type(dtype: np.dtype[Any], name: str) -> None:
    if dtype.names:
        raise TypeError(
            f"{name} has records, which CuPy and PyTorch do not compute with; pass its fields as "
            f"arrays of their own, such as [{dtype.names[0]!r}]"
        )
    if not is_of_ml_dtypes(dtype) and (dtype.kind not in "biufc" or dtype.char in "gG"):
        way_out = _WAYS_OUT.get(dtype.kind, "the GPU has no such type; convert it with .astype()")
        raise TypeError(f"{name} has {dtype}, but {way_out}")


def host_array(value: Any, name: str, any_byte_order: bool = False) -> HostArray:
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
    dtype = data.dtype
    check_type(dtype, name)
    if not dtype.isnative and not any_byte_order:
        raise TypeError(f"{name} has the other byte order; .astype({dtype.name!r}) turns it")
    if is_of_ml_dtypes(dtype):
        data = data.view(f"{dtype.byteorder}i{dtype.itemsize}")
    return HostArray(data, dtype.name, False)


def _of_tensor(tensor: Any, name: str) -> HostArray:
    dtype = str(tensor.dtype).removeprefix("torch.")
    try:
        plain = tensor.detach()
        if not numpy_has(dtype):
            plain = plain.view(getattr(sys.modules["torch"], f"int{8 * tensor.element_size()}"))
        return HostArray(plain.numpy(), dtype, True)
    except (TypeError, RuntimeError) as refusal:
        raise TypeError(f"{name} cannot be used as it is: {refusal}") from None


def output_array(value: Any, name: str, any_byte_order: bool = False) -> HostArray:
    array = host_array(value, name, any_byte_order)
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


def new_output(
    library: Library, like: Any, shape: Sequence[int], inputs: Sequence[HostArray] = ()
) -> Any:
    """For the values of a GPU array, in its layout, and in the kind of array that the inputs are.

    NumPy's memory serves tensors too, as it asks for huge pages, which fill faster.
    """
    if library.name == "cupy":  # It can hold records.
        check_type(like.dtype, "the GPU's array")
    dtype, order = library.dtype_of(like), library.order_of(like)
    bits = dtype if numpy_has(dtype) else f"int{8 * like.dtype.itemsize}"
    axes = order or range(len(shape))
    data = np.empty([shape[axis] for axis in axes], bits)
    data = data.transpose(inverse(order)) if order else data
    if not (inputs and inputs[0].is_tensor):
        if numpy_has(dtype):
            return data
        is_brought = any(not x.is_tensor and not numpy_has(x.dtype) for x in inputs)
        if library.name == "cupy" or is_brought and hasattr(sys.modules["ml_dtypes"], dtype):
            return data.view(dtype)
    torch = sys.modules["torch"]
    return torch.from_numpy(data).view(getattr(torch, dtype))


def check_fits(array: HostArray, name: str, shape: Sequence[int], dtype: str) -> None:
    if array.dtype != dtype:
        raise TypeError(f"{name} must be {dtype}, but has {array.dtype}")
    if array.data.shape != tuple(shape):
        raise UsageError(f"{name} must have the shape {tuple(shape)}, but has {array.data.shape}")


def memory_order(data: NDArray[Any]) -> list[int] | None:
    """Copying in this order of the axes reads the host's memory from front to back."""
    return axis_order(data.shape, data.strides)
