"""What the benchmark's rows are made of, and how they run memstrat."""

import json
import subprocess
import sys
import time
import traceback
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

MIB = 1 << 20
ROOT = Path(__file__).resolve().parents[1]
Case = dict[str, Any]


@dataclass(frozen=True)
class Row:
    """A ratio of two measured figures, and its target if it has one."""

    what: str
    top: float
    bottom: float
    at_least: float | None = None
    at_most: float | None = None
    beside: str = ""

    @property
    def ratio(self) -> float:
        return self.top / self.bottom

    @property
    def is_met(self) -> bool:
        return (self.at_least is None or self.ratio >= self.at_least) and (
            self.at_most is None or self.ratio <= self.at_most
        )


def rows_of(parts: dict[str, Iterator[Row]]) -> Iterator[Row]:
    """A part that fails is shown with its traceback, and the others are still measured."""
    failed = []
    for name, part in parts.items():
        start = time.perf_counter()
        try:
            yield from part
        except Exception:
            traceback.print_exc()
            failed.append(name)
        print(f"{name} took {time.perf_counter() - start:.1f} s", file=sys.stderr)
    if failed:
        raise RuntimeError(f"{', '.join(failed)} failed")


def output_of(*command: str | Path, statuses: tuple[int, ...] = (0,)) -> tuple[int, str]:
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode not in statuses:
        raise RuntimeError(f"{' '.join(map(str, command))}: {done.stderr[-500:]}")
    return done.returncode, done.stdout


@dataclass(frozen=True)
class Bench:
    build: Path
    scratch: Path
    release: Path | None = None  # Where `pip install --target` has put an earlier release.
    keep: Path | None = None  # A folder for the records that a group makes.
    parts: list[str] | None = None  # Of a group that has parts, if not all.
    foreign_list: Path | None = None  # More programs for the boost group.

    @property
    def memstrat(self) -> Path:
        return self.build / "memstrat"

    @property
    def latest(self) -> Path:
        """The record that `cases` made last."""
        return self.scratch / "latest.json"

    def cases(self, arguments: str, program: Path | None = None) -> list[Case]:
        output_of(program or self.memstrat, *arguments.split(), "--json", self.latest)
        record = json.loads(self.latest.read_text())
        if record["simulated"]:
            raise RuntimeError("simulated times say nothing about a GPU")
        return list(record["cases"])

    def case(self, arguments: str, program: Path | None = None) -> Case:
        (case,) = self.cases(arguments, program)
        return case


def result_of(case: Case, strategy: str) -> dict[str, Any]:
    (result,) = (r for r in case["results"] if r["strategy"] == strategy)
    if result["status"] != "ok":
        raise RuntimeError(f"{strategy} was {result['status']}: {result['reason']}")
    return dict(result)


def median(case: Case, strategy: str) -> float:
    return float(result_of(case, strategy)["median_s"])


def size_name(size: int) -> str:
    power = (size.bit_length() - 1) // 10
    return f"{size / 1024**power:.4g} {('B', 'KiB', 'MiB', 'GiB')[power]}"


def size_of(case: Case) -> int:
    return int(case["workload"]["elements"] * case["workload"]["element_bytes"])


def duplex(case: Case) -> str:
    """Tells a busy host from a slow strategy."""
    return f"duplex {case['limits']['duplex_s']:.3g}"


def versus(
    case: Case, top: str, bottom: str, at_least: float | None = None, at_most: float | None = None
) -> Row:
    passes = case["workload"]["passes"]
    what = f"{top} / {bottom}, {size_name(size_of(case))}" + f", {passes} passes" * (passes > 1)
    return Row(what, median(case, top), median(case, bottom), at_least, at_most, duplex(case))
