"""What it costs to save and read many records."""

import json
import os
import statistics
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

from harness import ROOT, Bench, Row


def seconds_and_bytes(*command: str | Path) -> tuple[float, int]:
    start = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as child:
        _, status, usage = os.wait4(child.pid, 0)
        child.returncode = status
    if status != 0:
        raise RuntimeError(f"{' '.join(map(str, command))} failed")
    return time.perf_counter() - start, usage.ru_maxrss * 1024


def fleet(bench: Bench) -> Iterator[Row]:
    """It needs no GPU: the records are copies of one, under other host names."""
    record = json.loads((ROOT / "docs/records/run.json").read_text())
    figures = []
    for count in (1000, 10_000):
        folder = bench.scratch / f"fleet-{count}"
        folder.mkdir(exist_ok=True)
        for number in range(count):
            record["host"]["name"] = f"node{number}"
            (folder / f"{number}.json").write_text(json.dumps(record, indent=1))
        forms = [
            f"--{form}={bench.scratch}/fleet.{form}"
            for form in ("json", "csv", "markdown", "junit", "html")
        ]
        figures.append(seconds_and_bytes(bench.memstrat, "fleet", folder, *forms))
    (few_s, _), (many_s, many_bytes) = figures
    yield Row("fleet of 10,000 records, in seconds", many_s, 1, at_most=20)
    yield Row("its memory, in MB", many_bytes / 1e6, 1, at_most=500)
    yield Row("its time / that of 1,000 records", many_s, few_s, at_most=12)


def saving(bench: Bench) -> Iterator[Row]:
    """In a real sweep the cost is lost in noise. So it is taken from 1000 cases of the CPU, as
    large as default ones but measured in moments, and set against the quickest real cases.
    """
    lengths, works = (",".join(map(str, range(1, count + 1))) for count in (40, 25))
    sweep = f"sweep --elements {lengths} --work {works} --strategy cpu --threads 1 --repeats 800"

    def seconds(destination: str | Path) -> float:
        return statistics.median(
            seconds_and_bytes(bench.memstrat, *sweep.split(), "--json", destination)[0]
            for _ in range(3)
        )

    cost = seconds(bench.scratch / "saved.json") - seconds("-")
    start = time.perf_counter()
    count = len(bench.cases("sweep --elements 1,2,3,4,5"))
    quickest = (time.perf_counter() - start) / count
    yield Row("saving each of 1000 cases / measuring them", cost, 1000 * quickest, at_most=0.02)
