"""How close pageable memory comes to the rate of pinned memory, wherever memstrat stages it."""

import importlib
import shlex
import statistics
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import copy_rows
from harness import Bench, Case, Row, duplex, median, rows_of, size_name, size_of, versus

GROUP_SECONDS = 120
RELEASE_SECONDS = 55


def strategies(bench: Bench) -> Iterator[Row]:
    for size in ("256MiB", "1GiB"):
        case = bench.case(f"--size {size} --strategy streams,streams-staged")
        yield versus(case, "streams-staged", "streams", at_most=1.15)


def imported(module: str, part: str) -> Iterator[Row]:
    """So that a missing library fails only the parts that need it."""
    yield from getattr(importlib.import_module(module), part)()


def package_command(script: Path, *environment: str) -> Path:
    command = shlex.join(["env", *environment, sys.executable, "-m", "memstrat"])
    script.write_text(f'#!/bin/sh\nexec {command} "$@"\n')
    script.chmod(0o755)
    return script


def release(bench: Bench, deadline: float) -> Iterator[Row]:
    """Both releases start the same way, from their Python packages."""
    if not bench.release or not (bench.release / "memstrat").is_dir():
        raise RuntimeError("--release must name a folder with an earlier memstrat package")
    names = (
        "explicit,explicit-pinned,streams,streams-registered,streams-staged,zero-copy,cpu,hybrid"
    )
    # Each turn is a fresh set-up, so one round in it is enough.
    sweep = f"sweep --size 1MiB,16MiB,256MiB --strategy {names} --rounds 1 --budget 0.1s"
    now: list[list[Case]] = []
    then: list[list[Case]] = []
    sides = [
        (now, package_command(bench.scratch / "current")),
        (then, package_command(bench.scratch / "earlier", f"PYTHONPATH={bench.release.resolve()}")),
    ]
    start = time.perf_counter()
    allowed = min(RELEASE_SECONDS, deadline - start)
    # As many turns as fit, and at least one with each program first.
    while len(now) < 2 or (time.perf_counter() - start) * (1 + 1 / len(now)) < allowed:
        for sweeps, program in sides:
            sweeps.append(bench.cases(sweep, program))
        sides.reverse()
    for place, case in enumerate(now[-1]):
        for name in names.split(","):
            ours, theirs = ([median(cases[place], name) for cases in side] for side in (now, then))
            ratios = [top / bottom for top, bottom in zip(ours, theirs, strict=True)]
            yield Row(
                f"{name} / the earlier release's, {size_name(size_of(case))}",
                statistics.median(ours),
                statistics.median(theirs),
                at_most=1.03,
                beside=f"{len(now)} turns, {min(ratios):.2f} to {max(ratios):.2f}; {duplex(case)}",
            )


def staging(bench: Bench) -> Iterator[Row]:
    parts = {
        "strategies": strategies(bench),
        "copies": copy_rows.large_copies(bench),
        "series": copy_rows.series(bench),
        "first-copy": copy_rows.first_copy(bench),
        "openmp": imported("host_rows", "one_openmp_thread"),
        "busy": imported("host_rows", "busy_host"),
        "resnet": imported("function_rows", "resnet"),
        # Last, because it can make do with the time that is left.
        "release": release(bench, deadline=time.perf_counter() + GROUP_SECONDS),
    }
    if set(bench.parts or ()) - set(parts):
        raise RuntimeError(f"its parts are {', '.join(parts)}")
    return rows_of({name: parts[name] for name in bench.parts or parts})
