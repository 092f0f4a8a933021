"""Whether `memstrat profile` names the right line, and whether its fixes save what it predicts."""

import contextlib
import json
import math
import statistics
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from harness import Bench, Row, output_of, rows_of
from program import PROGRAMS, Command, Program

MARKER = "The costly line."
TOLERANCE = 0.2
FIRST_FIX = "real / predicted saving of the first fix"
# These copy through libraries, and six of them must be predicted well.
REAL = [
    "training",
    "generating",
    "lightning_run",
    "numba_trips",
    "cupy_asarray",
    "process_pool",
    "thrust_vectors",
]
PLAIN = ["cupy_get", "torch_item", "allocations", "small_copies"]
WATCHED_IN_TURNS = ["cupy_get", "torch_item", "small_copies"]
TURNS = 5

Profile = dict[str, Any]


def source_of(name: str) -> Path:
    (source,) = PROGRAMS.glob(f"{name}.*")
    return source


def place_of(site: dict[str, Any]) -> str:
    return f"{Path(site['place'].get('file') or '?').name}:{site['place'].get('line')}"


def marked_sites(name: str, profile: Profile) -> list[dict[str, Any]]:
    source = source_of(name)
    lines = enumerate(source.read_text().splitlines(), 1)
    marked = [f"{source.name}:{number}" for number, line in lines if MARKER in line]
    return [site for site in profile["sites"] if place_of(site) in marked]


def line_row(name: str, profile: Profile) -> Row:
    first = profile["sites"][0]
    beside = f"{place_of(first)}, {first['count']} × {first['kind']}, {first['place']['callee']}"
    is_right = first in marked_sites(name, profile)
    return Row(f"the line is right, {name}", is_right, 1, 1, beside=beside)


def predictions(name: str, profile: Profile) -> dict[str, float]:
    """In the report's order. A program's fix changes all its marked lines, so theirs add up."""
    savings = {"boost": profile["boost_saving_s"] or 0.0}
    sites = marked_sites(name, profile)
    for site in (site for site in sites if site["cure"]):
        savings[site["cure"]] = savings.get(site["cure"], 0) + site["saving_s"]
    savings["keep"] = sum(site["keep_bound_s"] or 0 for site in sites)
    return {fix: saving for fix, saving in savings.items() if saving}


class Programs:
    def __init__(self, bench: Bench, stack: contextlib.ExitStack) -> None:
        self._bench = bench
        self._stack = stack
        self._folder = (bench.keep or bench.scratch).resolve()
        self._started: dict[tuple[str, str], Program] = {}

    def _build(self, source: Path) -> Command:
        if source.suffix == ".py":
            return [sys.executable, source]
        program = self._bench.scratch / source.stem
        output_of("nvcc", "-g", "-O2", "-arch=native", source, "-o", program)
        return [program]

    def _launcher(self, name: str, way: str) -> Command:
        memstrat = self._bench.memstrat
        if way == "earlier":
            path = f"PYTHONPATH={self._bench.release}"
            return ["env", path, sys.executable, "-m", "memstrat", "profile", "--"]
        profile: Command = [memstrat, "profile", "--json", self._folder / f"{name}.{way}.json"]
        boost: Command = [memstrat, "boost", "--"]
        if way.startswith("watched"):
            return [*profile, "--", *(boost if way.endswith("boosted") else [])]
        return boost if way == "boosted" else []

    def start(self, name: str, ways: list[str]) -> None:
        command = self._build(source_of(name))
        for way in ways:
            log = self._folder / f"{name}.{way}.txt"
            program = Program([*self._launcher(name, way), *command], self._bench.scratch, log)
            self._stack.callback(program.close)
            self._started[name, way] = program
        for way in ways:
            self._started[name, way].wait_for_imports()

    def _profile(self, name: str, way: str, fix: str = "none") -> Profile:
        self._started[name, way].run(fix)
        self._started[name, way].close()
        record = json.loads((self._folder / f"{name}.{way}.json").read_text())
        if record["simulated"] or record["partial"]:
            raise RuntimeError("the profile is simulated or partial")
        return dict(record["profile"])

    def predicted(self, name: str) -> Iterator[Row]:
        plain, boosted = self._started[name, "plain"], self._started[name, "boosted"]
        if "save" in plain.fixes:
            plain.run("save")
        profile = self._profile(name, "watched")
        yield line_row(name, profile)
        savings = predictions(name, profile)
        if not savings:
            raise RuntimeError("no fix was named")
        before = plain.run("none")
        for rank, (fix, predicted_s) in enumerate(savings.items()):
            if rank > 0 and fix not in plain.fixes:
                continue
            after = boosted.run("none") if fix == "boost" else plain.run(fix)
            if not math.isclose(before["result"], after["result"], rel_tol=1e-4):
                raise RuntimeError(f"{fix} changed the result")
            real_s = before["seconds"] - after["seconds"]
            beside = f"{fix}; {before['seconds']:.3g} to {after['seconds']:.3g}"
            if fix == "keep":
                yield Row(f"real saving / its bound, {name}", real_s, predicted_s, None, 1, beside)
            else:
                what = "real / predicted saving of the second fix" if rank else FIRST_FIX
                yield Row(f"{what}, {name}", real_s, predicted_s, beside=beside)
        plain.close()
        boosted.close()

    def after_the_fix(self, name: str, way: str, fix: str) -> Iterator[Row]:
        """It still has the program's own lines and copies, and does not ask for the fix again."""
        profile = self._profile(name, way, fix)
        first = max(profile["sites"], key=lambda site: site["bytes"])
        advice = [site["cure"] for site in profile["sites"] if site["cure"] in ("drop-in", "join")]
        is_right = place_of(first).startswith(name) and not (profile["boost_saving_s"] or advice)
        beside = f"{place_of(first)}, {first['count']} × {first['kind']}"
        yield Row(f"the profile is right after the fix, {name}", is_right, 1, 1, beside=beside)

    def cost(self, name: str) -> Iterator[Row]:
        programs = [self._started[name, way] for way in ("alone", "watched-in-turns", "earlier")]
        turns = [[program.run("none")["seconds"] for program in programs] for _ in range(TURNS)]
        alone, watched, earlier = map(statistics.median, zip(*turns, strict=True))
        for program in programs:
            program.close()
        yield Row(f"watched / unwatched, {name}", watched, alone)
        yield Row(f"watched / by the earlier release, {name}", watched, earlier, at_most=1.03)

    def nothing_to_gain(self, name: str, way: str, fix: str) -> Iterator[Row]:
        self._profile(name, way, fix)
        says_so = "Nothing is worth changing" in self._started[name, way].log.read_text()
        yield Row(f"the report says that nothing is left to gain, {name}", says_so, 1, 1)


def profiles(bench: Bench) -> Iterator[Row]:
    with contextlib.ExitStack() as stack:
        programs = Programs(bench, stack)
        ways: dict[str, list[str]] = {}
        parts: dict[str, Iterator[Row]] = {}

        def add(part: str, name: str, needed: list[str], rows: Iterator[Row]) -> None:
            if not bench.parts or part in bench.parts:
                ways.setdefault(name, []).extend(needed)
                parts[part] = rows

        for name in REAL + PLAIN:
            add(name, name, ["watched", "plain", "boosted"], programs.predicted(name))
        for name, way, fix in (
            ("thrust_vectors", "watched-boosted", "none"),
            ("numba_trips", "watched-boosted", "none"),
            ("cupy_asarray", "watched-fixed", "drop-in"),
        ):
            add(f"{name}-fixed", name, [way], programs.after_the_fix(name, way, fix))
        for name in WATCHED_IN_TURNS:
            add(f"{name}-cost", name, ["alone", "watched-in-turns", "earlier"], programs.cost(name))
        for name, fix in (("allocations", "hoist"), ("cupy_get", "pin")):
            way = "watched-fixed"
            add(f"{name}-fixed", name, [way], programs.nothing_to_gain(name, way, fix))
        # Everything builds and imports side by side, before anything is timed.
        with ThreadPoolExecutor(len(ways) + 1) as pool:
            for job in [pool.submit(programs.start, *entry) for entry in ways.items()]:
                print(job.exception() or "", end="", file=sys.stderr)

        close = 0
        for row in rows_of(parts):
            is_judged = row.what in [f"{FIRST_FIX}, {name}" for name in REAL]
            close += is_judged and abs(row.ratio - 1) <= TOLERANCE
            yield row
        target = None if bench.parts else 6
        yield Row(f"programs within {TOLERANCE:.0%} of the prediction", close, 1, target)
