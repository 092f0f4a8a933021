"""Packs scalars as the compiled kernel reads them: exactly, or not at all."""

import math
import numbers
import struct
from collections.abc import Mapping
from decimal import Decimal
from typing import Any

import numpy as np

from memstrat.errors import UsageError

# A scalar's name, kind, bytes a value, bytes, offset in the arguments, and if it sets a length.
Described = tuple[str, str, int, int, int, bool]

_REALS = {2: struct.Struct("<e"), 4: struct.Struct("<f"), 8: struct.Struct("<d")}
_BFLOAT_DIGITS = 8
_BFLOAT_LEAST_EXPONENT = -133


def _nearest_bfloat(real: float) -> float:
    if real == 0 or not math.isfinite(real):
        return real
    step = 2.0 ** max(math.frexp(real)[1] - _BFLOAT_DIGITS, _BFLOAT_LEAST_EXPONENT)
    return round(real / step) * step


class _Scalar:
    def __init__(
        self, name: str, kind: str, value_size: int, size: int, offset: int, sets_a_length: bool
    ) -> None:
        self._name = name
        self._kind = kind
        self._value_size = value_size
        self._size = size
        self.place = slice(offset, offset + size)
        self.sets_a_length = sets_a_length

    def pack(self, value: Any) -> bytes:
        if self._kind == "V":
            return self._pack_struct(value)
        if self._size == self._value_size:
            return self._pack_number(value)
        return b"".join(map(self._pack_number, self._parts(value)))

    def _pack_struct(self, value: Any) -> bytes:
        is_record = isinstance(value, np.void | np.ndarray) and value.dtype.kind == "V"
        if not (isinstance(value, bytes | bytearray) or (is_record and not value.dtype.hasobject)):
            raise TypeError(
                f"{self._name} is a struct, so it must be a NumPy record or bytes, "
                f"not {type(value).__name__}"
            )
        if is_record and not value.dtype.isnative:
            raise TypeError(f"{self._name} has the other byte order")
        packed = bytes(value.tobytes() if is_record else value)
        if len(packed) != self._size:
            raise TypeError(f"{self._name} is a struct of {self._size} bytes, not {len(packed)}")
        return packed

    def _parts(self, value: Any) -> Any:
        count = self._size // self._value_size
        parts = value.tolist() if hasattr(value, "tolist") else value
        if isinstance(parts, complex):
            parts = (parts.real, parts.imag)
        if not isinstance(parts, tuple | list) or len(parts) != count:
            raise TypeError(f"{self._name} is a vector, so it must be {count} numbers")
        return parts

    def _pack_number(self, value: Any) -> bytes:
        if type(value) not in (int, float):
            value = self._plain_number(value)
        try:
            packed = self._pack_real(value) if self._kind in "fE" else self._pack_whole(value)
        except (OverflowError, ValueError):
            packed = None
        if packed is None:
            held = "bfloat16" if self._kind == "E" else np.dtype(f"{self._kind}{self._value_size}")
            raise UsageError(f"{self._name} is {held}, which cannot hold {value}")
        return packed

    def _plain_number(self, value: Any) -> Any:
        is_one = hasattr(value, "item") and math.prod(getattr(value, "shape", ())) == 1
        number = value.item() if is_one else value
        if not isinstance(number, numbers.Real | Decimal):
            raise TypeError(f"{self._name} must be a real number, not {type(value).__name__}")
        return number

    def _pack_whole(self, value: Any) -> bytes | None:
        whole = int(value)
        if whole != value or (self._kind == "b" and whole > 1):
            return None
        return whole.to_bytes(self._value_size, "little", signed=self._kind == "i")

    # Only a fraction's last digits may be lost, as 0.1 has no exact float.
    def _pack_real(self, value: Any) -> bytes | None:
        if self._kind == "E":
            real = _nearest_bfloat(float(value))
            packed = _REALS[4].pack(real)[2:]
        else:
            packed = _REALS[self._value_size].pack(float(value))
            (real,) = _REALS[self._value_size].unpack(packed)
        must_be_exact = isinstance(value, int) or real == 0 or math.isinf(real)
        return None if must_be_exact and real != value else packed


class Scalars:
    """The scalars of a kernel, with their usual values."""

    def __init__(self, described: list[Described], usual: bytes) -> None:
        self._by_name = {scalar[0]: _Scalar(*scalar) for scalar in described}
        self._usual = usual

    def pack(self, values: Mapping[str, Any], for_one_call: bool = True) -> bytes:
        arguments = bytearray(self._usual)
        for name, value in values.items():
            if name not in self._by_name:
                known = ", ".join(self._by_name) or "none"
                raise UsageError(f"the kernel has no scalar {name!r}; it has {known}")
            scalar = self._by_name[name]
            arguments[scalar.place] = packed = scalar.pack(value)
            if for_one_call and scalar.sets_a_length and packed != self._usual[scalar.place]:
                raise UsageError(
                    f"{name} sets the length of an array, so it cannot change for one call; "
                    "make another plan with it in scalars="
                )
        return bytes(arguments)
