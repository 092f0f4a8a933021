"""Measures how far two results of a function lie apart, beside the rounding of their type."""

import math
import sys
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from memstrat._host import HostArray

# The share of the values' magnitude that a few roundings come to.
_STEPS = {"float64": 1e-13, "float32": 1e-6, "float16": 5e-4, "bfloat16": 4e-3}
_CONVERTIBLE = ("bfloat16", "float8", "complex32")
# What an unequal integer, NaN or infinity counts as.
_UNEQUAL_SHARE = 0.1
# Rounding may tip a few of a row's integers, as in the argmax of each pixel.
_MAX_TIPPED, _TIPPED_STEPS = 0.05, 200


class Difference(NamedTuple):
    steps: float
    """Of the worst row, in units of what a few roundings come to."""
    share: float
    """Of the values' magnitude, as a root mean square over all rows."""


def difference(
    ours: Sequence[HostArray], theirs: Sequence[HostArray], around: Sequence[HostArray]
) -> Difference:
    """The largest among a function's results. The rows of `around` give the magnitudes."""
    forms = [[(a.dtype, a.data.shape[1:]) for a in arrays] for arrays in (ours, theirs, around)]
    if not forms[0] == forms[1] == forms[2]:
        return Difference(math.inf, math.inf)
    steps = share = 0.0
    for a, b, near in zip(ours, theirs, around, strict=True):
        if not np.array_equal(a.data, b.data):
            with np.errstate(all="ignore"):
                found = _between(_numbers(a), _numbers(b), _numbers(near), a.dtype)
            steps, share = max(steps, found.steps), max(share, found.share)
    return Difference(steps, share)


def _numbers(array: HostArray) -> NDArray[Any]:
    """As a matrix, with floats in a type that NumPy computes quickly."""
    data = array.data.reshape(len(array.data), -1)
    # Packed pairs of float4 convert to nothing, so their bits must do.
    if data.dtype.name != array.dtype and array.dtype.startswith(_CONVERTIBLE):
        wide = "complex64" if "complex" in array.dtype else "float32"
        if array.is_tensor:
            torch = sys.modules["torch"]
            tensor = torch.from_numpy(data.copy()).view(getattr(torch, array.dtype))
            data = tensor.to(getattr(torch, wide)).numpy()
        else:
            data = data.view(array.dtype).astype(wide)
    if data.dtype.kind == "c":
        data = np.ascontiguousarray(data).view(data.real.dtype)
    return data.astype(np.float32) if data.dtype == np.float16 else data


def _between(a: NDArray[Any], b: NDArray[Any], around: NDArray[Any], dtype: str) -> Difference:
    unequal = (a != b) & ((a == a) | (b == b))
    if not unequal.any():
        return Difference(0, 0)
    if a.dtype.kind != "f":
        steps = _TIPPED_STEPS if unequal.mean(axis=1).max() <= _MAX_TIPPED else math.inf
        return Difference(steps, _UNEQUAL_SHARE * math.sqrt(unequal.mean()))
    magnitudes = np.where(np.isfinite(around), abs(around), 0)
    scale = magnitudes.max(axis=0)
    # A transform spreads the rounding of its large values over the row. Where most columns agree,
    # they are separate quantities, and a large one must not hide a small one.
    if unequal.any(axis=0).mean() > 0.5 and (largest := scale.max()):
        scale = scale + largest * np.sqrt(np.square(magnitudes / largest).mean())
    shares = np.where(unequal, abs(a - b) / (np.maximum(abs(a), abs(b)) + scale), 0)
    is_finite = np.isfinite(shares)
    squares = np.square(np.where(is_finite, shares, _UNEQUAL_SHARE)).mean(axis=1)
    step = _STEPS[_precision(np.concatenate([a[unequal], b[unequal]]), dtype)]
    steps = math.sqrt(squares.max()) / step if is_finite.all() else math.inf
    return Difference(steps, math.sqrt(squares.mean()))


def _precision(values: NDArray[Any], dtype: str) -> str:
    """The type that they were computed in, which shows through a cast such as `.float()`."""
    if dtype in ("float16", "bfloat16") or dtype.startswith("float8"):
        return dtype if dtype in _STEPS else "bfloat16"
    if (values != np.rint(values)).any():  # Whole numbers fit a narrow type by chance.
        fractions = np.frexp(values)[0]
        for name, bits in (("bfloat16", 8), ("float16", 11), ("float32", 24)):
            if not (fractions * 2**bits % 1).any():
                return name
    return values.dtype.name
