"""Checks the caller's arrays against a kernel's parameters, without copying them."""

import math
import mmap
import struct
from typing import Any

import numpy as np

from memstrat.errors import UsageError

# Of the struct module, by NumPy's kind.
_CODES = {"f": "efd", "i": "bhilq", "u": "BHILQ?", "b": "?b"}

# The caller's arrays with the inputs first, their views, their count of elements, and whether the
# caller gave the outputs.
Arrays = tuple[tuple[Any, ...], list[memoryview], int, bool]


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
        if self.length or not shape or math.prod(shape) != count * width:
            rows = self.length or count
            shape = (rows, width) if width > 1 else (rows,)
        return np.empty(shape, self.dtype)


class Signature:
    """All the arrays of a kernel, with the inputs first."""

    def __init__(self, parameters: list[Parameter]) -> None:
        self._parameters = parameters
        self._inputs = [p.name for p in parameters if not p.written]
        self._outputs = [p for p in parameters if p.written]
        self._leader = next(i for i, p in enumerate(parameters) if not p.length)

    def check(self, inputs: tuple[Any, ...], out: Any) -> tuple[Any, Arrays]:
        """Also returns `out`, which is made if it is None."""
        if len(inputs) != len(self._inputs):
            raise TypeError(
                f"the kernel's inputs are ({', '.join(self._inputs)}), but {len(inputs)} arrays "
                "were given; the arrays that it writes go in out="
            )
        out_is_given = out is not None
        if not out_is_given:
            out = self._new_outputs(inputs)
        arrays = (*inputs, *out) if isinstance(out, (tuple, list)) else (*inputs, out)
        if len(arrays) != len(self._parameters):
            names = ", ".join(p.name for p in self._outputs)
            raise TypeError(
                f"the kernel writes ({names}), but out has {len(arrays) - len(inputs)} arrays"
            )
        views = list(map(Parameter.view, self._parameters, arrays))
        count = views[self._leader].nbytes // self._parameters[self._leader].element_bytes
        for place, parameter in enumerate(self._parameters):
            length = parameter.length or count
            if views[place].nbytes != length * parameter.element_bytes:
                raise UsageError(
                    f"{parameter.describe_length(views[place])}, but must have {length}"
                )
        return out, (arrays, views, count, out_is_given)

    def _new_outputs(self, inputs: tuple[Any, ...]) -> Any:
        count, shape = 0, None
        if self._leader < len(inputs):
            leader = self._parameters[self._leader]
            view = leader.view(inputs[self._leader])
            count, shape = view.nbytes // leader.element_bytes, view.shape
        arrays = [parameter.new_array(count, shape) for parameter in self._outputs]
        return arrays[0] if len(arrays) == 1 else tuple(arrays)
