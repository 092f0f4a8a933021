"""memstrat_upload and memstrat_download beside cudaMemcpy."""

import json
import statistics
import subprocess
from collections.abc import Iterator
from typing import Any

from harness import MIB, Bench, Row, size_name

SPEEDUPS = {MIB: 1.4, 4 * MIB: 2, 16 * MIB: 2.5}
FIRST_COPY_TURNS = 5


def measured(bench: Bench, what: str) -> Iterator[dict[str, Any]]:
    """A failure is raised after the lines that came before it."""
    command = [str(bench.build / "bench-copies"), what]
    done = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=False, timeout=60)
    yield from map(json.loads, done.stdout.splitlines())
    if done.returncode:
        raise RuntimeError(f"{' '.join(command)} ended with status {done.returncode}")


def copies(bench: Bench) -> Iterator[Row]:
    """Those that are too small to gain from staging."""
    for line in measured(bench, "small"):
        what = f"{line['direction']} / cudaMemcpy, {size_name(line['bytes'])}"
        beside = f"pinned {line['pinned_s']:.3g}"
        yield Row(what, line["drop_in_s"], line["plain_s"], at_most=1.1, beside=beside)


def large_copies(bench: Bench) -> Iterator[Row]:
    for line in measured(bench, "large"):
        name, size, ours = line["direction"], line["bytes"], line["drop_in_s"]
        where, bound = size_name(size), 1.15 if size >= 64 * MIB else None
        yield Row(f"cudaMemcpy / {name}, {where}", line["plain_s"], ours, SPEEDUPS.get(size))
        yield Row(f"{name} / pinned, {where}", ours, line["pinned_s"], at_most=bound)


def series(bench: Bench) -> Iterator[Row]:
    for line in measured(bench, "series"):
        what = f"cudaMemcpy / {line['direction']}, 200 buffers of 1 to 32 MiB"
        yield Row(
            what + " in a mapped file" * line["mapped"], line["plain_s"], line["drop_in_s"], 3
        )


def first_copy(bench: Bench) -> Iterator[Row]:
    ours: list[float] = []
    theirs: list[float] = []
    sides = [(theirs, "first-plain"), (ours, "first-drop-in")]
    for _ in range(FIRST_COPY_TURNS):
        for times, what in sides:
            times.extend(line["upload_s"] for line in measured(bench, what))
        sides.reverse()
    what = "the first upload of a process / cudaMemcpy's, 64 MiB"
    beside = " against ".join(f"{min(times):.3g} to {max(times):.3g}" for times in (ours, theirs))
    yield Row(what, statistics.median(ours), statistics.median(theirs), at_most=1, beside=beside)
