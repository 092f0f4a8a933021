"""How fast the strategies are, as the command measures them."""

import time
from collections.abc import Iterator

from harness import (
    MIB,
    Bench,
    Case,
    Row,
    duplex,
    median,
    result_of,
    size_name,
    size_of,
    versus,
)


def small(bench: Bench) -> Iterator[Row]:
    pair = "--strategy streams,explicit-pinned"
    for grid in ("--size 4KiB..16MiB", "--size 1MiB..16MiB --passes 8"):
        for case in bench.cases(f"sweep {grid} {pair}"):
            yield versus(
                case, "explicit-pinned", "streams", 1.9 if size_of(case) <= 4 * MIB else 1.4
            )


def large(bench: Bench) -> Iterator[Row]:
    both = "streams-staged,zero-copy"
    medium = bench.case(f"--size 16MiB --strategy {both}")
    yield versus(medium, "streams-staged", "zero-copy", at_most=1.5)
    usual = bench.case(f"--size 256MiB --strategy streams,streams-registered,{both}")
    yield versus(usual, "streams-staged", "zero-copy", at_most=1.2)
    yield versus(usual, "streams-registered", "streams", at_most=1.05)
    for case in (usual, bench.case("--size 1GiB --strategy streams")):
        what = f"streams / the larger of duplex and floor, {size_name(size_of(case))}"
        limit = max(case["limits"]["duplex_s"], case["floor_s"])
        yield Row(what, median(case, "streams"), limit, at_most=1.04, beside=duplex(case))


def overlap(bench: Bench) -> Iterator[Row]:
    case = bench.case("--size 256MiB --work balanced --strategy streams,explicit-pinned")
    times = median(case, "explicit-pinned"), median(case, "streams")
    yield Row("explicit-pinned / streams, balanced work", *times, 2.1, beside=duplex(case))
    case = bench.case("--size 4GiB --device-memory 512MiB --strategy streams --rounds 1")
    times = median(case, "streams"), case["limits"]["duplex_s"]
    yield Row("streams / duplex, 4 GiB in 512 MiB of GPU memory", *times, at_most=1.12)


def hybrid(bench: Bench) -> Iterator[Row]:
    def alone(case: Case) -> list[float]:
        return sorted(
            [median(case, "cpu"), min(median(case, "streams"), median(case, "zero-copy"))]
        )

    cases = bench.cases(
        "sweep --size 256MiB --work 0,32,64,128,256,1024 --strategy cpu,streams,zero-copy,hybrid"
    )
    closest = min(cases, key=lambda case: alone(case)[1] / alone(case)[0])
    beside = f"work {closest['workload']['work']}, {duplex(closest)}"
    times = alone(closest)[0], median(closest, "hybrid")
    yield Row("the better of CPU and GPU / hybrid, where closest", *times, 1.3, beside=beside)
    for case in cases:
        what = f"hybrid / the better of CPU and GPU, work {case['workload']['work']}"
        yield Row(what, median(case, "hybrid"), alone(case)[0], at_most=1.05, beside=duplex(case))


def shapes(bench: Bench) -> Iterator[Row]:
    def streams(pipeline: str) -> tuple[float, Case]:
        case = bench.case(f"--pipeline {pipeline} --size 256MiB --strategy streams")
        return median(case, "streams"), case

    plain, _ = streams("vector-add")
    seconds, case = streams("saxpy")
    yield Row("saxpy / vector add", seconds, plain, at_most=1.05, beside=duplex(case))
    seconds, case = streams("dot")
    yield Row("dot / its upload", seconds, case["limits"]["upload_s"], at_most=1.05)
    seconds, case = streams("blur")
    yield Row("blur / duplex", seconds, case["limits"]["duplex_s"], at_most=1.1)

    for label, host_steps, bound in (
        ("", "--host-every 100", 1.05),
        (" with the host's", "", None),
    ):
        case = bench.case(
            f"--pipeline solver --size 256MiB --strategy explicit-pinned {host_steps}"
        )
        times = result_of(case, "explicit-pinned")["phase_s"]["kernel"], case["limits"]["kernel_s"]
        yield Row(f"the solver's steps{label} / the kernel alone", *times, at_most=bound)

    case = bench.case(
        "--elements 1 --in-flight 3 --strategy streams", bench.build / "camera_frames"
    )
    times = case["limits"]["duplex_s"], median(case, "streams")
    yield Row("4K frames a second / what duplex allows", *times, at_least=0.9)


def defaults(bench: Bench) -> Iterator[Row]:
    for command, limit in (("run", 15), ("sweep", 60)):
        start = time.perf_counter()
        cases = bench.cases(command)
        yield Row(f"a default {command}, in seconds", time.perf_counter() - start, 1, at_most=limit)
    ratio, result, case = min(
        (
            (result["median_s"] / result["floor_s"], result, case)
            for case in cases
            for result in case["results"]
            if result["status"] == "ok" and result["strategy"] not in ("cpu", "hybrid")
        ),
        key=lambda found: found[0],
    )
    beside = f"{result['strategy']}, {size_name(size_of(case))}"
    what = "the closest strategy of that sweep / the floor"
    yield Row(what, result["median_s"], result["floor_s"], 0.98, beside=beside)
