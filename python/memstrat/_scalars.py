"""Packs scalars as the compiled kernel reads them: exactly, or not at all."""

import math
import numbers
from collections.abc import Mapping
from decimal import Decimal
from typing import Any

import numpy as np

from memstrat import _core
from memstrat._arrays import dtype_text
from memstrat.errors import UsageError

# A scalar's name, kind, bytes a value, bytes, offset in the arguments, whether it sets a length,
# and its dtype as a .npy file has it.
Described = tuple[str, str, int, int, int, bool, str]


class _Scalar:
    def __init__(self, described: Described) -> None:
        self._name, self._kind, self._value_size, self._size, offset = described[:5]
        self.sets_a_length, self._dtype = described[5:]
        self.place = slice(offset, offset + self._size)

    def pack(self, value: Any) -> bytes:
        if self._kind == "V":
            return self._pack_struct(value)
        if self._size == self._value_size:
            return self._pack_number(value)
        return b"".join(map(self._pack_number, self._parts(value)))

    def _pack_struct(self, value: Any) -> bytes:
        is_record = isinstance(value, np.void | np.ndarray) and value.dtype.kind == "V"
        if not (is_record or isinstance(value, bytes | bytearray)):
            raise TypeError(
                f"{self._name} is a struct, so it must be a NumPy record or bytes, "
                f"not {type(value).__name__}"
            )
        if is_record:
            given = (self._name, self._size, 0, value.itemsize, value.shape)
            _core.check_type(given, dtype_text(value.dtype), self._dtype)
        packed = bytes(value.tobytes() if is_record else value)
        if len(packed) != self._size:
            raise TypeError(f"{self._name} is a struct of {self._size} bytes, not {len(packed)}")
        return packed

    def _parts(self, value: Any) -> Any:
        count = self._size // self._value_size
        if isinstance(value, np.void | np.ndarray) and value.dtype.names not in (
            None,
            tuple("xyzw"[:count]),
            tuple(f"f{place}" for place in range(count)),
        ):
            raise TypeError(f"{self._name} is a vector, but has the fields {value.dtype.names}")
        parts = value.tolist() if hasattr(value, "tolist") else value
        if isinstance(parts, complex):
            parts = (parts.real, parts.imag)
        if not isinstance(parts, tuple | list) or len(parts) != count:
            raise TypeError(f"{self._name} is a vector, so it must be {count} numbers")
        return parts

    def _pack_number(self, value: Any) -> bytes:
        number = value if type(value) in (int, float) else self._plain_number(value)
        packed = None if number is None else _core.pack_number(self._kind, self._value_size, number)
        if packed is None:
            held = "bfloat16" if self._kind == "E" else np.dtype(f"{self._kind}{self._value_size}")
            raise UsageError(f"{self._name} is {held}, which cannot hold {value}")
        return packed

    def _plain_number(self, value: Any) -> float | None:
        """An int or a float, or None if that would lose more than a fraction's last digits."""
        if np.ma.is_masked(value):
            raise TypeError(f"{self._name} is masked")
        is_one = hasattr(value, "item") and math.prod(getattr(value, "shape", ())) == 1
        number: Any = value.item() if is_one else value
        if isinstance(number, numbers.Integral):
            return int(number)
        if not isinstance(number, numbers.Real | Decimal):
            raise TypeError(f"{self._name} must be a real number, not {type(value).__name__}")
        try:
            real = float(number)
        except (OverflowError, ValueError):
            return None
        if real == 0 or not math.isfinite(real):
            return real if real == number or math.isnan(real) else None
        if self._kind in "fE" and not str(number).lstrip("-").isdigit():
            return real
        whole = int(number)  # type: ignore[arg-type]
        return whole if whole == number else None


class Scalars:
    """The scalars of a kernel, with their usual values."""

    def __init__(self, described: list[Described], usual: bytes) -> None:
        self._by_name = {scalar[0]: _Scalar(scalar) for scalar in described}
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
