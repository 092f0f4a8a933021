"""Whether two arrays share values, also through two mappings or handles of one file."""

import os
import sys
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from memstrat._host import HostArray
from memstrat._stored import library_name, stored_of

# Past this NumPy gives up, and answers that two arrays overlap.
_EFFORT: Any = 10_000


def _start(data: NDArray[Any]) -> int:
    return int(data.__array_interface__["data"][0])


def _is_numpys_own(data: NDArray[Any]) -> bool:
    return data.flags.owndata or isinstance(data.base, np.ndarray) and _is_numpys_own(data.base)


def _place_in_file(address: int, maps: list[bytes]) -> tuple[bytes, int] | None:
    for line in maps:
        span, _, offset, device, inode = line.split()[:5]
        start, end = (int(number, 16) for number in span.split(b"-"))
        if start <= address < end and inode != b"0":
            return device + b" " + inode, int(offset, 16) + address - start
    return None


def _beside(a: NDArray[Any], b: NDArray[Any]) -> NDArray[Any]:
    """`b`, where it would lie in the mapping of `a` if they map one file. It must not be read."""
    if _is_numpys_own(a) or _is_numpys_own(b):
        return b
    maps = Path("/proc/self/maps").read_bytes().splitlines()
    ours, theirs = (_place_in_file(_start(data), maps) for data in (a, b))
    if not ours or not theirs or ours[0] != theirs[0]:
        return b
    moved = b.__array_interface__ | {"data": (_start(a) + theirs[1] - ours[1], True)}
    return np.asarray(SimpleNamespace(__array_interface__=moved))


def _layout(data: NDArray[Any]) -> object:
    return _start(data), data.itemsize, len(data), data.squeeze().shape, data.squeeze().strides


def _share_bytes(a: NDArray[Any], b: NDArray[Any], unless_the_same: bool) -> bool:
    b = _beside(a, b)
    if unless_the_same and _layout(a) == _layout(b):
        return False
    return bool(np.may_share_memory(a, b, max_work=_EFFORT))


def _open_sources(virtual: Any) -> list[Any]:
    """Of a virtual dataset. One that is not open cannot be `out`."""
    h5py, own = sys.modules["h5py"], Path(virtual.file.filename)
    wanted = {
        (os.path.realpath(own if file == "." else Path(folder, file)), "/" + name.lstrip("/"))
        for _, file, name, _ in virtual.virtual_sources()
        for folder in (own.parent, ".")
    }
    datasets = map(h5py.Dataset, h5py.h5f.get_obj_ids(types=h5py.h5f.OBJ_DATASET))
    return [d for d in datasets if (os.path.realpath(d.file.filename), d.name) in wanted]


def _sources(value: Any) -> list[Any]:
    """The arrays that a lazy or virtual one was made from, or else the array itself."""
    if library_name(value) == "h5py" and getattr(value, "is_virtual", False):
        return [value, *_open_sources(value)]
    if library_name(value) == "dask":
        layers = getattr(value.__dask_graph__(), "layers", {})
        inner = [layers[name].get(name) for name in layers if str(name).startswith("original-")]
    elif library_name(value) != "xarray":
        return [value]
    elif hasattr(value, "get_array"):
        inner = [value.get_array()]
    else:
        inner = [getattr(value, name) for name in ("_data", "array") if hasattr(value, name)]
    return [source for array in inner for source in _sources(array)]


def _identity(value: Any) -> object:
    """The same for all handles of an array."""
    library = library_name(value)
    if library == "h5py":
        return getattr(value, "_dset", value).id  # The result of .astype() has the first.
    if library == "zarr" and hasattr(value, "store"):
        root = getattr(value.store, "root", None)
        if "file" in getattr(getattr(value.store, "fs", None), "protocol", ()):
            root = value.store.path  # Dask opens a path through fsspec.
        return os.path.realpath(Path(root, value.path)) if root else (str(value.store), value.path)
    if library == "netCDF4":
        return os.path.realpath(value.group().filepath()), value.group().path, value.name
    return id(value)


def _places(array: HostArray, with_mappings: bool) -> list[tuple[Any, bool]]:
    """Where its values lie, each with whether the array is exactly that."""
    stored = stored_of(array)
    if stored is None or stored.memory is not None:
        return [(array.data if stored is None else stored.memory, True)]
    places = [(source, source is stored.value) for source in _sources(stored.value)]
    if with_mappings and stored.file is not None and stored.offset is not None:
        # Until HDF5 flushes it, the file may end before the dataset does.
        size = min(stored.nbytes, os.fstat(stored.file).st_size - stored.offset)
        if size > 0:
            path = f"/proc/self/fd/{stored.file}"
            places.append((np.memmap(path, np.uint8, "r", stored.offset, size), False))
    return places


def overlap(a: HostArray, b: HostArray, unless_the_same: bool = False) -> bool:
    may_be_mapped = any(
        isinstance(x.data, np.ndarray) and not _is_numpys_own(x.data) for x in (a, b)
    )
    for ours, is_exact in _places(a, may_be_mapped):
        for theirs, is_also_exact in _places(b, may_be_mapped):
            may_be_the_same = unless_the_same and is_exact and is_also_exact
            if isinstance(ours, np.ndarray) and isinstance(theirs, np.ndarray):
                if _share_bytes(ours, theirs, may_be_the_same):
                    return True
            elif not may_be_the_same and _identity(ours) == _identity(theirs):
                return True
    return False
