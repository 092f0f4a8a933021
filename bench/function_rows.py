"""memstrat.map on a person's own CuPy or PyTorch function. With the installed package."""

import json
import statistics
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import batch_loops
import cupy
import numpy as np
import torch
from batch_loops import LOOP_BATCH_SIZES, Function, cupy_loop, seconds_of, spectrum, wave
from expert import Expert
from harness import MIB, Bench, Row, output_of, rows_of, size_name

import memstrat

EXPERT_BATCH_SIZES = (16 * MIB, 64 * MIB)
REST = 0.03
"""PyTorch's OpenMP threads spin for some milliseconds after their work, on every core."""
Run = Callable[[], object]


def on_host(tensor: Any) -> Any:
    """A pageable NumPy array with the same floats."""
    array = np.empty(tuple(tensor.shape), np.float32)
    torch.from_numpy(array).zero_().copy_(tensor)  # Many threads take the page faults.
    return array


def rested(run: Run) -> float:
    time.sleep(REST)
    return seconds_of(run)


class Output:
    """The array that every contender writes to, and what it must then hold."""

    def __init__(self, expected: Any, tolerance: float) -> None:
        self._allowed = tolerance * float(expected.abs().max())
        self._expected = torch.from_numpy(on_host(expected))
        self.array = np.empty(tuple(expected.shape), np.float32)

    def medians(self, contenders: dict[str, Run], runs: int) -> dict[str, float]:
        """They take turns, and the first round is left out."""
        samples: dict[str, list[float]] = defaultdict(list)
        written = torch.from_numpy(self.array)
        for _ in range(1 + runs):
            for name, run in contenders.items():
                written.fill_(float("nan"))
                samples[name].append(rested(run))
                error = float(written.sub_(self._expected).abs_().max())
                if not error <= self._allowed:  # Also if it is NaN.
                    raise RuntimeError(f"{name} gave a result that is wrong by {error:g}")
        return {name: statistics.median(seconds[1:]) for name, seconds in samples.items()}


def cupy_function(name: str, f: Function, shape: tuple[int, ...]) -> Iterator[Row]:
    resident = torch.empty(shape, device="cuda").uniform_(-1, 1)
    x = on_host(resident)
    output = Output(torch.from_dlpack(f(cupy.from_dlpack(resident))), tolerance=1e-4)
    out = output.array
    loops: dict[str, Run] = {
        f"loop of {size_name(size)}": partial(cupy_loop, f, x, out, size)
        for size in LOOP_BATCH_SIZES
    }
    experts: dict[str, Run] = {
        f"slots of {size_name(size)}": Expert(f, x, out, size) for size in EXPERT_BATCH_SIZES
    }
    ours = partial(memstrat.map, f, x, out=out, using="cupy")
    times = output.medians({**loops, "map": ours, **experts}, runs=3)
    for rival, forms, bound in (("the best loop", loops, 5), ("the expert's", experts, 1.8)):
        best = min(times[form] for form in forms)
        beside = ", ".join(f"{form} {times[form]:.3g}" for form in forms)
        yield Row(f"{rival} / map, {name}", best, times["map"], bound, beside=beside)


def resnet(images: int = 2048, batch: int = 256, runs: int = 5) -> Iterator[Row]:
    """The loop and the model alone use `batch`, and map chooses its own."""
    import torchvision

    model = torchvision.models.resnet18(weights=None).cuda().half().eval()
    resident = torch.rand((images, 3, 224, 224), device="cuda")
    resident *= torch.rand((images, 1, 1, 1), device="cuda")  # Or all would score alike.
    x = on_host(resident)

    def f(pixels: Any) -> Any:
        return model(pixels.half()).float()

    def alone() -> list[Any]:
        return [f(pixels) for pixels in resident.split(batch)]

    def loop(out: Any) -> None:
        inputs, outputs = (torch.from_numpy(array).split(batch) for array in (x, out))
        for pixels, scores in zip(inputs, outputs, strict=True):
            scores.copy_(f(pixels.cuda()))

    with torch.no_grad():
        output = Output(torch.cat(alone()), tolerance=1e-2)
        ours = partial(memstrat.map, f, x, out=output.array, using="torch")
        times = output.medians({"loop": partial(loop, output.array), "map": ours}, runs)
        floor = statistics.median(rested(alone) for _ in range(runs))
    what, beside = "map / the function alone, ResNet-18", f"plain loop {times['loop']:.3g}"
    yield Row(what, times["map"], floor, at_most=1.1, beside=beside)


def first_map() -> Iterator[Row]:
    loop, ours = json.loads(output_of(sys.executable, batch_loops.__file__)[1])
    yield Row("the best loop / the first map of a process, 1 GiB", loop, ours, 2, beside="one run")


def functions(bench: Bench) -> Iterator[Row]:
    return rows_of(
        {
            "wave": cupy_function("sin(a) * 2 + a", wave, (1024 * MIB // 4,)),
            "spectrum": cupy_function("abs(rfft2(a))", spectrum, (256, 1024, 1024)),
            "first-map": first_map(),
        }
    )
