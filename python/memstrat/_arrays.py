"""Checks the caller's arrays against a kernel's parameters, without copying them."""

import math
import mmap
import sys
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np

from memstrat import _core
from memstrat._libraries import is_tensor
from memstrat.errors import UsageError

_UNTYPED = (bytes, bytearray, mmap.mmap)

# The caller's arrays with the inputs first, their views, their count of elements, and whether the
# caller gave the outputs.
Arrays = tuple[tuple[Any, ...], list[memoryview], int, bool]
# A parameter's name, bytes an element and shape rule, and its array's bytes an item and shape.
Given = tuple[str, int, int, int, tuple[int, ...]]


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
    if isinstance(array, np.ndarray) and array.dtype.kind == "V" and not array.dtype.hasobject:
        return np.asarray(array).view(f"V{array.itemsize}").data  # Buffers have no bfloat16.
    if not hasattr(array, "data_ptr"):
        raise TypeError(
            f"{name} must be an array of numbers in host memory, not {type(array).__name__}"
        )
    try:
        if _is_bfloat(array):
            return memoryview(array.view(sys.modules["torch"].int16).numpy().view("V2"))
        return memoryview(array.numpy())
    except (TypeError, RuntimeError) as refusal:
        raise TypeError(f"{name} cannot be used as it is: {refusal}") from None


def dtype_text(dtype: Any) -> str:
    """As a .npy file has it, which is how the core takes it."""
    if dtype.subdtype:
        return f"({dtype_text(dtype.subdtype[0])}, {dtype.shape})"
    if dtype.names is None:
        return repr(dtype.str)
    fields, end = [], 0
    for name in sorted(dtype.names, key=lambda name: dtype.fields[name][1]):
        field, offset = dtype.fields[name][:2]
        if offset < end:
            raise TypeError(f"the fields of {dtype} overlap; pass .view('V1') if that is meant")
        fields.append(f"('', '|V{offset - end}'), ({name!r}, {dtype_text(field)}), ")
        end = offset + field.itemsize
    return f"[{''.join(fields)}('', '|V{dtype.itemsize - end}')]"


def _dtype_text_of(array: Any, view: memoryview) -> str:
    if isinstance(array, np.ndarray):
        return dtype_text(array.dtype)
    if isinstance(view.obj, _UNTYPED) and view.format == "B":
        return "'|V1'"
    return "'<V2'" if _is_bfloat(array) else dtype_text(np.asarray(view).dtype)


def _has_masked_values(array: Any) -> bool:
    # As bytes, since a record has a mask for each field.
    return isinstance(array, np.ma.MaskedArray) and 1 in np.ma.getmaskarray(array).tobytes()


class Described(NamedTuple):
    """One array of a kernel, as the core describes it."""

    name: str
    kind: str
    value_bytes: int
    type_bytes: int
    element_bytes: int
    is_vector: bool
    follows_count: bool  # It has one element for each of the count.
    written: bool
    in_place: bool
    uploaded: bool  # By a plan, so that an output keeps what the kernel does not write.
    dtype: str  # As a .npy file has it.
    shape_rule: int


class Parameter:
    """What arrays fit one parameter."""

    def __init__(self, described: Described) -> None:
        self.described = described
        self.name, kind, value_bytes = described[:3]
        self.element_bytes = described.element_bytes
        self.written = described.written
        self.dtype = np.dtype(f"{kind.replace('E', 'V')}{value_bytes}")
        self._last_fit: tuple[Any, ...] = ()

    def given(self, item_bytes: int, shape: tuple[int, ...] | None) -> Given:
        return self.name, self.element_bytes, self.described.shape_rule, item_bytes, shape or ()

    def view(self, array: Any) -> memoryview:
        view = view_of(array, self.name)
        form = (type(view.obj), view.format, view.shape, getattr(array, "dtype", None))
        if form != self._last_fit:
            given = self.given(view.itemsize, view.shape)
            _core.check_type(given, _dtype_text_of(array, view), self.described.dtype)
            self._last_fit = form
        if type(array) is not np.ndarray and _has_masked_values(array):
            raise TypeError(
                f"{self.name} has masked values, which the kernel would not see; use .filled()"
            )
        if self.written and view.readonly:
            raise UsageError(f"{self.name} is read-only, and the kernel writes it")
        return view

    def _takes(self, dtype: np.dtype[Any], shape: tuple[int, ...]) -> bool:
        given = self.given(dtype.itemsize, shape)
        try:
            _core.check_type(given, dtype_text(dtype), self.described.dtype)
        except TypeError:
            return False
        return True

    def new_array(self, size: int, shape: tuple[int, ...] | None, inputs: tuple[Any, ...]) -> Any:
        """It has `size` bytes, and `shape` where that suits as many of its elements."""
        if self.described.in_place:
            raise TypeError(f"the kernel changes {self.name} in place, so pass it as out")
        dtype = self._new_dtype(inputs)
        if (
            not (self.described.follows_count and shape)
            or math.prod(shape) * dtype.itemsize != size
            or (len(shape) > 1 and not self._takes(dtype, shape))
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


def check_shapes(views: Iterable[tuple[Parameter, memoryview]]) -> None:
    _core.check_shapes([parameter.given(view.itemsize, view.shape) for parameter, view in views])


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
        self._last_shapes: list[tuple[int, ...] | None] = []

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
        shapes = [view.shape for view in views]
        if shapes != self._last_shapes:
            check_shapes(zip(self._parameters, views, strict=True))
            self._last_shapes = shapes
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

    def _new_outputs(self, inputs: tuple[Any, ...]) -> Any:
        count, shape = self._elements, None
        if self._leader is not None and self._leader < len(inputs):
            leader = self._parameters[self._leader]
            view = leader.view(inputs[self._leader])
            count, shape = view.nbytes // leader.element_bytes, view.shape
        sizes = self._sizes(count)[len(inputs) :]
        arrays = [p.new_array(s, shape, inputs) for p, s in zip(self._outputs, sizes, strict=True)]
        return arrays[0] if len(arrays) == 1 else tuple(arrays)
