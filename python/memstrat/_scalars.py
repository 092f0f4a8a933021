"""Packs the scalars of one call as the compiled kernel reads them."""

import math
import numbers
import struct
from collections.abc import Mapping
from typing import Any, SupportsFloat

import numpy as np

from memstrat.errors import UsageError

# The two members of Scalar in src/compiler/kernel.h.
_REAL = struct.Struct("d")
_WHOLE = struct.Struct("Q")
_FLOAT = struct.Struct("=f")


class _Scalar:
    def __init__(self, name: str, kind: str, size: int, offset: int) -> None:
        self._name = name
        self._dtype = np.dtype(f"{kind}{size}")
        self._offset = offset
        self._is_real = kind == "f"
        self._is_single = size == 4
        self._least = -(2 ** (8 * size - 1)) if kind == "i" else 0
        self._most = 1 if kind == "b" else self._least + 2 ** (8 * size) - 1

    def write(self, arguments: bytearray, value: Any) -> None:
        if type(value) not in (int, float):
            value = self._plain_number(value)
        try:
            held = self._as_real(value) if self._is_real else self._as_whole(value)
        except (OverflowError, ValueError):
            held = None
        if held is None:
            raise UsageError(f"{self._name} is {self._dtype}, which cannot hold {value}")
        (_REAL if self._is_real else _WHOLE).pack_into(arguments, self._offset, held)

    def _plain_number(self, value: Any) -> Any:
        number = value.item() if getattr(value, "ndim", None) == 0 else value
        if not isinstance(number, numbers.Real):
            raise TypeError(f"{self._name} must be a real number, not {type(value).__name__}")
        return number

    def _as_whole(self, value: Any) -> int | None:
        whole = int(value)
        return whole % 2**64 if whole == value and self._least <= whole <= self._most else None

    # Only a fraction's last digits may be lost, as 0.1 has no exact float.
    def _as_real(self, value: Any) -> float | None:
        real = float(value)
        if self._is_single:
            (real,) = _FLOAT.unpack(_FLOAT.pack(real))
        must_be_exact = isinstance(value, int) or real == 0 or math.isinf(real)
        return None if must_be_exact and real != value else real


class Scalars:
    """The scalars of a kernel, with the plan's values for them."""

    def __init__(self, described: list[tuple[str, str, int, int]], usual: bytes) -> None:
        self._by_name = {scalar[0]: _Scalar(*scalar) for scalar in described}
        self._usual = usual

    def pack(self, values: Mapping[str, SupportsFloat]) -> bytes:
        arguments = bytearray(self._usual)
        for name, value in values.items():
            if name not in self._by_name:
                known = ", ".join(self._by_name) or "none"
                raise UsageError(f"the kernel has no scalar {name!r}; it has {known}")
            self._by_name[name].write(arguments, value)
        return bytes(arguments)
