"""Finds the strongest frequency of many signals, on the GPUs of a Dask cluster.

Dask hands out the blocks, and memstrat.map takes each one through its worker's GPU in batches.
Start one `dask worker ADDRESS --nthreads 1` for each GPU, with CUDA_VISIBLE_DEVICES naming it, and
then run `python dask_blocks.py ADDRESS`. Without an address, Dask starts workers on this machine.
"""

import sys
from typing import Any

import cupy
import dask.array as da
import numpy as np
from dask.distributed import Client

import memstrat

SIGNALS, SAMPLES = 4096, 512


def strongest_frequency(batch: Any) -> Any:
    return abs(cupy.fft.rfft(batch)).argmax(axis=1)


def on_gpu(block: np.ndarray) -> Any:
    return memstrat.map(strongest_frequency, block, using="cupy")


if __name__ == "__main__":
    with Client(sys.argv[1] if len(sys.argv) > 1 else None):  # type: ignore[no-untyped-call]
        frequencies = 1 + da.arange(SIGNALS, chunks=256) % 200
        signals = da.sin(frequencies[:, None] * np.linspace(0, 2 * np.pi, SAMPLES, endpoint=False))
        # With `meta`, Dask does not try the function here, where there may be no GPU.
        found = signals.map_blocks(on_gpu, drop_axis=1, meta=np.empty(0, np.int64))
        print(f"{(found == frequencies).sum().compute()} of {SIGNALS} frequencies were found")
