"""Arrays that are read and written by slices, as those of h5py, Zarr, xarray and Dask are.

Their libraries are never imported. An array in the other byte order is treated as one of them.
"""

import contextlib
import math
import operator
import os
import sys
import threading
import weakref
from collections.abc import Mapping
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from memstrat._host import HostArray, host_array, memory_order, output_array
from memstrat._libraries import inverse, is_tensor
from memstrat._rows import axis_of, host_rows, in_own_order
from memstrat.errors import UsageError

# Chunks that come to more than this across the other axes are taken in parts.
MAX_CHUNK_ROW_BYTES = 512 << 20
# These crash when two threads call them, whichever file each works on.
_NOT_THREAD_SAFE = ("netCDF4", "tables", "pyhdf")


def library_name(value: object) -> str:
    return type(value).__module__.partition(".")[0]


def held_h5py_lock() -> Any:
    """h5py's one lock if this thread has it, as inside `visititems` or a loop over `.items()`."""
    lock = getattr(sys.modules.get("h5py._objects"), "phil", None)
    return lock if lock and lock._is_owned() else None


def is_sliced(value: Any) -> bool:
    """Whether it is an array whose memory cannot be had."""
    if isinstance(value, np.ndarray) or is_tensor(value):
        return False
    if not all(hasattr(value, name) for name in ("shape", "dtype", "__getitem__")):
        return False
    try:
        memoryview(value)
    except (TypeError, ValueError, BufferError):
        return True
    return False


class Stored:
    """Stands in for the `data` of a HostArray: its rows come first, and a slice of them is read."""

    def __init__(self, value: Any, name: str, axis: int, is_out: bool) -> None:
        self.value, self._name, self._library = value, name, library_name(value)
        try:
            shape = [operator.index(length) for length in value.shape]
        except TypeError:
            raise UsageError(
                f"{name} has the shape {value.shape}, but its lengths must be known; for a Dask "
                "array, call .compute_chunk_sizes()"
            ) from None
        self._axis = axis = axis_of(axis, shape, name)
        self.shape = (shape[axis], *shape[:axis], *shape[axis + 1 :])
        self.lock = threading.Lock()
        self.allows_threads = self._library in ("numpy", "h5py", "zarr") or not any(
            module in sys.modules for module in _NOT_THREAD_SAFE
        )
        self._may_drop_writes = self._library not in ("numpy", "h5py", "zarr", "netCDF4")

        is_declared = self._library in ("numpy", "h5py", "zarr", "xarray", "dask")
        # netCDF4 and NiBabel declare the type in the file, and give the values scaled.
        found = value.dtype if is_declared else np.asarray(self._slice(slice(0, 1))).dtype
        self._type = found if found.isnative else found.newbyteorder()
        host = host_array(np.empty(0, self._type), name)
        self.dtype, self.type_name = host.data.dtype, host.dtype
        self.row_bytes = math.prod(self.shape[1:]) * self.dtype.itemsize
        self.nbytes = len(self) * self.row_bytes

        # The axes from the outermost in a buffer to the innermost.
        self._order = [*range(1, axis + 1), 0, *range(axis + 1, len(shape))]
        self.memory = np.moveaxis(value, axis, 0) if isinstance(value, np.ndarray) else None
        """An array of the other byte order, as it lies."""
        if self.memory is not None:
            self._order = memory_order(self.memory) or sorted(self._order)
        lengths = [self.shape[place] for place in self._order]
        self.strides = [math.prod(lengths[place + 1 :]) for place in inverse(self._order)]

        self.chunk = max(min(_chunk_length(value, axis, is_out), len(self)), 1)
        parts = max(-(-self.chunk * self.row_bytes // MAX_CHUNK_ROW_BYTES), 1)
        self.grain = -(-self.chunk // parts)
        """The rows that are best read or written together."""
        self.offset = _plain_offset(value) if self.nbytes else None
        """Where the values lie in an HDF5 file, if they do so as they would in memory."""
        self.file = None if self.offset is None else self._opened()
        self._is_swapped, self._is_flushed = not found.isnative, False

    def _opened(self) -> int | None:
        """Anew, since a duplicate of HDF5's descriptor would keep its lock on the file."""
        try:
            file = os.open(f"/proc/self/fd/{self.value.file.id.get_vfd_handle()}", os.O_RDONLY)
        except OSError:  # The file's permissions have changed.
            return None
        weakref.finalize(self, os.close, file)
        return file

    def __len__(self) -> int:
        return self.shape[0]

    def flush(self) -> None:
        """Lets `read_into` read the file itself. HDF5 cannot flush inside `visititems`."""
        self._is_flushed = self.file is not None and not held_h5py_lock()
        if self._is_flushed:
            self.value.file.flush()

    def buffer(self, rows: int, memory: NDArray[Any] | None = None) -> NDArray[Any]:
        """An array for so many rows, contiguous in the stored order, at the start of `memory`."""
        shape = (rows, *self.shape[1:])
        size = math.prod(shape)
        items = np.empty(size, self.dtype) if memory is None else memory[:size]
        return items.reshape([shape[a] for a in self._order]).transpose(inverse(self._order))

    def _key(self, rows: slice) -> Any:
        return (*[slice(None)] * self._axis, rows) if self._axis else rows

    def _slice(self, rows: slice) -> Any:
        part = self.value[self._key(rows)]
        return part.compute() if library_name(part) == "dask" else part  # This keeps a mask.

    def __getitem__(self, rows: slice) -> NDArray[Any]:
        data = self.buffer(rows.stop - rows.start)
        self.read_into(data, rows.start)
        return data

    def read_into(self, data: NDArray[Any], first: int) -> None:
        if self.file is None or self.offset is None or self._axis or not self._is_flushed:
            data[...] = self.read(slice(first, first + len(data)))
            return
        # h5py holds one lock through every read and write, so its reads would stall the writing.
        rest, place = data.reshape(-1).view(np.uint8), self.offset + first * self.row_bytes
        while rest.size:
            if not (count := os.preadv(self.file, [rest.data], place)):
                raise OSError(f"the file of {self._name} ends before its last row")
            rest, place = rest[count:], place + count
        if self._is_swapped:
            data.byteswap(inplace=True)

    def read(self, rows: slice) -> NDArray[Any]:
        """In the layout and byte order that the library gives."""
        with self.lock:
            part = self._slice(rows)
            data = np.asarray(part)
        said = f"rows {rows.start} to {rows.stop} of {self._name}"
        if isinstance(part, np.ma.MaskedArray) and np.ma.is_masked(part):
            raise TypeError(
                f"{said} have masked values, which the GPU would not see; fill them, as xarray "
                "does with NaN, or call .set_auto_mask(False) on a netCDF4 variable"
            )
        shape = in_own_order((rows.stop - rows.start, *self.shape[1:]), self._axis)
        if data.shape != tuple(shape):
            raise UsageError(
                f"{said} must have the shape {tuple(shape)}, but its slice gave a "
                f"{type(part).__name__} that NumPy reads as {data.shape}; its slices must be "
                "dense arrays that agree with its .shape"
            )
        if data.dtype.name != self.type_name:
            raise TypeError(
                f"{said} have {data.dtype}, though it is an array of {self.type_name}; give all "
                "its slices one type, as .astype() does"
            )
        return np.moveaxis(data.view(self.dtype.newbyteorder(data.dtype.byteorder)), self._axis, 0)

    def write(self, rows: slice, data: NDArray[Any]) -> None:
        data = np.moveaxis(data, 0, self._axis).view(self._type)
        if self._library not in ("numpy", "h5py"):
            data = data.copy()  # The buffer is used again, and Zarr's MemoryStore would keep it.
        first_row = slice(rows.start, rows.start + 1)
        with self.lock:
            before = self._bytes(first_row) if self._may_drop_writes else None
            self.value[self._key(rows)] = data
            if before is None or before == data[self._key(slice(0, 1))].tobytes():
                return
            if self._bytes(first_row) == before:
                raise UsageError(
                    f"{self._name} does not keep what is assigned to its slices; pass the array "
                    "that holds its values, such as an h5py dataset, a Zarr array or a memmap"
                )
            self._may_drop_writes = False

    def _bytes(self, rows: slice) -> bytes:
        return np.asarray(self._slice(rows), self._type).tobytes()


def _chunk_length(value: Any, axis: int, is_out: bool) -> int:
    """Zarr reads a chunk at a time, but writes a whole shard."""
    chunks = is_out and getattr(value, "shards", None) or getattr(value, "chunks", None)
    if library_name(value) == "netCDF4":
        chunks = value.chunking()
    elif library_name(value) == "xarray" and not chunks:
        chunks = [value.encoding.get("preferred_chunks", {}).get(dim, 1) for dim in value.dims]
    if not isinstance(chunks, (tuple, list)) or len(chunks) != len(value.shape):
        return 1
    return int(np.max(chunks[axis] or 1))  # Dask lists the length of each.


def _plain_offset(value: Any) -> int | None:
    h5py = sys.modules.get("h5py")
    if not h5py or type(value) is not h5py.Dataset or value.file.driver != "sec2":
        return None
    if value.chunks or value.external or value.is_virtual or value.dtype.shape:
        return None
    is_as_in_memory = value.id.get_type() == h5py.h5t.py_create(value.dtype, logical=True)
    if not is_as_in_memory or value.id.get_storage_size() != value.nbytes:
        return None
    offset: int | None = value.id.get_offset()  # It counts the user block.
    return offset


def _check_writable(value: Any, name: str) -> None:
    library = library_name(value)
    if library in ("xarray", "dask"):
        raise TypeError(
            f"{name} is a lazy array of {library}, so what is assigned to it would reach no file; "
            "pass the Zarr array, h5py dataset or netCDF4 variable that is to hold the results"
            + (", or .load() it first" if library == "xarray" else "")
        )
    is_read_only = not hasattr(value, "__setitem__") or getattr(value, "read_only", False) is True
    if is_read_only or library == "h5py" and value.file.mode == "r":
        raise UsageError(f'{name} is read-only; if it is in a file, open that with the mode "r+"')


def _rows_of(value: Any, name: str, axis: int, is_out: bool) -> HostArray:
    if library_name(value) == "h5py" and not getattr(value, "id", True):
        raise UsageError(f"the file of {name} is closed; keep it open while memstrat works on it")
    if library_name(value) == "xarray" and is_sliced(value):
        value = getattr(value, "variable", value)  # Its coordinates need not be cut.
        if isinstance(value._data, np.ndarray):
            value = value._data
    if is_sliced(value):
        if is_out:
            _check_writable(value, name)
    else:
        _check_is_an_array(value, name)
        host = (output_array if is_out else host_array)(value, name, any_byte_order=True)
        if host.data.dtype.isnative:
            return host_rows(host, name, axis)
        value = np.asarray(value)
    stored = Stored(value, name, axis, is_out)
    return HostArray(cast(Any, stored), stored.type_name, False)


def _check_is_an_array(value: Any, name: str) -> None:
    if isinstance(value, np.ndarray) or is_tensor(value):
        return
    with contextlib.suppress(TypeError):
        memoryview(value)
        return
    fix = "np.asarray() makes one"
    if isinstance(value, (str, os.PathLike)):
        fix = 'open the file first, as with h5py.File, zarr.open or np.load(path, mmap_mode="r")'
    elif isinstance(value, Mapping) or hasattr(value, "keys"):
        fix = "pass one of its arrays, by its name in brackets"
    raise TypeError(
        f"{name} must be an array in host memory, or one with a shape, a dtype and slices, not "
        f"{type(value).__name__}; {fix}"
    )


def input_rows(value: Any, name: str, axis: int) -> HostArray:
    return _rows_of(value, name, axis, is_out=False)


def output_rows(value: Any, name: str, axis: int) -> HostArray:
    return _rows_of(value, name, axis, is_out=True)


def stored_of(array: HostArray) -> Stored | None:
    data: object = array.data
    return data if isinstance(data, Stored) else None
