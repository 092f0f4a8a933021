"""`map` over files that it must read and write, and `batches` over a DataLoader."""

import contextlib
import statistics
import sys
from collections.abc import Iterator

from harness import Bench, Row, rows_of
from program import PROGRAMS, Program

EPOCHS = 4


def filtering(usual: Program, ours: Program) -> Iterator[Row]:
    """`map` has a process of its own, so that its memory can be told."""
    usual.run("save")
    seconds, checksums = {}, {}
    for way in ["none", *(fix for fix in usual.fixes if fix.startswith("dask")), "map"]:
        seconds[way] = (ours if way == "map" else usual).run(way)["seconds"]
        if way == "map":
            yield Row("largest difference from SciPy", usual.run("error")["result"], 1, None, 1e-6)
        checksums[way] = usual.run("checksum")["result"]
    if len(set(checksums.values())) > 1:
        raise RuntimeError(f"the results differ: {checksums}")
    by_map, plain = seconds.pop("map"), seconds.pop("none")
    beside = ", ".join(f"{way} {time:.3g}" for way, time in seconds.items())
    yield Row("a slice loop / map, 8 GiB of HDF5", plain, by_map, 2)
    yield Row(
        "Dask at its best / map, 8 GiB of HDF5", min(seconds.values()), by_map, 1.5, None, beside
    )
    yield Row("the process's peak memory with map, GiB", ours.peak_bytes() / 2**30, 1, None, 2)


def epochs(program: Program) -> Iterator[Row]:
    """The first turn starts the workers, and is left out."""
    ways = ("none", "pin", "batches")
    turns = [[program.run(way) for way in ways] for _ in range(1 + EPOCHS)]
    if len({run["result"] for turn in turns for run in turn}) > 1:
        raise RuntimeError("the batches differ")
    times = [[run["seconds"] for run in runs] for runs in zip(*turns[1:], strict=True)]
    plain, pinned, ours = map(statistics.median, times)
    beside = " against ".join(f"{min(times[i]):.3g} to {max(times[i]):.3g}" for i in (2, 1))
    yield Row("batches / a pinning loader, an epoch of ResNet-18", ours, pinned, None, 1, beside)
    yield Row("a plain loader / batches, an epoch of ResNet-18", plain, ours)


def loops(bench: Bench) -> Iterator[Row]:
    with contextlib.ExitStack() as stack:
        started: list[Program] = []

        def start(name: str) -> Program:
            log = bench.scratch / f"{name}.{len(started)}.txt"
            started.append(Program([sys.executable, PROGRAMS / f"{name}.py"], bench.scratch, log))
            stack.callback(started[-1].close)
            return started[-1]

        parts = {}
        if not bench.parts or "filtering" in bench.parts:
            parts["filtering"] = filtering(start("filtering"), start("filtering"))
        if not bench.parts or "epochs" in bench.parts:
            parts["epochs"] = epochs(start("epochs"))
        for program in started:
            program.wait_for_imports()
        yield from rows_of(parts)
