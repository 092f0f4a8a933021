#!/usr/bin/env python3
"""Measures memstrat's speed targets, and prints each as met or missed. Exits 1 if one is missed.

All groups but fleet need a GPU; the largest need 16 GiB of its memory and 24 GiB of the host's.
libraries and kernel need PyTorch and CuPy, python also Numba and the installed memstrat package,
hosts and safety only CuPy and that package, arrays and functions both libraries and that package,
and staging also torchvision and --release. standalone needs nvcc. boost needs nvcc, PyTorch,
torchvision, transformers, Accelerate, Numba and JAX, and also shows fastsafetensors if that is
installed. profiles needs the same without JAX, and CuPy, Lightning, that package and --release.
loops needs that package, both libraries, torchvision, h5py, SciPy and Dask, and 16 GiB in $TMPDIR.
Times are in seconds.
"""

import argparse
import dataclasses
import importlib
import itertools
import json
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

from harness import Bench, Row

# Each is a function of that module, which is imported only when it is needed.
GROUPS = {
    **dict.fromkeys(
        ["small", "large", "overlap", "hybrid", "shapes", "defaults"],
        "strategy_rows",
    ),
    **dict.fromkeys(["plans", "kernel_file", "standalone"], "usage_rows"),
    **dict.fromkeys(["libraries", "kernel", "python"], "peer_rows"),
    "gate": "gate_rows",
    "hosts": "host_rows",
    "safety": "safety_rows",
    "copies": "copy_rows",
    "staging": "staging_rows",
    "boost": "boost_rows",
    "arrays": "array_rows",
    "functions": "function_rows",
    "loops": "loop_rows",
    "profiles": "profile_rows",
    **dict.fromkeys(["saving", "fleet"], "record_rows"),
}


def median_visit(visits: list[Row]) -> Row:
    return sorted(visits, key=lambda row: row.ratio)[(len(visits) - 1) // 2]


def print_row(visits: list[Row]) -> None:
    ratios = [row.ratio for row in visits]
    row = median_visit(visits)
    bounds = (("≥", row.at_least), ("≤", row.at_most))
    target = "".join(f"{sign} {bound:g}" for sign, bound in bounds if bound is not None)
    cells = [
        row.what,
        f"{row.top:.4g} / {row.bottom:.4g}" if row.bottom != 1 else "",
        f"{row.ratio:.3f}" + f" ({min(ratios):.3f} to {max(ratios):.3f})" * (len(ratios) > 1),
        target and f"{target} {'met' if row.is_met else 'MISSED'}",
        row.beside,
    ]
    print(f"| {' | '.join(cells)} |", flush=True)


def save_rows(path: Path, bench: Bench, rows: list[Row]) -> None:
    """With the machine, as a short measurement describes it."""
    bench.cases("--size 256MiB --strategy explicit-pinned --rounds 1 --budget 0.1s")
    record = json.loads(bench.latest.read_text())
    saved = {key: record[key] for key in ("version", "created", "device", "host")}
    saved["rounds"] = record["cases"][0]["rounds"]
    saved["rows"] = [dataclasses.asdict(row) for row in rows]
    path.write_text(json.dumps(saved, indent=1) + "\n")


def run_group(name: str, bench: Bench, visits: int, folder: Path | None) -> int:
    """The rows that were measured before a failure are still shown and saved."""
    rows: dict[str, list[Row]] = defaultdict(list)
    status = 0
    try:
        group = getattr(importlib.import_module(GROUPS[name]), name)
        for _ in range(visits):
            for row in group(bench):
                rows[row.what].append(row)
                if visits == 1:
                    print_row([row])
    except (ImportError, OSError, RuntimeError, subprocess.TimeoutExpired) as error:
        print(f"{name} could not be measured: {error}", file=sys.stderr)
        status = 2
    if visits > 1:
        for visited in rows.values():
            print_row(visited)
    try:
        if folder and rows:
            save_rows(folder / f"{name}.json", bench, list(itertools.chain(*rows.values())))
    except (OSError, RuntimeError) as error:
        print(f"{name} could not be saved: {error}", file=sys.stderr)
        status = 2
    return max([status, *(int(not median_visit(row).is_met) for row in rows.values())])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("groups", nargs="*", help=f"default: all, which are {', '.join(GROUPS)}")
    parser.add_argument("--build", type=Path, default=Path("build"), help="where the programs are")
    parser.add_argument(
        "--release", type=Path, help="a folder that pip installed an earlier release into"
    )
    parser.add_argument("--visits", type=int, default=1, help="how often to measure each group")
    parser.add_argument("--keep", type=Path, help="a folder for the records of gate and profiles")
    parser.add_argument("--save", type=Path, help="a folder for each group's rows, as GROUP.json")
    parser.add_argument(
        "--parts", type=lambda text: text.split(","), help="only these parts of a group: A,B"
    )
    parser.add_argument(
        "--foreign-list",
        type=Path,
        help="self-checking programs for boost, which run in this file's folder; each line is "
        "NAME | COMMAND | TEXT, and a program must exit with 0 and print the text",
    )
    options = parser.parse_args()
    if options.visits < 1:
        parser.error("--visits must be at least 1")
    for name in set(options.groups) - set(GROUPS):
        parser.error(f"there is no group {name}; the groups are {', '.join(GROUPS)}")
    for folder in filter(None, (options.keep, options.save)):
        folder.mkdir(parents=True, exist_ok=True)

    print("| what | figures | ratio | target | beside |\n|---|--:|--:|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(
            options.build.resolve(),
            Path(scratch),
            options.release,
            options.keep,
            options.parts,
            options.foreign_list,
        )
        names = options.groups or GROUPS
        return max(run_group(name, bench, options.visits, options.save) for name in names)


if __name__ == "__main__":
    sys.exit(main())
