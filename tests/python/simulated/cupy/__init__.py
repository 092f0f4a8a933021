"""A simulator for CuPy, on the simulator for CUDA. It checks logic, never speed.

An operation downloads its operands on the current stream, computes with NumPy, and queues the
upload of its result without waiting. So a missing wait on either side of it gives a wrong answer.
"""

import ctypes
import functools
from types import SimpleNamespace

import numpy as np

from . import cuda
from .cuda.memory import Block
from .cuda.runtime import DEVICE_TO_HOST, HOST_TO_DEVICE, call

__version__ = "0+simulated"
_DLPACK_CPU, _DLPACK_CUDA = 1, 2
_capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def _queue(name, to, source, size, *kind):
    if size:
        call(name, to, source, size, *kind, cuda.get_current_stream().ptr)


def _relabel(capsule, device_type, device):
    """Changes the device of a DLPack capsule, so that NumPy can make or take it."""
    place = _capsule_pointer(capsule, b"dltensor") + ctypes.sizeof(ctypes.c_void_p)
    (ctypes.c_int32 * 2).from_address(place)[:] = device_type, device
    return capsule


def _array_at(address, owner, shape, dtype, strides=None):
    items = f"V{dtype.itemsize}"  # The interface has no name for bfloat16.
    interface = {"data": (address, False), "shape": shape, "typestr": items, "strides": strides}
    bits = np.asarray(SimpleNamespace(__array_interface__=interface, owner=owner))
    return ndarray(bits.view(dtype))


class ndarray(np.lib.mixins.NDArrayOperatorsMixin):
    def __init__(self, layout):
        self._layout = layout  # A NumPy array at the GPU's address. Touching its items crashes.

    def __repr__(self):
        return f"<simulated CuPy array of {self.dtype}, {self.shape}>"

    def __len__(self):
        return len(self._layout)

    def __array__(self, *_, **__):
        raise TypeError("Implicit conversion to a NumPy array is not allowed.")

    def __getattr__(self, name):
        if name.startswith("_"):
            raise AttributeError(name)
        if name in ("shape", "strides", "dtype", "ndim", "size", "itemsize", "nbytes", "flags"):
            return getattr(self._layout, name)
        return functools.partial(_compute, getattr(np.ndarray, name), self)

    def __bool__(self):
        return bool(self.get())

    def __int__(self):
        return int(self.get())

    def __float__(self):
        return float(self.get())

    @property
    def data(self):
        return SimpleNamespace(ptr=self._layout.ctypes.data)

    @property
    def device(self):
        """Always the current one: arrays do not remember theirs."""
        return cuda.Device()

    @property
    def T(self):
        return self.transpose()

    def transpose(self, *axes):
        return ndarray(self._layout.transpose(*axes))

    def reshape(self, *shape):
        return ndarray(ascontiguousarray(self)._layout.reshape(*shape))

    def view(self, dtype):
        return ndarray(self._layout.view(dtype))

    def _view(self, key):
        """None if the key picks items that no view can hold."""
        key = key if isinstance(key, tuple) else (key,)
        if all(isinstance(k, int | np.integer | slice | None) or k is ... for k in key):
            return ndarray(self._layout[key if ... in key else (*key, ...)])
        return None

    def __getitem__(self, key):
        view = self._view(key)
        return _compute(np.ndarray.__getitem__, self, key) if view is None else view

    def __setitem__(self, key, value):
        view = self._view(key)
        if view is not None and _is_plain_copy(view, value):
            _queue("sim_launch_copy", view.data.ptr, value.data.ptr, view.nbytes)
        elif self.size:
            span, items = self._download()
            items[_on_host(key)] = _on_host(value)
            _upload(np.lib.array_utils.byte_bounds(self._layout)[0], span)

    def _download(self):
        """Gives all bytes from the lowest item to the highest, and the items among them."""
        low, high = np.lib.array_utils.byte_bounds(self._layout)
        span, block = np.empty(high - low, np.uint8), Block(high - low)
        _queue("sim_launch_copy", block.ptr, low, span.size)
        _queue("cudaMemcpyAsync", span.ctypes.data, block.ptr, span.size, DEVICE_TO_HOST)
        return span, np.ndarray(self.shape, self.dtype, span, self.data.ptr - low, self.strides)

    def get(self, out=None):
        if out is not None:
            out[...] = self.get()
            return out
        return self._download()[1].copy() if self.size else np.empty(self.shape, self.dtype)

    def set(self, arr):
        self[...] = arr

    def copy(self, order="C"):
        if order != "C" or not self.flags.c_contiguous:
            return asarray(self.get().copy(order))
        result = empty(self.shape, self.dtype)
        result[...] = self
        return result

    def __array_ufunc__(self, ufunc, method, *operands, **options):
        if any(isinstance(operand, np.ndarray) and operand.ndim for operand in operands):
            raise TypeError("Unsupported type <class 'numpy.ndarray'>")
        return _compute(getattr(ufunc, method), *operands, **options)

    def __array_function__(self, function, _, arguments, options):
        return _compute(function, *arguments, **options)

    def __dlpack_device__(self):
        return (_DLPACK_CUDA, self.device.id)

    def __dlpack__(self, *, stream=None, **_):
        if stream != -1:
            cuda.get_current_stream().synchronize()
        return _relabel(self._layout.__dlpack__(), *self.__dlpack_device__())


def _is_plain_copy(to, source):
    return (
        isinstance(source, ndarray)
        and (to.shape, to.dtype) == (source.shape, source.dtype)
        and to.flags.c_contiguous
        and source.flags.c_contiguous
    )


def _upload(address, values):
    block = Block(values.nbytes)
    _queue("cudaMemcpyAsync", block.ptr, values.ctypes.data, values.nbytes, HOST_TO_DEVICE)
    _queue("sim_launch_copy", address, block.ptr, values.nbytes)


def _on_host(value):
    if isinstance(value, tuple | list):
        return type(value)(_on_host(item) for item in value)
    return value.get() if isinstance(value, ndarray) else value


def _compute(function, *arguments, out=None, **options):
    result = function(*_on_host(arguments), **{k: _on_host(v) for k, v in options.items()})
    if out is not None:
        out = out[0] if isinstance(out, tuple) else out
        out[...] = result
        return out
    if isinstance(result, tuple | list):
        return tuple(asarray(item) for item in result)
    return asarray(result) if isinstance(result, np.ndarray | np.generic) else result


def empty(shape, dtype=float, order="C"):
    like = np.empty(shape, dtype, order)
    if like.dtype.type.__module__ != "numpy" and like.dtype.name != "bfloat16":
        raise ValueError(f"Unsupported dtype {like.dtype}")
    block = Block(like.nbytes)
    return _array_at(block.ptr, block, like.shape, like.dtype, like.strides)


def asarray(values, dtype=None):
    if isinstance(values, ndarray) and dtype in (None, values.dtype):
        return values
    values = np.array(_on_host(values), dtype, order="A")
    result = empty(values.shape, values.dtype, "C" if values.flags.c_contiguous else "F")
    _upload(result.data.ptr, values)
    return result


def ascontiguousarray(array):
    return array if array.flags.c_contiguous else array.copy()


def asnumpy(array):
    return np.asarray(_on_host(array))


def from_dlpack(exporter):
    if exporter.__dlpack_device__()[0] == _DLPACK_CPU:
        raise TypeError("CPU arrays cannot be directly imported to CuPy.")
    capsule = exporter.__dlpack__(stream=cuda.get_current_stream().ptr or 1)
    _relabel(capsule, _DLPACK_CPU, 0)
    owner = np.from_dlpack(SimpleNamespace(__dlpack__=lambda **_: capsule))
    return _array_at(owner.ctypes.data, owner, owner.shape, owner.dtype, owner.strides)


def get_default_memory_pool():
    return cuda.memory.pool


def __getattr__(name, module=np):
    """The rest of NumPy: types and constants as they are, and functions on the GPU's arrays."""
    if name.startswith("_"):
        raise AttributeError(name)
    found = getattr(module, name)
    if module is np and name in ("fft", "linalg"):
        return SimpleNamespace(**{inner: __getattr__(inner, found) for inner in found.__all__})
    is_function = callable(found) and not isinstance(found, type)
    return functools.partial(_compute, found) if is_function else found
