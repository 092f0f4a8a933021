"""How fast the ways of using a strategy are: plans, kernel files and standalone programs."""

import json
import re
from collections.abc import Iterator
from typing import Any

from harness import MIB, Bench, Row, duplex, median, output_of, size_name

VECTOR_ADD = "__device__ void element(const float &a, const float &b, float &c) { c = a + b; }"


def time_plans(bench: Bench, size: int, memory: str, host: str) -> dict[str, dict[str, Any]]:
    _, lines = output_of(bench.build / "bench-plans", str(size // 4), memory, host)
    return {line["name"]: line for line in map(json.loads, lines.splitlines())}


def plans(bench: Bench) -> Iterator[Row]:
    for size in (4096, 65536, MIB, 16 * MIB, 256 * MIB, 1024 * MIB):
        for memory in ("malloc", "pinned"):
            for host in ("gpu", "cpu"):
                timed = time_plans(bench, size, memory, host)
                auto, quick, saved = (timed.pop(name) for name in ("auto", "quick", "saved"))
                best = min(timed.values(), key=lambda line: line["median_s"])
                where = f"{size_name(size)} {memory}" + ", host function" * (host == "cpu")
                beside = f"{auto['tuning'].split()[1].removeprefix('strategy=')} / {best['name']}"
                yield Row(
                    f"auto / the best, {where}",
                    auto["median_s"],
                    best["median_s"],
                    at_most=1.05,
                    beside=beside,
                )
                if size == 256 * MIB:
                    untuned = max(quick["create_s"], saved["create_s"])
                    yield Row(f"create with trials, s, {where}", auto["create_s"], 1, at_most=0.5)
                    yield Row(f"create without, s, {where}", untuned, 1, at_most=0.03)


def kernel_file(bench: Bench) -> Iterator[Row]:
    path = bench.scratch / "add.cu"
    path.write_text(VECTOR_ADD)
    names = ["explicit-pinned", "streams", "streams-staged", "zero-copy"]
    arguments = f"--size 256MiB --strategy {','.join(names)}"
    built_in, compiled = bench.case(arguments), bench.case(f"{arguments} --kernel {path}")
    for name in names:
        times = median(compiled, name), median(built_in, name)
        yield Row(f"--kernel / built in, {name}", *times, at_most=1.05, beside=duplex(compiled))


def standalone(bench: Bench) -> Iterator[Row]:
    names = [
        "explicit",
        "explicit-pinned",
        "streams",
        "streams-staged",
        "streams-registered",
        "zero-copy",
    ]
    case = bench.case(f"--size 256MiB --strategy {','.join(names)}")
    source, program = bench.scratch / "program.cu", bench.scratch / "program"
    for name in names:
        _, text = output_of(bench.memstrat, "code", "--strategy", name, "--from", bench.latest)
        source.write_text(text)
        output_of("nvcc", "-O2", source, "-o", program)
        printed = re.search(r"verified; median ([0-9.]+) ms", output_of(program)[1])
        if not printed:
            raise RuntimeError(f"the standalone {name} printed no time")
        times = float(printed[1]) / 1e3, median(case, name)
        yield Row(f"standalone / suite, {name}", *times, at_most=1.1, beside=duplex(case))
