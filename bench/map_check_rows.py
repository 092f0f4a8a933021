"""What the check of memstrat.map costs. With the installed package."""

from collections.abc import Iterator
from functools import partial

import cupy
import torch
from batch_loops import wave
from function_rows import Output, Run, on_host
from harness import MIB, Bench, Row

import memstrat


def map_check(bench: Bench) -> Iterator[Row]:
    resident = torch.empty(1024 * MIB // 4, device="cuda").uniform_(-1, 1)
    x = on_host(resident)
    output = Output(torch.from_dlpack(wave(cupy.from_dlpack(resident))), tolerance=1e-4)
    ours = partial(memstrat.map, wave, x, out=output.array, using="cupy")
    contenders: dict[str, Run] = {"checked": ours, "unchecked": partial(ours, check=False)}
    times = output.medians(contenders, runs=11)
    what = "map with its check / without, sin(a) * 2 + a, 1 GiB"
    yield Row(what, times["checked"], times["unchecked"], at_most=1.05)
