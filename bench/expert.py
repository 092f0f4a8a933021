"""A CuPy function over a pageable array, overlapped by hand."""

from dataclasses import dataclass
from typing import Any

import cupy
import torch
from batch_loops import Function

SLOTS = 3


@dataclass
class Slot:
    pinned_in: Any
    pinned_out: Any
    on_gpu: Any
    result: Any = None  # Held until it is down, or CuPy's pool would hand its memory out again.
    downloaded: Any = None


class Expert:
    """Pinned slots, which PyTorch's threads fill and empty, and three streams.

    One stream uploads, one computes and one downloads. Taking turns on them would run a cached FFT
    plan, which has one work area, on two streams at once. The batch size must divide the array's.
    """

    def __init__(self, f: Function, x: Any, out: Any, batch_size: int) -> None:
        rows = batch_size // x.strides[0]
        self.f = f
        self.inputs, self.outputs = (torch.from_numpy(array).split(rows) for array in (x, out))
        self.up, self.compute, self.down = (cupy.cuda.Stream(non_blocking=True) for _ in range(3))
        self.slots = [
            Slot(
                torch.empty(self.inputs[0].shape, pin_memory=True),
                torch.empty(self.outputs[0].shape, pin_memory=True),
                cupy.empty((rows, *x.shape[1:]), cupy.float32),
            )
            for _ in range(SLOTS)
        ]

    def _start(self, slot: Slot, batch: Any) -> None:
        slot.pinned_in.copy_(batch)
        slot.on_gpu.set(slot.pinned_in.numpy(), self.up)
        self.compute.wait_event(self.up.record())
        with self.compute:
            slot.result = cupy.ascontiguousarray(self.f(slot.on_gpu))
        self.down.wait_event(self.compute.record())
        slot.result.get(self.down, out=slot.pinned_out.numpy(), blocking=False)
        slot.downloaded = self.down.record()

    def __call__(self) -> None:
        for index in range(len(self.inputs) + SLOTS):
            slot = self.slots[index % SLOTS]
            if index >= SLOTS:
                slot.downloaded.synchronize()
                self.outputs[index - SLOTS].copy_(slot.pinned_out)
            if index < len(self.inputs):
                self._start(slot, self.inputs[index])
