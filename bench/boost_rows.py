"""What `memstrat boost` gains for unchanged programs, and costs those with nothing to gain."""

import contextlib
import re
import shlex
import statistics
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from boost_sides import Command, Run, Server, Turns, in_turns, whole_process
from harness import ROOT, Bench, Row, output_of, rows_of

MAX_SLOWDOWN = 1.02
MAX_START_SECONDS = 0.02
FOREIGN_SECONDS = 52


class Workload(NamedTuple):
    what: str
    module: str
    function: str
    gain: float | None  # Its target, or None if it has nothing to gain.
    seconds: float  # For its turns.
    needs_model: bool = False


WORKLOADS = {
    "numba": Workload("Numba's copies", "with_numba", "copies", 6, 2),
    "jax": Workload("JAX's copies", "with_jax", "copies", None, 6),
    "item": Workload("a loop of .item()", "with_torch", "item", None, 7),
    "resnet": Workload("ResNet-18 on pageable batches", "with_torch", "resnet", 2.5, 4),
    "round-trip": Workload("2.2 GB to the host and back", "with_torch", "round_trip", 6, 7, True),
    "offload": Workload("a forward pass under CPU offload", "with_torch", "offload", 2.5, 4, True),
    "load-file": Workload("safetensors' load_file", "with_torch", "load_file", None, 7, True),
    "pretrained": Workload("from_pretrained", "with_torch", "from_pretrained", 3, 4, True),
}
STANDALONE = {"explicit": "explicit", "streams": "streams", "start": "explicit"}


def row_of(what: str, turns: Turns, gain: float | None) -> Row:
    plain, boosted = turns.medians
    if gain:
        return Row(f"plain / boosted, {what}", plain, boosted, at_least=gain, beside=turns.beside)
    what = f"boosted / plain, {what}"
    return Row(what, boosted, plain, at_most=MAX_SLOWDOWN, beside=turns.beside)


class Programs:
    def __init__(self, bench: Bench) -> None:
        self._bench = bench
        self._servers: dict[tuple[str, bool], Server] = {}

    def _launcher(self, boosted: bool) -> Command:
        return [self._bench.memstrat, "boost", "--"] if boosted else []

    def prepare(self, parts: list[str], stack: contextlib.ExitStack) -> None:
        """Imports and builds side by side, before anything is timed. What fails here fails the
        parts that need it."""
        scratch = self._bench.scratch
        for module in {WORKLOADS[part].module for part in parts if part in WORKLOADS}:
            for boosted in (False, True):
                server = Server(self._launcher(boosted), module, scratch)
                stack.callback(server.close)
                self._servers[module, boosted] = server
        with ThreadPoolExecutor(len(self._servers) + len(STANDALONE)) as pool:
            for server in self._servers.values():
                pool.submit(server.wait_for_imports)
            self._builds = {
                name: pool.submit(self._build, name)
                for name in {STANDALONE[part] for part in parts if part in STANDALONE}
            }

    def _build(self, name: str) -> Path:
        program = self._bench.scratch / name
        output_of("nvcc", "-O2", ROOT / f"examples/standalone/{name}.cu", "-o", program)
        return program

    def standalone(self, name: str, gain: float | None) -> Iterator[Row]:
        def run(boosted: bool) -> Run:
            _, output, staged = whole_process([*self._launcher(boosted), program])
            printed = re.search(r"(\d+) elements verified; median ([0-9.]+) ms", output)
            if not printed:
                raise RuntimeError(f"{name}.cu printed no time")
            return Run(float(printed[2]) / 1e3, printed[1], staged)

        program = self._builds[name].result()
        yield row_of(f"{name}.cu", in_turns(run, 11), gain)

    def _start_row(self, what: str, command: Command, seconds: float) -> Row:
        def run(boosted: bool) -> Run:
            seconds, _, staged = whole_process([*self._launcher(boosted), *command])
            return Run(seconds, None, staged)

        turns = in_turns(run, seconds)
        # The best of each, as CUDA's own start varies by more than the target.
        added = min(turns.boosted) - min(turns.plain)
        what = f"added to the start, s, {what}"
        return Row(what, added, 1, at_most=MAX_START_SECONDS, beside=turns.beside)

    def start(self) -> Iterator[Row]:
        yield self._start_row("without CUDA", ["true"], 1)
        yield self._start_row("with CUDA", [self._builds["explicit"].result(), "1000"], 8)

    def served(self, workload: Workload) -> Iterator[Row]:
        def run(boosted: bool) -> Run:
            return self._servers[workload.module, boosted].run(workload.function)

        plain = self._servers[workload.module, False]
        if workload.needs_model and not (self._bench.scratch / "model").exists():
            plain.run("save")
        with ThreadPoolExecutor() as pool:  # The first run sets up, and is not timed.
            first, first_boosted = pool.map(run, (False, True))
        if first.result != first_boosted.result:
            raise RuntimeError(f"the first run of {workload.what} differs under boost")
        turns = in_turns(run, workload.seconds)
        yield row_of(workload.what, turns, workload.gain)
        if workload.function == "from_pretrained":
            yield from fast_loader(plain, first.result, turns.medians[1])

    def _foreign_row(self, line: str, folder: Path, deadline: float) -> Iterator[Row]:
        def run(boosted: bool) -> Run:
            launcher = self._launcher(boosted)
            seconds, output, staged = whole_process([*launcher, *shlex.split(command)], folder)
            if success not in output:
                side = "with" if boosted else "without"
                raise RuntimeError(f"{name} did not pass {side} boost: {output[-500:]}")
            return Run(seconds, None, staged)

        name, command, success = map(str.strip, line.split("|"))
        turns = in_turns(run, deadline - time.perf_counter())
        yield row_of(f"all of {name}", turns, round(1 / MAX_SLOWDOWN, 2))

    def foreign(self) -> Iterator[Row]:
        path = self._bench.foreign_list
        if not path:
            raise RuntimeError("--foreign-list must name a list of programs")
        lines = [line for line in path.read_text().splitlines() if line.strip()]
        start, share = time.perf_counter(), FOREIGN_SECONDS / len(lines)
        yield from rows_of(
            {
                line.split("|")[0].strip(): self._foreign_row(line, path.parent, start + share * n)
                for n, line in enumerate(lines, 1)
            }
        )


def fast_loader(plain: Server, checksum: object, boosted_seconds: float) -> Iterator[Row]:
    """A loader that a person could change to. It has no target, so it may be missing."""
    try:
        runs = [plain.run("fastsafetensors") for _ in range(4)]
    except RuntimeError as error:
        print(f"Left out: {error}", file=sys.stderr)
        return
    if any(run.result != checksum for run in runs):
        raise RuntimeError("fastsafetensors loaded other weights than from_pretrained")
    seconds = statistics.median(run.seconds for run in runs[1:])
    what = "fastsafetensors, plain / from_pretrained, boosted"
    yield Row(what, seconds, boosted_seconds, beside="the same weights, but it builds no model")


def boost(bench: Bench) -> Iterator[Row]:
    programs = Programs(bench)
    parts = {
        "explicit": programs.standalone("explicit", gain=4),
        "streams": programs.standalone("streams", gain=None),
        "start": programs.start(),
        **{name: programs.served(workload) for name, workload in WORKLOADS.items()},
        "foreign": programs.foreign(),
    }
    if set(bench.parts or ()) - set(parts):
        raise RuntimeError(f"its parts are {', '.join(parts)}")
    names = bench.parts or [name for name in parts if name != "foreign" or bench.foreign_list]
    with contextlib.ExitStack() as stack:
        programs.prepare(names, stack)
        yield from rows_of({name: parts[name] for name in names})
