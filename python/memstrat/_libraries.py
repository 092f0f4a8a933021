"""CuPy and PyTorch behind one small interface. Neither is imported until it is asked for."""

import importlib
import importlib.util
import sys
from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import Any

from memstrat import _core
from memstrat.errors import UnavailableError, UsageError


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
        """A DLPack capsule. The caller orders the streams."""
        return array.__dlpack__(stream=-1)

    def adopt(self, exporter: object) -> Any:
        return self._module.from_dlpack(exporter)

    def dtype_of(self, array: Any) -> str:
        return str(array.dtype).removeprefix("torch.")

    def copy(self, array: Any, axes: Sequence[int] | None = None) -> Any:
        """A new contiguous array, with its axes in the given order."""
        source = array if axes is None else self.permuted(array, axes)
        result = self.empty(source.shape, self.dtype_of(source))
        self.assign(result, source)
        return result

    def assign(self, destination: Any, source: Any) -> None:
        destination[...] = source

    @abstractmethod
    def _current_stream(self) -> Any: ...

    @abstractmethod
    def device(self) -> int: ...

    @abstractmethod
    def device_of(self, array: Any) -> AbstractContextManager[object]:
        """Makes the array's device current."""

    @abstractmethod
    def empty(self, shape: Sequence[int], dtype: str) -> Any: ...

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

    def empty(self, shape: Sequence[int], dtype: str) -> Any:
        return self._module.empty(tuple(shape), dtype)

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
        destination.detach().copy_(source.detach())

    def device(self) -> int:
        return int(self._module.cuda.current_device())

    def device_of(self, array: Any) -> AbstractContextManager[object]:
        device: AbstractContextManager[object] = self._module.cuda.device(array.device)
        return device

    def empty(self, shape: Sequence[int], dtype: str) -> Any:
        if not isinstance(getattr(self._module, dtype, None), self._module.dtype):
            raise TypeError(f"PyTorch has no type {dtype}")
        return self._module.empty(tuple(shape), dtype=getattr(self._module, dtype), device="cuda")

    def owns(self, value: object) -> bool:
        return isinstance(value, self._module.Tensor) and bool(value.is_cuda)

    def permuted(self, array: Any, axes: Sequence[int]) -> Any:
        return array.permute(tuple(axes))

    def is_packed(self, array: Any) -> bool:
        return bool(array.is_contiguous() and not array.is_conj() and not array.is_neg())

    def is_out_of_memory(self, error: BaseException) -> bool:
        return isinstance(error, self._module.cuda.OutOfMemoryError)


_LIBRARIES = {"cupy": _CuPy, "torch": _PyTorch}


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
