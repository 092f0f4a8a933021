"""As much of PyTorch, Numba and JAX as the report's recipes call, on the simulated CuPy.

They check a recipe's names, arguments and flow of data. Only a GPU checks the libraries themselves.
"""

from types import SimpleNamespace

import cupy
import numpy as np

import memstrat


class Array:
    """On the GPU if `data` is an array of CuPy."""

    def __init__(self, data):
        self.data, self.shape, self.dtype = data, data.shape, data.dtype
        self.is_cuda = isinstance(data, cupy.ndarray)

    def __array__(self, dtype=None, copy=None):
        return cupy.asnumpy(self.data)


def pinned_copy(values):
    pinned = memstrat.pinned_empty(values.shape, values.dtype)
    pinned[...] = np.asarray(values)
    return pinned


class Tensor(Array):
    def to(self, device):
        return Tensor({"cuda": cupy.asarray, "cpu": cupy.asnumpy}[device](self.data))

    def cuda(self):
        return self.to("cuda")

    def cpu(self):
        return self.to("cpu")

    def detach(self):
        return self

    def clone(self):
        return Tensor(self.data.copy())

    def pin_memory(self):
        return Tensor(pinned_copy(self))

    def copy_(self, source):
        self.data[...] = np.asarray(source)
        return self


def empty_tensor(shape, *, dtype, device="cpu", pin_memory=False):
    return Tensor((memstrat.pinned_empty if pin_memory else np.empty)(shape, dtype)).to(device)


def data_loader(dataset, batch_size, *, pin_memory):
    for start in range(0, len(dataset), batch_size):
        batch = dataset[start : start + batch_size]
        yield {key: torch.stack([item[key] for item in batch]).pin_memory() for key in batch[0]}


torch = SimpleNamespace(
    from_numpy=Tensor,
    empty=empty_tensor,
    stack=lambda tensors: Tensor(np.stack([tensor.data for tensor in tensors])),
    utils=SimpleNamespace(data=SimpleNamespace(DataLoader=data_loader)),
)
# memstrat takes only the real PyTorch, so these go through CuPy.
memstrat_for_torch = SimpleNamespace(
    to_gpu=lambda x, using: Tensor(memstrat.to_gpu(x.data)),
    batches=lambda x, batch, using: map(Tensor, memstrat.batches(x.data, batch=batch)),
)


class DeviceNDArray(Array):
    def copy_to_device(self, ary):
        self.data[...] = ary

    def copy_to_host(self, ary=None, stream=0):
        return memstrat.to_host(self.data, out=ary)


numba_cuda = SimpleNamespace(
    to_device=lambda obj, stream=0: DeviceNDArray(cupy.asarray(obj)),
    device_array_like=lambda ary: DeviceNDArray(cupy.empty(ary.shape, ary.dtype)),
    pinned_array=memstrat.pinned_empty,
    stream=lambda: cupy.cuda.Stream(non_blocking=True),
    synchronize=lambda: cupy.cuda.get_current_stream().synchronize(),
)


class Sharding:
    def __init__(self, device, *, memory_kind):
        self.place = {"device": lambda x: cupy.asarray(np.asarray(x)), "pinned_host": pinned_copy}[
            memory_kind
        ]

    def with_memory_kind(self, kind):
        return Sharding(0, memory_kind=kind)


def device_put(x, device=None):
    device = device or Sharding(0, memory_kind="device")
    array = Array(device.place(x))
    array.sharding = device
    return array


jax = SimpleNamespace(
    devices=lambda: [0],
    device_put=device_put,
    device_get=lambda x: list(map(np.asarray, x)) if isinstance(x, list) else np.asarray(x),
    numpy=SimpleNamespace(stack=lambda arrays: device_put(np.stack(arrays))),
    sharding=SimpleNamespace(SingleDeviceSharding=Sharding),
)
cupyx = SimpleNamespace(empty_pinned=memstrat.pinned_empty)
