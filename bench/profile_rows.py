"""Whether `memstrat profile` names the right line, and whether its fix saves what it predicts."""

import json
import math
import re
import shlex
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from harness import ROOT, Bench, Row

PROFILED = ROOT / "bench" / "profiled"
STANDALONE = ROOT / "examples" / "standalone"
MARKER = "The costly line."
LIMIT_S = 40
TOLERANCE = 0.2
SAVING = "real / predicted saving"

Command = Sequence[str | Path]
Profile = dict[str, Any]


@dataclass(frozen=True)
class Run:
    output: str
    wall_s: float

    @property
    def timings(self) -> list[dict[str, float]]:
        return [json.loads(line) for line in self.output.splitlines() if line.startswith("{")]

    @property
    def median_s(self) -> float:
        """As a standalone program prints it."""
        printed = re.search(r"verified; median ([0-9.]+) ms", self.output)
        if not printed:
            raise RuntimeError("the standalone program printed no time")
        return float(printed[1]) / 1e3


def run(*command: str | Path) -> Run:
    start = time.perf_counter()
    done = subprocess.run(command, capture_output=True, text=True, check=False, timeout=LIMIT_S)
    if done.returncode:
        name = Path(command[0]).name
        raise RuntimeError(f"{name} ended with status {done.returncode}: {done.stderr[-500:]}")
    return Run(done.stdout, time.perf_counter() - start)


def watch(bench: Bench, name: str, *command: str | Path) -> tuple[Profile, Run]:
    path = (bench.keep or bench.scratch) / f"{name}.json"
    watched = run(bench.memstrat, "profile", "--json", path, "--", *command)
    record = json.loads(path.read_text())
    if record["simulated"]:
        raise RuntimeError("simulated times say nothing about a GPU")
    if not record["profile"]["sites"]:
        raise RuntimeError("the profile has no call sites")
    return record["profile"], watched


def compile_all(bench: Bench, names: list[str]) -> None:
    """A failure is shown here, and fails only the program that then has nothing to run."""
    linked = [f"-I{ROOT / 'include'}", "-lmemstrat-runtime"]
    for folder in (bench.build, bench.build / "lib"):
        linked += [f"-L{folder}", f"-Xlinker=-rpath={folder}"]
    timed: Command = ["-include", PROFILED / "timed_calls.cuh", *linked]
    builds: dict[str, Command] = {
        "explicit": [STANDALONE / "explicit.cu"],
        "explicit.none": [STANDALONE / "explicit.cu", *timed],
        "explicit.pin": [STANDALONE / "explicit_pinned.cu", *timed],
        "explicit.drop-in": [STANDALONE / "explicit.cu", "-DDROP_IN", *timed],
        "streams": [STANDALONE / "streams.cu"],
        "allocations": [PROFILED / "allocations.cu"],
        "small_copies": [PROFILED / "small_copies.cu"],
        "large_copy": [PROFILED / "large_copy.cu", *linked],
    }
    with ThreadPoolExecutor(len(builds)) as pool:
        jobs = [
            pool.submit(run, "nvcc", "-g", "-O2", "-arch=native", *how, "-o", bench.scratch / name)
            for name, how in builds.items()
            if name.partition(".")[0] in names
        ]
    for error in filter(None, (job.exception() for job in jobs)):
        print(error, file=sys.stderr)


def lines_with(text: str, source: Path) -> list[str]:
    lines = enumerate(source.read_text().splitlines(), 1)
    return [f"{source.name}:{number}" for number, line in lines if text in line]


def place_of(site: dict[str, Any]) -> str:
    return f"{Path(site['place'].get('file') or '?').name}:{site['place'].get('line')}"


def line_row(name: str, profile: Profile, expected: Sequence[str]) -> Row:
    first = profile["sites"][0]
    beside = f"{place_of(first)}, {first['count']} × {first['kind']}"
    return Row(f"the line is right, {name}", place_of(first) in expected, 1, 1, beside=beside)


def first_fix(profile: Profile) -> str:
    if profile["routes"] and profile["routes"]["error"]:
        raise RuntimeError(f"nothing was predicted: {profile['routes']['error']}")
    if not profile["sites"][0]["cure"]:
        raise RuntimeError("no fix was named")
    return str(profile["sites"][0]["cure"])


def saving_row(
    name: str, profile: Profile, lines: Sequence[str], real_s: float, note: str = ""
) -> Row:
    """The fix changes all of `lines`, so the prediction is the sum of theirs."""
    first, *others = profile["sites"]
    sites = [first, *(site for site in others if site["cure"] and place_of(site) in lines)]
    predicted_s = sum(site["saving_s"] for site in sites)
    beside = " + ".join(site["cure"] for site in sites) + note
    if any(site["is_bound"] for site in sites):
        return Row(f"real saving / its bound, {name}", real_s, predicted_s, None, 1, beside)
    return Row(f"{SAVING}, {name}", real_s, predicted_s, beside=beside)


def slowdown_row(name: str, watched_s: float, plain_s: float, at_most: float | None = 1.1) -> Row:
    return Row(f"watched / unwatched, {name}", watched_s, plain_s, at_most=at_most)


def own_program(name: str, bench: Bench, *, copy_bound: bool) -> Iterator[Row]:
    (source,) = PROFILED.glob(f"{name}.*")
    command: Command = (
        [sys.executable, source] if source.suffix == ".py" else [bench.scratch / name]
    )
    lines = lines_with(MARKER, source)
    profile, watched = watch(bench, name, *command, "none")
    yield line_row(name, profile, lines)

    before, after = run(*command, "none", first_fix(profile)).timings
    if not math.isclose(before["result"], after["result"], rel_tol=1e-4):
        raise RuntimeError("the fix changed the result")
    watched_s, before_s, after_s = (t["seconds"] for t in (*watched.timings, before, after))
    note = f"; {before_s:.3g} to {after_s:.3g}"
    yield saving_row(name, profile, lines, before_s - after_s, note)
    if copy_bound:
        yield slowdown_row(name, watched_s, before_s)
    else:
        added_us, calls = (watched_s - before_s) * 1e6, sum(profile["counts"].values())
        yield Row(f"watching, µs / launches and copies, {name}", added_us, calls, at_most=7)


def explicit(name: str, bench: Bench) -> Iterator[Row]:
    lines = lines_with("cudaMemcpy(", STANDALONE / "explicit.cu")
    profile, watched = watch(bench, name, bench.scratch / name)
    yield line_row(name, profile, lines)

    before, after = (run(bench.scratch / f"{name}.{c}") for c in ("none", first_fix(profile)))
    before_s, after_s = before.timings[0]["seconds"], after.timings[0]["seconds"]
    note = f"; {before_s:.3g} to {after_s:.3g}; process {before.wall_s:.3g} to {after.wall_s:.3g}"
    yield saving_row(name, profile, lines, before_s - after_s, note)
    yield slowdown_row(name, watched.median_s, before.median_s)


def streams(name: str, bench: Bench) -> Iterator[Row]:
    profile, watched = watch(bench, name, bench.scratch / name)
    advice = [f"{site['cure']} at {place_of(site)}" for site in profile["sites"] if site["cure"]]
    advice += ["overlap"] * bool(profile["overlap_bound_s"])
    yield Row(f"pieces of advice, {name}", len(advice), 1, at_most=0, beside=", ".join(advice))
    yield slowdown_row(name, watched.median_s, run(bench.scratch / name).median_s)


def foreign(name: str, bench: Bench) -> Iterator[Row]:
    """It prints no time that we know of, so whole processes are timed, start-up and all."""
    if not bench.profiling.foreign:
        raise RuntimeError("it needs --foreign")
    plain, fix, fixed, places = bench.profiling.foreign
    lines = places.split(",")
    profile, _ = watch(bench, name, *shlex.split(plain))
    yield line_row(name, profile, lines)

    if first_fix(profile) != fix:
        raise RuntimeError(f"the fix named is {first_fix(profile)}, not {fix}")
    before_s, after_s = (run(*shlex.split(command)).wall_s for command in (plain, fixed))
    note = f"; {before_s:.3g} to {after_s:.3g}"
    yield saving_row(name, profile, lines, before_s - after_s, note)
    yield slowdown_row(f"{name}, with start-up", profile["wall_s"], before_s, at_most=None)


PROGRAMS: dict[str, Callable[[str, Bench], Iterator[Row]]] = {
    "explicit": explicit,
    "torch_inference": partial(own_program, copy_bound=True),
    "cupy_get": partial(own_program, copy_bound=True),
    "torch_item": partial(own_program, copy_bound=False),
    "allocations": partial(own_program, copy_bound=False),
    "small_copies": partial(own_program, copy_bound=False),
    "large_copy": partial(own_program, copy_bound=True),
    "streams": streams,
    "foreign": foreign,
}


def profiles(bench: Bench) -> Iterator[Row]:
    options = bench.profiling
    names = options.programs or [name for name in PROGRAMS if name != "foreign" or options.foreign]
    for name in set(names) - set(PROGRAMS):
        raise RuntimeError(f"there is no program {name}; the programs are {', '.join(PROGRAMS)}")
    compile_all(bench, names)

    close = 0
    for name in names:
        start = time.perf_counter()
        try:
            for row in PROGRAMS[name](name, bench):
                close += row.what.startswith(SAVING) and abs(row.top / row.bottom - 1) <= TOLERANCE
                yield row
        except (OSError, RuntimeError, LookupError, ValueError, subprocess.TimeoutExpired) as error:
            yield Row(f"was measured, {name}", 0, 1, 1, beside=" ".join(repr(error).split()))
        print(f"{name} took {time.perf_counter() - start:.1f} s", file=sys.stderr)
    target = None if options.programs else 5
    yield Row(f"programs within {TOLERANCE:.0%} of the prediction", close, 1, target)
