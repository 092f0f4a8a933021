"""Adapts a function of CuPy arrays or PyTorch tensors for the measuring engine."""

import gc
import math
import traceback
import weakref
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from memstrat import _core
from memstrat._copies import upload
from memstrat._host import HostArray, host_array, memory_order
from memstrat._libraries import Library, is_tensor, library_for
from memstrat._rows import axis_of, halo_of, host_rows, inputs_of, own_order, results_of
from memstrat.errors import UnavailableError, UsageError

_TRIAL_ROWS = 4
_LONGEST_NAME = 100
_DLPACK_CUDA = 2
_PARTS = {"complex32": "float16", "complex64": "float32", "complex128": "float64"}
# Room for the rounding of a deep computation, at each precision.
_TOLERANCES = {"float64": 1e-9, "float32": 1e-4, "float16": 2e-2, "bfloat16": 1e-1}
# PyTorch lets convolutions round float32 to 10 bits, for some batch sizes and not for others.
_TORCH_TOLERANCES = {**_TOLERANCES, "float32": 1e-2}


class _Form:
    """The type and the shape of one row."""

    def __init__(self, library: Library, array: Any) -> None:
        self.dtype = library.dtype_of(array)
        self.row = tuple(array.shape[1:])
        self.row_bytes: int = math.prod(self.row) * array.dtype.itemsize
        if not self.row_bytes:
            raise UsageError(f"an array of the shape {tuple(array.shape)} has nothing to measure")
        self.pattern = library.export(library.empty((1, *self.row), self.dtype))


class _Loan:
    """Offers rows in device memory to a library, and lives for as long as that uses them."""

    def __init__(self, pattern: object, rows: int, address: int | None, device: int) -> None:
        self._view = (pattern, rows, address)
        self._device = device

    def __dlpack_device__(self) -> tuple[int, int]:
        return (_DLPACK_CUDA, self._device)

    def __dlpack__(self, **_: object) -> object:
        return _core.view(*self._view, self)


class _Launcher:
    """Calls `f` on the engine's memory. A first call on a few rows shows what it returns.

    The engine's arrays are contiguous, with their rows first. `f` sees them as `map` gives them.
    """

    def __init__(
        self,
        f: Callable[..., Any],
        library: Library,
        hosts: Sequence[HostArray],
        axis: int,
        halo: int,
    ) -> None:
        self._f, self._library, self._axis, self._halo = f, library, axis, halo
        self._orders = [memory_order(host.data) for host in hosts]
        self.device, self.stream = library.device(), library.stream()
        # The rows of a halo are another range's too, so `f` must not change the engine's.
        self._gets_copies = halo > 0
        self._lent: weakref.WeakSet[_Loan] = weakref.WeakSet()
        trial = slice(_TRIAL_ROWS + 2 * halo)
        first_rows = [upload(library, x._replace(data=x.data[trial].copy())) for x in hosts]
        self.inputs = [_Form(library, array) for array in first_rows]
        rows = len(first_rows[0])
        arrays = [
            self._lend(library.export(array), form, rows, None)
            for array, form in zip(first_rows, self.inputs, strict=True)
        ]
        self.outputs = [_Form(library, result) for result in self._results(rows, arrays)]
        del arrays
        # The engine frees its memory, so a function that keeps what it is given must get copies.
        self._gets_copies |= bool(self._lent)
        self._lent.clear()

    def _as_given(self, array: Any, order: list[int] | None) -> Any:
        library, given = self._library, array
        if self._gets_copies or order:
            given = library.empty(array.shape, library.dtype_of(array), order)
            library.assign(given, array)
        return own_order(library, given, self._axis)

    def _results(self, rows: int, arrays: list[Any]) -> list[Any]:
        returned = self._f(*map(self._as_given, arrays, self._orders))
        if (self._library.device(), self._library.stream()) != (self.device, self.stream):
            raise UsageError("f must leave the current device and stream as it found them")
        return results_of(self._library, returned, rows, self._axis, self._halo)

    def _lend(self, pattern: object, form: _Form, rows: int, address: int | None) -> Any:
        loan = _Loan(pattern, rows, address, self.device)
        self._lent.add(loan)
        return self._library.adopt(loan, form.dtype)

    def _arrays(self, forms: list[_Form], rows: int, addresses: bytes, before: int) -> list[Any]:
        return [
            self._lend(form.pattern, form, rows, address - before * form.row_bytes)
            for form, address in zip(forms, memoryview(addresses).cast("P"), strict=False)
        ]

    def check_nothing_is_kept(self) -> None:
        if self._lent:
            gc.collect()
        if self._lent:
            raise UsageError(
                "f kept an input of a later call, whose memory is now freed; drop that array, and "
                "let f keep a copy instead"
            )

    def __call__(self, count: int, before: int, after: int, inputs: bytes, outputs: bytes) -> None:
        library = self._library
        before, after = min(before, self._halo), min(after, self._halo)
        rows = before + count + after
        results = self._results(rows, self._arrays(self.inputs, rows, inputs, before))
        got = [(library.dtype_of(result), tuple(result.shape[1:])) for result in results]
        wanted = [(form.dtype, form.row) for form in self.outputs]
        if got != wanted:
            raise UsageError(
                f"the type and shape of f's rows must not depend on the batch, but they were "
                f"{wanted} at first, and {got} for {rows} rows"
            )
        for output, result in zip(
            self._arrays(self.outputs, count, outputs, 0), results, strict=True
        ):
            library.assign(output, result[before : before + count])


def _name_of(f: object) -> str:
    name = str(getattr(f, "__name__", type(f).__name__)).replace("\0", "")
    return name.encode(errors="replace")[:_LONGEST_NAME].decode(errors="ignore")


def _described(
    library: Library, launcher: _Launcher, tolerance: float | None
) -> list[tuple[int, str, float]]:
    """A result is no more precise than the coarsest input."""
    usual = _TORCH_TOLERANCES if library.name == "torch" else _TOLERANCES
    coarsest = max(usual.get(_PARTS.get(f.dtype, f.dtype), 0) for f in launcher.inputs)
    outputs = []
    for form in launcher.outputs:
        dtype = _PARTS.get(form.dtype, form.dtype)
        share = max(usual.get(dtype, 0), coarsest) if tolerance is None else tolerance
        outputs.append((form.row_bytes, dtype, share))
    return outputs


def _forget_arrays(error: BaseException | None, seen: set[int]) -> None:
    """The engine has freed their memory, so a debugger that printed one would crash CUDA."""
    if error is not None and id(error) not in seen:
        seen.add(id(error))
        traceback.clear_frames(error.__traceback__)
        _forget_arrays(error.__cause__, seen)
        _forget_arrays(error.__context__, seen)


def _in_memory(value: Any, name: str, axis: int) -> HostArray:
    is_stored = not isinstance(value, (np.ndarray, memoryview)) and not is_tensor(value)
    if is_stored and hasattr(value, "shape"):
        some = ":, " * axis_of(axis, value.shape, name) + ":100"
        raise TypeError(
            f"compare measures copies from host memory, but {name} is of the type "
            f"{type(value).__name__}; read some of its rows first, as np.asarray(x[{some}]) does"
        )
    return host_rows(host_array(value, name, any_byte_order=True), name, axis)


def _packed(hosts: Sequence[HostArray], fields: list[tuple[str, str]]) -> list[NDArray[Any]]:
    """Where that takes a copy, only of the rows that `elements` asks for: a memmap may be huge."""
    counts = [text for name, text in fields if name == "elements"]
    rows = None
    if not all(host.data.flags.c_contiguous and host.data.dtype.isnative for host in hosts):
        rows = max(map(int, counts)) if counts and all(map(str.isdecimal, counts)) else None
    return [np.ascontiguousarray(x.data[: rows or None], x.data.dtype.name) for x in hosts]


def measure_function(
    f: Callable[..., Any],
    values: Sequence[Any] | None,
    using: str | None,
    tolerance: float | None,
    axis: int,
    halo: Any,
    fields: list[tuple[str, str]],
) -> str:
    """Gives the record as JSON."""
    if not isinstance(values, (tuple, list)) or not values:
        raise UsageError("a function needs inputs=, a tuple of host arrays such as (x,)")
    if tolerance is not None and not 0 <= tolerance < math.inf:
        raise UsageError(f"tolerance must be finite and not negative, not {tolerance}")
    hosts = inputs_of(values, axis, _in_memory)
    halo = halo_of(halo, axis, hosts[0].data.ndim)
    rows = len(hosts[0].data)
    if not all(host.data.size for host in hosts):
        raise UsageError("an input is empty, so there is nothing to measure")
    library = library_for(using, f, *values)
    if not any(name in ("elements", "size") for name, _ in fields):
        fields = [*fields, ("elements", str(rows))]
        halo = min(halo, rows)
    launcher = _Launcher(f, library, hosts, axis, halo)
    fields = [*fields, ("device", str(launcher.device))]
    packed = _packed(hosts, fields)
    inputs = [(array.nbytes // len(array), array.ctypes.data) for array in packed]
    outputs = _described(library, launcher, tolerance)
    try:
        record = _core.measure_function(
            _name_of(f), launcher, len(packed[0]), halo, inputs, outputs, fields, launcher.stream
        )
    except BaseException as error:
        _forget_arrays(error, set())
        is_short = isinstance(error, UnavailableError) and "memory" in str(error)
        if is_short or library.is_out_of_memory(error):
            error.add_note(
                f"memstrat.compare gives f all the rows at once; of these {rows}, a smaller "
                "elements= takes only so many"
            )
        raise
    launcher.check_nothing_is_kept()
    return record
