"""CuPy and PyTorch behind one small interface. Neither is imported until it is asked for."""

import importlib
import importlib.util
import math
import re
import sys
from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import Any

import numpy as np

from memstrat import _core
from memstrat.errors import UnavailableError, UsageError

# ml_dtypes gives each of these values a byte. PyTorch packs them, or has only their names.
_BELOW_A_BYTE = re.compile(r"u?int[1-7]|float[46]_e\dm\dfn")


def numpy_has(dtype: str) -> bool:
    return hasattr(np, dtype) or dtype == "bool"


def axis_order(shape: Sequence[int], strides: Sequence[int]) -> list[int] | None:
    """The axes from the longest stride to the shortest, or None if that is how they stand."""
    moving = [abs(stride) for n, stride in zip(shape, strides, strict=True) if n > 1 and stride]
    if moving == sorted(moving, reverse=True):
        return None
    steps = [abs(stride) or math.inf for stride in strides]
    if shape[0] == 1:  # A single row may have any stride.
        steps[0] = math.inf
    return sorted(range(len(shape)), key=lambda axis: -steps[axis])


def inverse(order: Sequence[int]) -> list[int]:
    return sorted(range(len(order)), key=order.__getitem__)


class Library(ABC):
    """Types go by their names, such as "float32", as NumPy lacks some of them."""

    name: str
    runs_models = False

    def __init__(self) -> None:
        _core.check_fork()
        try:
            self._module: Any = importlib.import_module(self.name)
        except ImportError as error:
            raise UnavailableError(
                f"{self.name} could not be imported ({error}); install it, or pass another using="
            ) from error

    def stream(self) -> int:
        """The handle of the current stream."""
        stream = self._current_stream()
        if hasattr(stream, "__cuda_stream__"):
            return int(stream.__cuda_stream__()[1])
        return int(stream.ptr if self.name == "cupy" else stream.cuda_stream)  # Older releases.

    def room_for_a_batch(self) -> int:
        """The bytes up to which a default batch may grow for the sake of a model."""
        return 0

    def wait_for_stream(self) -> None:
        self._current_stream().synchronize()

    def export(self, array: Any) -> object:
        """A DLPack capsule of the array's bits. The caller orders the streams."""
        return self._bits(array).__dlpack__(stream=-1)

    def adopt(self, exporter: object, dtype: str) -> Any:
        array = self._module.from_dlpack(exporter)
        return array if numpy_has(dtype) else array.view(self._type(dtype))

    def _bits(self, array: Any) -> Any:
        """A type that NumPy lacks as integers, since the libraries cannot export or copy all."""
        if numpy_has(self.dtype_of(array)):
            return array
        return array.view(self._type(f"int{8 * array.dtype.itemsize}"))

    def dtype_of(self, array: Any) -> str:
        return str(array.dtype).removeprefix("torch.")

    def order_of(self, array: Any) -> list[int] | None:
        return axis_order(array.shape, array.strides if self.name == "cupy" else array.stride())

    def empty(self, shape: Sequence[int], dtype: str, order: Sequence[int] | None = None) -> Any:
        """`order` names the axes from the outermost in memory to the innermost."""
        if order is None:
            return self._empty(tuple(shape), dtype)
        return self.permuted(self._empty(tuple(shape[a] for a in order), dtype), inverse(order))

    def copy(self, array: Any, axes: Sequence[int] | None = None) -> Any:
        """A new contiguous array, with its axes in the given order."""
        source = array if axes is None else self.permuted(array, axes)
        result = self.empty(source.shape, self.dtype_of(source))
        self.assign(result, source)
        return result

    def assign(self, destination: Any, source: Any) -> None:
        """Between arrays of one type."""
        self._bits(destination)[...] = self._bits(source)

    @abstractmethod
    def _current_stream(self) -> Any: ...

    @abstractmethod
    def device(self) -> int: ...

    @abstractmethod
    def device_of(self, array: Any) -> AbstractContextManager[object]:
        """Makes the array's device current."""

    @abstractmethod
    def _type(self, dtype: str) -> Any: ...

    @abstractmethod
    def _empty(self, shape: tuple[int, ...], dtype: str) -> Any: ...

    @abstractmethod
    def owns(self, value: object) -> bool:
        """Whether it is an array of this library, on a GPU."""

    @abstractmethod
    def permuted(self, array: Any, axes: Sequence[int]) -> Any: ...

    @abstractmethod
    def is_packed(self, array: Any) -> bool:
        """Whether its memory holds its values as they are, in row-major order."""

    @abstractmethod
    def is_out_of_memory(self, error: BaseException) -> bool: ...


class _CuPy(Library):
    name = "cupy"

    def _current_stream(self) -> Any:
        return self._module.cuda.get_current_stream()

    def device(self) -> int:
        return int(self._module.cuda.runtime.getDevice())

    def device_of(self, array: Any) -> AbstractContextManager[object]:
        device: AbstractContextManager[object] = self._module.cuda.Device(array.device.id)
        return device

    def _type(self, dtype: str) -> Any:
        return np.dtype(dtype)

    def _empty(self, shape: tuple[int, ...], dtype: str) -> Any:
        if numpy_has(dtype):
            return self._module.empty(shape, dtype)
        if dtype != "bfloat16":
            raise _lacking("CuPy", dtype, 'PyTorch may have it, with using="torch"')
        try:
            return self._module.empty(shape, dtype)
        except (TypeError, ValueError):
            fix = "it needs CuPy 14, ml_dtypes and NumPy 2.1.2 or later"
            raise _lacking("this CuPy", dtype, fix) from None

    def owns(self, value: object) -> bool:
        return isinstance(value, self._module.ndarray)

    def permuted(self, array: Any, axes: Sequence[int]) -> Any:
        return array.transpose(tuple(axes))

    def is_packed(self, array: Any) -> bool:
        return bool(array.flags.c_contiguous)

    def is_out_of_memory(self, error: BaseException) -> bool:
        return isinstance(error, self._module.cuda.memory.OutOfMemoryError)


class _PyTorch(Library):
    name = "torch"
    runs_models = True

    def __init__(self) -> None:
        super().__init__()
        if not self._module.cuda.is_available():
            raise UnavailableError("this PyTorch finds no GPU; check nvidia-smi and its CUDA build")

    def _current_stream(self) -> Any:
        return self._module.cuda.current_stream()

    def room_for_a_batch(self) -> int:
        # A model's activations take many times as much.
        memory = self._module.cuda.get_device_properties(self.device()).total_memory
        return min(int(memory) // 256, 256 << 20)

    def export(self, array: Any) -> object:
        return super().export(array.detach())

    def assign(self, destination: Any, source: Any) -> None:
        values = source.detach().resolve_conj().resolve_neg()
        self._bits(destination.detach()).copy_(self._bits(values))

    def device(self) -> int:
        return int(self._module.cuda.current_device())

    def device_of(self, array: Any) -> AbstractContextManager[object]:
        device: AbstractContextManager[object] = self._module.cuda.device(array.device)
        return device

    def _type(self, dtype: str) -> Any:
        found = getattr(self._module, dtype, None)
        if not isinstance(found, self._module.dtype) or _BELOW_A_BYTE.fullmatch(dtype):
            raise _lacking("PyTorch", dtype)
        return found

    def _empty(self, shape: tuple[int, ...], dtype: str) -> Any:
        return self._module.empty(shape, dtype=self._type(dtype), device="cuda")

    def owns(self, value: object) -> bool:
        return isinstance(value, self._module.Tensor) and bool(value.is_cuda)

    def permuted(self, array: Any, axes: Sequence[int]) -> Any:
        return array.permute(tuple(axes)).detach()  # Autograd restricts a view.

    def is_packed(self, array: Any) -> bool:
        return bool(array.is_contiguous() and not array.is_conj() and not array.is_neg())

    def is_out_of_memory(self, error: BaseException) -> bool:
        return isinstance(error, self._module.cuda.OutOfMemoryError)


_LIBRARIES = {"cupy": _CuPy, "torch": _PyTorch}


def _lacking(library: str, dtype: str, hint: str = "") -> TypeError:
    if _BELOW_A_BYTE.fullmatch(dtype):
        hint = "it holds one value in each byte, unlike PyTorch's packed types"
    wider = "int8" if "int" in dtype else "complex64" if "complex" in dtype else "float32"
    cause = f"{library} has no type {dtype}" + (f" ({hint})" if hint else "")
    return TypeError(f"{cause}; convert the array to {wider}, or view its bits as integers")


def is_tensor(value: object) -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(value, torch.Tensor)


def library_for(using: str | None, *hints: object) -> Library:
    """The hints are the caller's arrays and function."""
    if using is not None:
        if not isinstance(using, str) or using not in _LIBRARIES:
            raise UsageError(f'using is {using!r:.40}; it must be "cupy" or "torch"')
        return _LIBRARIES[using]()
    torch = sys.modules.get("torch")
    if torch and any(isinstance(hint, (torch.Tensor, torch.nn.Module)) for hint in hints):
        return _PyTorch()
    for is_there in (sys.modules.get, _is_installed):
        for name, library in _LIBRARIES.items():
            if is_there(name):
                return library()
    raise UnavailableError("this needs CuPy or PyTorch, and neither is installed")


def _is_installed(name: str) -> bool:
    return importlib.util.find_spec(name) is not None


def library_of(array: object, name: str = "the array") -> Library:
    cupy = sys.modules.get("cupy")
    if cupy and isinstance(array, cupy.ndarray):
        return _CuPy()
    if is_tensor(array) and getattr(array, "is_cuda", False):
        return _PyTorch()
    raise TypeError(
        f"{name} must be a CuPy array or a PyTorch tensor on a GPU, not {type(array).__name__}"
    )
