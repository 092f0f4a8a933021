"""PyTorch, CuPy and Numba doing what memstrat does, under the same timing rule.

All use their default allocators. Each figure is a median in seconds. Every run starts from
inputs that the host has just written, and is checked afterwards.
"""

import functools
import statistics
import time
from collections.abc import Callable
from typing import Any

import cupy
import torch

RUNS = 5
STREAMS = 3
LAUNCHES = 20
"""Kernels are timed over this many launches in a row, so that launch latency drops out."""

ONE_FLOAT_A_THREAD = r"""
extern "C" __global__ void add(const float *a, const float *b, float *c, size_t n) {
    size_t i = size_t{blockIdx.x} * blockDim.x + threadIdx.x;
    if (i < n) c[i] = a[i] + b[i];
}
"""


Run = Callable[[], object]


def host_to_host(elements: int, pinned: bool, make_run: Callable[..., Run]) -> float:
    """Times the function that `make_run` builds from host tensors a, b and c."""
    a, b, c = (torch.empty(elements, pin_memory=pinned) for _ in range(3))
    for vector in (a, b):
        vector.copy_(torch.empty_like(vector, device="cuda").uniform_(-1, 1))
    expected = torch.empty(elements)
    run = make_run(a, b, c)
    samples = []
    for _ in range(1 + max(RUNS, min(200, (1 << 26) // elements))):
        a.add_(0.25)
        b.neg_()
        c.fill_(float("nan"))
        start = time.perf_counter()
        run()
        samples.append(time.perf_counter() - start)
        if not torch.equal(c, torch.add(a, b, out=expected)):
            raise RuntimeError("a peer gave a wrong result")
    return statistics.median(samples[1:])


def torch_run(a: Any, b: Any, c: Any) -> Run:
    on_a, on_b, on_c = (torch.empty_like(x, device="cuda") for x in (a, b, c))

    def run() -> None:
        on_a.copy_(a, non_blocking=True)
        on_b.copy_(b, non_blocking=True)
        torch.add(on_a, on_b, out=on_c)
        c.copy_(on_c, non_blocking=True)
        torch.cuda.synchronize()

    return run


def cupy_run(a: Any, b: Any, c: Any) -> Run:
    host_a, host_b, host_c = a.numpy(), b.numpy(), c.numpy()
    on_a, on_b, on_c = (cupy.empty(len(a), cupy.float32) for _ in range(3))

    def run() -> None:
        on_a.set(host_a)
        on_b.set(host_b)
        cupy.add(on_a, on_b, out=on_c)
        on_c.get(out=host_c)
        cupy.cuda.runtime.deviceSynchronize()

    return run


def torch_chunks(chunks: int, a: Any, b: Any, c: Any) -> Run:
    streams = [torch.cuda.Stream() for _ in range(STREAMS)]
    vectors = (a, b, c, *(torch.empty_like(x, device="cuda") for x in (a, b, c)))
    parts = list(zip(*(vector.chunk(chunks) for vector in vectors), strict=True))

    def run() -> None:
        for index, (host_a, host_b, host_c, on_a, on_b, on_c) in enumerate(parts):
            with torch.cuda.stream(streams[index % STREAMS]):
                on_a.copy_(host_a, non_blocking=True)
                on_b.copy_(host_b, non_blocking=True)
                torch.add(on_a, on_b, out=on_c)
                host_c.copy_(on_c, non_blocking=True)
        torch.cuda.synchronize()

    return run


def cupy_chunks(chunks: int, a: Any, b: Any, c: Any) -> Run:
    streams = [cupy.cuda.Stream(non_blocking=True) for _ in range(STREAMS)]
    hosts = [[part.numpy() for part in vector.chunk(chunks)] for vector in (a, b, c)]
    devices = [[cupy.empty(len(part), cupy.float32) for part in parts] for parts in hosts]
    parts = list(zip(*hosts, *devices, strict=True))

    def run() -> None:
        for index, (host_a, host_b, host_c, on_a, on_b, on_c) in enumerate(parts):
            with streams[index % STREAMS] as stream:
                on_a.set(host_a, stream)
                on_b.set(host_b, stream)
                cupy.add(on_a, on_b, out=on_c)
                on_c.get(stream, out=host_c, blocking=False)
        cupy.cuda.runtime.deviceSynchronize()

    return run


def on_numpy(add: Callable[..., object]) -> Callable[..., Run]:
    """For a function that is called as add(a, b, out=c)."""
    return lambda a, b, c: functools.partial(add, a.numpy(), b.numpy(), out=c.numpy())


@functools.cache
def numba_add() -> Any:
    import numba

    def add(a: float, b: float) -> float:
        return a + b

    return numba.vectorize(["float32(float32, float32)"], target="cuda")(add)


def best_pageable(elements: int) -> float:
    return min(host_to_host(elements, False, run) for run in (torch_run, cupy_run))


def best_expert(elements: int) -> float:
    """Pinned chunks on several streams, in the better library and with the best number of them."""
    return min(
        host_to_host(elements, True, functools.partial(run, chunks))
        for run in (torch_chunks, cupy_chunks)
        for chunks in ((1, 2, 4) if elements <= 1 << 20 else (4, 16, 48))
    )


def time_launches(launch: Callable[[], object]) -> float:
    samples = []
    for _ in range(1 + RUNS):
        start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        start.record()
        for _ in range(LAUNCHES):
            launch()
        end.record()
        end.synchronize()
        samples.append(start.elapsed_time(end) / 1e3 / LAUNCHES)
    return float(statistics.median(samples[1:]))


def kernels(elements: int) -> tuple[float, float]:
    """One launch on resident vectors: torch.add, and one float a thread at its best block size."""
    a, b, c = (torch.empty(elements, device="cuda").uniform_(-1, 1) for _ in range(3))
    scalar = cupy.RawKernel(ONE_FLOAT_A_THREAD, "add")
    arguments = (*(cupy.from_dlpack(x) for x in (a, b, c)), cupy.uint64(elements))

    def time_scalar(block: int) -> float:
        return time_launches(lambda: scalar((-(-elements // block),), (block,), arguments))

    scalar_s = min(time_scalar(block) for block in (256, 512, 1024))
    if not torch.equal(c, a + b):
        raise RuntimeError("the one-float kernel gave a wrong result")
    return time_launches(lambda: torch.add(a, b, out=c)), scalar_s


def description() -> str:
    return f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}, CuPy {cupy.__version__}"
