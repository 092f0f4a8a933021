#!/usr/bin/env python3
"""Measures memstrat's speed targets beside PyTorch and CuPy, and prints each as met or missed.

Needs a GPU with 16 GiB, 24 GiB of host memory, torch and cupy. It uses no managed memory.
Exits 1 if a target is missed.
"""

import argparse
import json
import statistics
import subprocess
import sys
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import peers

MIB = 1 << 20
Case = dict[str, Any]


@dataclass(frozen=True)
class Target:
    what: str
    bound: float
    at_most: bool = False

    def is_met(self, ratio: float) -> bool:
        return ratio <= self.bound if self.at_most else ratio >= self.bound


Row = tuple[Target, float, float]
"""A target, and the two times whose ratio it bounds."""


@dataclass(frozen=True)
class Memstrat:
    program: str

    def cases(self, arguments: str) -> list[Case]:
        command = [self.program, *arguments.split(), "--json", "-"]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        if done.returncode != 0:
            raise RuntimeError(f"{' '.join(command)}: {done.stderr}")
        record = json.loads(done.stdout)
        if record["simulated"]:
            raise RuntimeError("simulated times say nothing about a GPU")
        return list(record["cases"])


def result_of(case: Case, strategy: str) -> dict[str, Any]:
    (result,) = (r for r in case["results"] if r["strategy"] == strategy)
    if result["status"] != "ok":
        raise RuntimeError(f"{strategy} was {result['status']}: {result['reason']}")
    return dict(result)


def median(case: Case, strategy: str) -> float:
    return float(result_of(case, strategy)["median_s"])


def rows_at(memstrat: Memstrat, mib: int, name: str) -> Iterator[Row]:
    large = mib >= 256
    strategies = "streams,explicit-pinned" + (",streams-staged" if large else "")
    (tuned,) = memstrat.cases(f"--size {mib}MiB --strategy {strategies}")
    (textbook,) = memstrat.cases(f"--size {mib}MiB --strategy streams --chunks 4 --streams 4")
    streams = median(tuned, "streams")
    yield Target(f"streams / floor, {name}", 1.08, at_most=True), streams, tuned["floor_s"]
    yield Target(f"textbook 4x4 / streams, {name}", 1.06), median(textbook, "streams"), streams
    yield (
        Target(f"duplex / floor, {name} (the link's own cost)", float("inf"), at_most=True),
        tuned["limits"]["duplex_s"],
        tuned["floor_s"],
    )
    pinned = median(tuned, "explicit-pinned")
    yield (
        Target(f"explicit-pinned / streams, {name}", 1.3 if mib == 256 else 1 / 1.05),
        pinned,
        streams,
    )
    if not large:
        return
    elements = mib * MIB // 4
    torch_pinned = peers.host_to_host(elements, True, peers.torch_run)
    pageable = min(
        peers.host_to_host(elements, False, run) for run in (peers.torch_run, peers.cupy_run)
    )
    yield Target(f"PyTorch pinned / streams, {name}", 1.38), torch_pinned, streams
    yield (
        Target(f"faster of PyTorch and CuPy pageable / streams-staged, {name}", 5),
        pageable,
        median(tuned, "streams-staged"),
    )
    if mib == 256:
        tuning = result_of(tuned, "streams")["tuning_s"]
        yield Target(f"tuning / 1 s, {name}", 1, at_most=True), tuning, 1


def other_rows(memstrat: Memstrat) -> Iterator[Row]:
    pair = "--strategy streams,explicit-pinned"
    (case,) = memstrat.cases(f"--size 256MiB --work balanced {pair}")
    yield (
        Target("explicit-pinned / streams, 256 MiB, --work balanced", 2.1),
        median(case, "explicit-pinned"),
        median(case, "streams"),
    )

    times = [
        (median(case, "streams"), median(case, "explicit-pinned"))
        for case in memstrat.cases(f"sweep --size 4KiB..16MiB:2 {pair}")
    ]
    worst = max(times, key=lambda both: both[0] / both[1])
    yield Target("streams / explicit-pinned, worst of 4 KiB to 16 MiB", 1.05, at_most=True), *worst

    (case,) = memstrat.cases("--size 4GiB --device-memory 512MiB --strategy streams")
    yield (
        Target("streams / floor, 4 GiB under --device-memory 512MiB", 1.12, at_most=True),
        median(case, "streams"),
        case["floor_s"],
    )

    (case,) = memstrat.cases(f"--size 1GiB --passes {peers.LAUNCHES} --strategy streams --rounds 1")
    kernel = case["limits"]["kernel_s"] / peers.LAUNCHES
    torch_add, scalar = peers.kernels(1024 * MIB // 4)
    yield Target("torch.add / kernel, resident 1 GiB", 1), torch_add, kernel
    yield Target("one float a thread / kernel, resident 1 GiB", 1.1), scalar, kernel


def measure_once(memstrat: Memstrat) -> Iterator[Row]:
    for mib, name in ((64, "64 MiB"), (256, "256 MiB"), (1024, "1 GiB")):
        yield from rows_at(memstrat, mib, name)
    yield from other_rows(memstrat)


def print_table(rows: dict[Target, list[tuple[float, float]]]) -> bool:
    print("| ratio | times (ms) | median | range | target | |\n|---|--:|--:|--:|--:|---|")
    all_met = True
    for target in sorted(rows, key=lambda target: target.what.split(",")[0]):
        ratios = [top / bottom for top, bottom in rows[target]]
        ratio = statistics.median(ratios)
        top, bottom = (1e3 * statistics.median(times) for times in zip(*rows[target], strict=True))
        bound = f"{'≤' if target.at_most else '≥'} {target.bound:.3g}"
        outcome = f"{bound} | {'met' if target.is_met(ratio) else 'MISSED'}"
        print(
            f"| {target.what} | {top:.4g} / {bottom:.4g} | {ratio:.3f} "
            f"| {min(ratios):.3f}–{max(ratios):.3f} "
            f"| {outcome if target.bound != float('inf') else 'none |'} |"
        )
        all_met &= target.is_met(ratio)
    return all_met


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", nargs="?", default="build/memstrat")
    parser.add_argument("--visits", type=int, default=3, help="times to measure the whole table")
    options = parser.parse_args()
    if options.visits < 1:
        parser.error("--visits must be at least 1")

    rows: dict[Target, list[tuple[float, float]]] = defaultdict(list)
    try:
        for visit in range(options.visits):
            for target, top, bottom in measure_once(Memstrat(options.program)):
                rows[target].append((top, bottom))
                print(f"[{visit + 1}] {target.what}: {top / bottom:.3f}", file=sys.stderr)
    except (OSError, RuntimeError) as error:
        print(f"{parser.prog}: {error}", file=sys.stderr)
        return 2
    print(f"{peers.description()}, visits: {options.visits}\n")
    return 0 if print_table(rows) else 1


if __name__ == "__main__":
    sys.exit(main())
