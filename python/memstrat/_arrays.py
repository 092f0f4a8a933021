"""Checks the caller's arrays against a kernel's parameters, without copying them."""

import math
import mmap
import struct
import sys
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from memstrat._libraries import is_tensor
from memstrat._warn import warn
from memstrat.errors import UsageError

# Of the struct module, by NumPy's kind. E is bfloat16.
_CODES = {"f": "efd", "i": "bhilq", "u": "BHILQ?", "b": "?b", "E": "Hh"}
# Buffers have no format for bfloat16, and this one is mistaken for no other.
_BFLOAT = np.dtype([("bfloat16", np.uint16)])
_BFLOAT_FORMAT = np.empty(1, _BFLOAT).data.format
_UNTYPED = (bytes, bytearray, mmap.mmap)

# The caller's arrays with the inputs first, their views, their count of elements, and whether the
# caller gave the outputs.
Arrays = tuple[tuple[Any, ...], list[memoryview], int, bool]


def view_of(array: Any, name: str) -> memoryview:
    try:
        view = memoryview(array)
    except (TypeError, ValueError):
        view = _view_without_buffer(array, name)
    if not view.c_contiguous:
        raise UsageError(
            f"{name} is strided or transposed; np.ascontiguousarray makes a contiguous copy"
        )
    return view


def _is_bfloat(array: Any) -> bool:
    return str(getattr(array, "dtype", "")).removeprefix("torch.") == "bfloat16"


def _view_without_buffer(array: Any, name: str) -> memoryview:
    if isinstance(array, np.ndarray) and _is_bfloat(array):
        return np.asarray(array).view(_BFLOAT).data
    if not hasattr(array, "data_ptr"):
        raise TypeError(
            f"{name} must be an array of numbers in host memory, not {type(array).__name__}"
        )
    try:
        if _is_bfloat(array):
            return memoryview(array.view(sys.modules["torch"].int16).numpy().view(_BFLOAT))
        return memoryview(array.numpy())
    except (TypeError, RuntimeError) as refusal:
        raise TypeError(f"{name} cannot be used as it is: {refusal}") from None


def _has_masked_values(array: Any) -> bool:
    # As bytes, since a record has a mask for each field.
    return isinstance(array, np.ma.MaskedArray) and 1 in np.ma.getmaskarray(array).tobytes()


class Described(NamedTuple):
    """One array of a kernel, as the core describes it."""

    name: str
    kind: str
    value_bytes: int  # A struct counts as one value.
    type_bytes: int
    element_bytes: int
    is_vector: bool
    follows_count: bool  # It has one element for each of the count.
    written: bool
    in_place: bool
    uploaded: bool  # By a plan, so that an output keeps what the kernel does not write.


class Parameter:
    """What arrays fit one parameter."""

    def __init__(self, described: Described) -> None:
        self.described = described
        self.name, kind, value_bytes = described[:3]
        self.element_bytes = described.element_bytes
        self.written = described.written
        self.dtype = np.dtype({"V": "V1", "E": "u2"}.get(kind, f"{kind}{value_bytes}"))
        codes = [code for code in _CODES.get(kind, "") if struct.calcsize(code) == value_bytes]
        if kind == "f" and self.element_bytes % (2 * value_bytes) == 0:
            codes += ["Z" + code for code in codes]  # Complex numbers, for float2 and double2.
        if self.dtype == np.float16:
            codes.append("H")  # Its bits.
        self._formats = {order + code for order in ("", "@", "=", "<") for code in codes}
        if kind == "E":
            self._formats.add(_BFLOAT_FORMAT)

    def view(self, array: Any) -> memoryview:
        view = view_of(array, self.name)
        if view.format not in self._formats and not isinstance(array, _UNTYPED):
            self._check_struct(array, view)
        if type(array) is not np.ndarray and _has_masked_values(array):
            raise TypeError(
                f"{self.name} has masked values, which the kernel would not see; use .filled()"
            )
        if self.written and view.readonly:
            raise UsageError(f"{self.name} is read-only, and the kernel writes it")
        return view

    # A struct's fields are not known. It is one record, or a whole number of plain values.
    def _check_struct(self, array: Any, view: memoryview) -> None:
        _, kind, value_bytes, type_bytes, element_bytes, *_ = self.described
        wanted = "bfloat16" if kind == "E" else str(self.dtype)
        if kind == "V":
            wanted = f"records of {value_bytes} bytes"
            dtype = np.asarray(view).dtype
            if dtype.names and dtype != _BFLOAT:
                fits = view.itemsize in (value_bytes, type_bytes, element_bytes)
            else:
                fits = element_bytes % max(1, view.itemsize) == 0
            if fits and dtype.isnative and not dtype.hasobject:
                return
        found = getattr(array, "dtype", f"the format {view.format!r}")
        size = f", of {view.itemsize} bytes each" if kind == "V" else ""
        raise TypeError(f"{self.name} must be {wanted}, but has {found}{size}")

    def new_array(self, size: int, shape: tuple[int, ...] | None, inputs: tuple[Any, ...]) -> Any:
        """It has `size` bytes, and `shape` where that holds as many values."""
        if self.described.in_place:
            raise TypeError(f"the kernel changes {self.name} in place, so pass it as out")
        dtype = self._new_dtype(inputs)
        if (
            not (self.described.follows_count and shape)
            or math.prod(shape) * dtype.itemsize != size
        ):
            rows, width = size // self.element_bytes, self.element_bytes // dtype.itemsize
            shape = (rows, width) if width > 1 else (rows,)
        array = (np.zeros if self.described.uploaded else np.empty)(shape, dtype)
        like = next(filter(_is_bfloat, inputs), None) if self.described.kind == "E" else None
        if like is None:
            return array
        if is_tensor(like):
            return sys.modules["torch"].from_numpy(array.view(np.int16)).view(like.dtype)
        return array.view(like.dtype)

    def _new_dtype(self, inputs: tuple[Any, ...]) -> np.dtype[Any]:
        _, kind, value_bytes, type_bytes, _, is_vector, *_ = self.described
        is_pair = is_vector and kind == "f" and value_bytes >= 4 and type_bytes == 2 * value_bytes
        if is_pair and any("Z" in view_of(array, "an input").format[:2] for array in inputs):
            return np.dtype(f"c{type_bytes}")
        return self.dtype


class Signature:
    """All the arrays of a kernel, with the inputs first."""

    def __init__(
        self, arrays: list[Described], elements: int, sizes_at: Callable[[int], list[int]]
    ) -> None:
        """`sizes_at` gives each array's bytes at a count. `elements` is the plan's count."""
        self._parameters = [Parameter(array) for array in arrays]
        self._inputs = [array.name for array in arrays if not array.written]
        self._outputs = self._parameters[len(self._inputs) :]
        self._elements = elements
        self._sizes_at = sizes_at
        self._last_sizes: tuple[int, list[int]] = (-1, [])
        counted = [place for place, array in enumerate(arrays) if array.follows_count]
        self._leader = counted[0] if counted else None
        read = [place for place in counted if arrays[place].in_place or not arrays[place].written]
        self._paired = list(zip(read, read[1:], strict=False))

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
        count = self._elements
        if self._leader is not None:
            count = views[self._leader].nbytes // self._parameters[self._leader].element_bytes
        sizes = self._sizes(count)
        if [view.nbytes for view in views] != sizes:
            self._refuse_lengths(views, sizes)
        for one, other in self._paired:
            if views[one].shape != views[other].shape:
                self._warn_of_shapes(arrays, views, one, other)
        return out, (arrays, views, count, out_is_given)

    def _sizes(self, count: int) -> list[int]:
        last = self._last_sizes
        if last[0] != count:
            last = self._last_sizes = (count, self._sizes_at(count))
        return last[1]

    def _refuse_lengths(self, views: list[memoryview], sizes: list[int]) -> None:
        for parameter, view, size in zip(self._parameters, views, sizes, strict=True):
            if view.nbytes != size:
                raise UsageError(
                    f"{parameter.name} has {view.nbytes / parameter.element_bytes:.15g} elements, "
                    f"but must have {size // parameter.element_bytes}"
                )

    def _warn_of_shapes(
        self, arrays: tuple[Any, ...], views: list[memoryview], *places: int
    ) -> None:
        one, other = (views[place].shape or () for place in places)
        is_typed = not any(isinstance(arrays[place], _UNTYPED) for place in places)
        if is_typed and math.prod(one) == math.prod(other) > 1:
            names = " and ".join(self._parameters[place].name for place in places)
            warn(
                f"{names} have the shapes {one} and {other}; their values are paired in the order "
                "of memory, and not broadcast. Give them one shape if that is what you mean"
            )

    def _new_outputs(self, inputs: tuple[Any, ...]) -> Any:
        count, shape = self._elements, None
        if self._leader is not None and self._leader < len(inputs):
            leader = self._parameters[self._leader]
            view = leader.view(inputs[self._leader])
            count, shape = view.nbytes // leader.element_bytes, view.shape
        sizes = self._sizes(count)[len(inputs) :]
        arrays = [p.new_array(s, shape, inputs) for p, s in zip(self._outputs, sizes, strict=True)]
        return arrays[0] if len(arrays) == 1 else tuple(arrays)
