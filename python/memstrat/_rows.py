"""The rows of a function's inputs and results: their axis, their halo, and what holds them.

Inside the package the axis of the rows comes first. The caller's function sees its own order.
"""

import operator
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from memstrat._containers import mapped
from memstrat._host import HostArray
from memstrat._libraries import Library, is_tensor
from memstrat.errors import UsageError

_DLPACK_GPUS = (2, 13)  # CUDA's device memory, and its managed memory.
_CAPTURE = "to use all of an array in each batch, put it on the GPU and capture it in the function"


def _integer(value: Any, name: str) -> int:
    try:
        return operator.index(value)
    except TypeError:
        raise TypeError(f"{name} must be an integer, not {value!r:.40}") from None


def whole_number(value: Any, name: str, least: int) -> int:
    if (number := _integer(value, name)) < least:
        raise UsageError(f"{name} must be at least {least}, not {value}")
    return number


def axis_of(axis: int, shape: Sequence[int], name: str) -> int:
    """Counted from the front."""
    if not -len(shape) <= _integer(axis, "axis") < len(shape):
        raise UsageError(f"{name} has the shape {tuple(shape)}, with no axis {axis} to cut along")
    return operator.index(axis) % len(shape)


def halo_of(halo: Any, axis: int, ndim: int) -> int:
    """Of a halo for each axis only one counts, as a batch holds the other axes whole."""
    if isinstance(halo, Mapping):
        if any(key not in range(-ndim, ndim) for key in halo):
            raise UsageError(f"the keys of halo must be among x's {ndim} axes, not {list(halo)}")
        halo = [halo.get(place, halo.get(place - ndim, 0)) for place in range(ndim)]
    if not isinstance(halo, (tuple, list)):
        return whole_number(halo, "halo", 0)
    if len(halo) != ndim:
        raise UsageError(
            f"halo must be one number, or one for each of x's {ndim} axes, but has {len(halo)}"
        )
    return [whole_number(depth, "each entry of halo", 0) for depth in halo][axis]


def rows_first(library: Library, array: Any, axis: int) -> Any:
    """A view of an array on the GPU."""
    axes = list(range(len(array.shape)))
    return library.permuted(array, [axes.pop(axis), *axes]) if axis % len(axes) else array


def own_order(library: Library, array: Any, axis: int) -> Any:
    """Undoes `rows_first`."""
    axes = list(range(1, len(array.shape)))
    place = axis % len(array.shape)
    return library.permuted(array, [*axes[:place], 0, *axes[place:]]) if place else array


def in_own_order(lengths: Sequence[int], axis: int) -> list[int]:
    """The same for a shape or strides."""
    rest = list(lengths[1:])
    rest.insert(axis % len(lengths), lengths[0])
    return rest


def host_rows(array: HostArray, name: str, axis: int) -> HostArray:
    """A view with its rows first."""
    return array._replace(data=np.moveaxis(array.data, axis_of(axis, array.data.shape, name), 0))


def is_on_a_gpu(value: Any) -> bool:
    if is_tensor(value):
        return bool(value.is_cuda)
    return (
        hasattr(type(value), "__dlpack_device__") and value.__dlpack_device__()[0] in _DLPACK_GPUS
    )


def inputs_of(
    values: Sequence[Any], axis: int, take: Callable[[Any, str, int], HostArray]
) -> list[HostArray]:
    """With their rows first."""
    inputs = []
    for number, value in enumerate(values, 1):
        name = f"input {number}" if number > 1 else "x"
        if is_on_a_gpu(value):
            raise TypeError(
                f"{name} is on the GPU already, but the inputs are cut from host memory; use it "
                "as it is, or capture it in the function, as in lambda batch: f(batch, on_gpu)"
            )
        if number > 1 and isinstance(value, (int, float, complex, np.generic)):
            raise TypeError(f"{name} is a number, which has no rows; capture it in the function")
        try:
            inputs.append(take(value, name, axis))
        except UsageError as error:
            raise (UsageError(f"{error}; {_CAPTURE}") if number > 1 else error) from None
    lengths = [len(array.data) for array in inputs]
    if len(set(lengths)) > 1:
        raise UsageError(
            f"the inputs must have the same number of rows along axis {axis}, but have {lengths}; "
            + _CAPTURE
        )
    return inputs


def named_arrays(held: Any) -> dict[str, Any]:
    """Those of a tuple, list or dict, at any depth, by names such as "['mask'][0]"."""
    # A Dataset of xarray and a Group of h5py are mappings too.
    if not isinstance(held, (tuple, list, Mapping)):
        return {"": held}
    return {
        f"[{key!r}]{name}": array
        for key, item in (held.items() if isinstance(held, Mapping) else enumerate(held))
        for name, array in named_arrays(item).items()
    }


def arrays_in(held: Any) -> list[Any]:
    return list(named_arrays(held).values())


def held_like(model: Any, arrays: Sequence[Any]) -> Any:
    """Undoes `arrays_in(model)`, with other arrays. A list of them becomes a tuple."""
    rest = iter(arrays)
    return mapped(tuple(model) if isinstance(model, list) else model, lambda _: next(rest))


def results_of(
    library: Library, returned: Any, rows: int, axis: int = 0, halo: int = 0
) -> list[Any]:
    """What a function returned for a batch of so many rows, as arrays with their rows first."""
    results = arrays_in(returned)
    if not results:
        raise TypeError("f returned no array")
    for result in results:
        if not library.owns(result):
            kind = type(result)
            fix = "return only arrays, alone or in a tuple, list or dict"
            if is_on_a_gpu(result):
                fix = "using= chooses the library"
            elif hasattr(result, "shape"):
                fix = "leave the result on the GPU, as memstrat brings it down"
            raise TypeError(
                f"f must return arrays of {library.name} on the GPU, but returned "
                f"{kind.__module__}.{kind.__name__}; {fix}"
            )
        shape = tuple(result.shape)
        length = shape[axis] if -len(shape) <= axis < len(shape) else None
        if length == rows:
            continue
        fix = "to reduce over rows, loop over memstrat.batches"
        if length is not None and 0 < rows - length <= 2 * halo:
            fix = (
                "memstrat cuts the halo off itself, and the array's ends have none, so f must not "
                'trim it; give a convolution mode="same" or padding'
            )
        elif axis and rows in shape:
            fix = "keep the axes that f reduces, with keepdims=True"
        raise UsageError(
            f"f got {rows} rows along axis {axis} and must return as many, but returned the shape "
            f"{shape}; {fix}"
        )
    return [rows_first(library, result, axis) for result in results]
