"""Checks the caller's arrays against a kernel's parameters, without copying them."""

import mmap
import struct
from typing import Any

import numpy as np

from memstrat.errors import UsageError

_CODES = {"f": "efd", "i": "bhilq", "u": "BHILQ?"}  # Of the struct module, by NumPy's kind.


def view_of(array: Any, name: str) -> memoryview:
    try:
        view = memoryview(array)
    except (TypeError, ValueError):
        view = _view_of_tensor(array, name)
    if not view.c_contiguous:
        raise UsageError(
            f"{name} is strided or transposed; np.ascontiguousarray makes a contiguous copy"
        )
    return view


def _view_of_tensor(tensor: Any, name: str) -> memoryview:
    if not hasattr(tensor, "data_ptr"):
        raise TypeError(
            f"{name} must be an array of numbers in host memory, not {type(tensor).__name__}"
        )
    try:
        return memoryview(tensor.numpy())
    except (TypeError, RuntimeError) as refusal:
        raise TypeError(f"{name} cannot be used as it is: {refusal}") from None


class Parameter:
    """One array of a kernel."""

    def __init__(
        self,
        name: str,
        kind: str,
        value_bytes: int,
        element_bytes: int,
        length: int,
        written: bool,
        in_place: bool,
    ) -> None:
        self.name = name
        self.element_bytes = element_bytes
        self.length = length  # Of a constant or a sum; 0 for the others.
        self.written = written
        self.in_place = in_place
        self.dtype = np.dtype(f"{kind}{value_bytes}")
        codes = [code for code in _CODES.get(kind, "") if struct.calcsize(code) == value_bytes]
        if kind == "f" and element_bytes % (2 * value_bytes) == 0:
            codes += ["Z" + code for code in codes]  # Complex numbers, for float2 and double2.
        self.formats = {order + code for order in ("", "@", "=", "<") for code in codes}

    def view(self, array: Any) -> memoryview:
        view = view_of(array, self.name)
        if view.format not in self.formats and not self._takes_as_bytes(array, view):
            found = getattr(array, "dtype", f"the format {view.format!r}")
            raise TypeError(f"{self.name} must be {self.dtype}, but has {found}")
        if self.written and view.readonly:
            raise UsageError(f"{self.name} is read-only, and the kernel writes it")
        return view

    # A struct's fields are not known, and plain bytes have no type.
    def _takes_as_bytes(self, array: Any, view: memoryview) -> bool:
        if self.dtype.kind == "V":
            return not np.asarray(view).dtype.hasobject
        return isinstance(array, bytes | bytearray | mmap.mmap)

    def describe_length(self, view: memoryview) -> str:
        return f"{self.name} has {view.nbytes / self.element_bytes:.15g} elements"

    def new_array(self, count: int, shape: tuple[int, ...] | None) -> Any:
        """It has `shape` where that holds as many values."""
        if self.in_place:
            raise TypeError(f"the kernel changes {self.name} in place, so pass it as out")
        width = self.element_bytes // self.dtype.itemsize
        array = np.empty((self.length or count, width), self.dtype)
        if shape and not self.length and array.size == np.prod(shape):
            return array.reshape(shape)
        return array if width > 1 else array.reshape(-1)
