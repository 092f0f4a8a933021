"""Runs a program without and with `memstrat boost`, in turns."""

import array
import json
import os
import select
import signal
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

SERVE = Path(__file__).parent.resolve() / "boosted" / "serve.py"
TIMEOUT_SECONDS = 60
MAX_TURNS = 25
Command = Sequence[str | Path]


class Run(NamedTuple):
    seconds: float
    result: object  # Must be the same on both sides.
    staged: str = ""


class Turns(NamedTuple):
    plain: list[float]
    boosted: list[float]
    staged: str

    @property
    def medians(self) -> tuple[float, float]:
        return statistics.median(self.plain), statistics.median(self.boosted)

    @property
    def beside(self) -> str:
        plain, boosted = (f"{min(t):.4g} to {max(t):.4g}" for t in (self.plain, self.boosted))
        return f"{len(self.plain)} turns, plain {plain}, boosted {boosted}; {self.staged}"


def in_turns(run: Callable[[bool], Run], seconds: float) -> Turns:
    """As many turns as fit, and at least one. `run` is told whether to boost."""
    runs: dict[bool, list[Run]] = {False: [], True: []}
    start = time.perf_counter()
    for turn in range(1, MAX_TURNS + 1):
        for boosted in (False, True) if turn % 2 else (True, False):
            runs[boosted].append(run(boosted))
        without, with_boost = runs[False][-1].result, runs[True][-1].result
        if without != with_boost:
            raise RuntimeError(f"the result is {without}, but {with_boost} under boost")
        if (time.perf_counter() - start) * (1 + 1 / turn) > seconds:
            break
    plain_times, boosted_times = ([one.seconds for one in side] for side in runs.values())
    return Turns(plain_times, boosted_times, runs[True][-1].staged)


def whole_process(command: Command, folder: Path | None = None) -> tuple[float, str, str]:
    """Its seconds, its output and the last line of its errors. It must succeed."""
    start = time.perf_counter()
    done = subprocess.run(
        command,
        cwd=folder,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        errors="replace",
        timeout=TIMEOUT_SECONDS,
        check=False,
    )
    seconds = time.perf_counter() - start
    if done.returncode:
        said = done.stdout[-500:] + done.stderr[-500:]
        raise RuntimeError(f"{' '.join(map(str, command))} ended with {done.returncode}: {said}")
    return seconds, done.stdout, done.stderr.strip().rpartition("\n")[2]


class Server:
    """A process that runs the workloads of one module in boosted/."""

    def __init__(self, launcher: Command, module: str, folder: Path) -> None:
        self._name = module + " under boost" * bool(launcher)
        self._process = subprocess.Popen(
            [*launcher, sys.executable, SERVE, module, folder],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            bufsize=0,
            process_group=0,
            # JAX would take most of the GPU's memory from the other processes.
            env=os.environ | {"XLA_PYTHON_CLIENT_PREALLOCATE": "false", "TQDM_DISABLE": "1"},
        )
        self._tally: Path | None = None

    def _answer(self) -> bytes:
        """Empty if the process has ended, or hung and was killed."""
        assert self._process.stdout
        if select.select([self._process.stdout], [], [], TIMEOUT_SECONDS)[0]:
            return self._process.stdout.readline()
        os.killpg(self._process.pid, signal.SIGKILL)
        return b""

    def wait_for_imports(self) -> None:
        if pid := self._answer():
            for variable in Path(f"/proc/{int(pid)}/environ").read_bytes().split(b"\0"):
                name, _, value = os.fsdecode(variable).partition("=")
                if name == "MEMSTRAT_BOOST_TALLY":
                    self._tally = Path(value)

    def _staged(self) -> tuple[int, int]:
        """Copies and bytes so far, from the BoostTally that boost's last line sums up."""
        if not self._tally:
            return 0, 0
        by_fate = array.array("Q", self._tally.read_bytes())[3:]
        return by_fate[0], by_fate[len(by_fate) // 2]

    def run(self, workload: str) -> Run:
        assert self._process.stdin
        before = self._staged()
        self._process.stdin.write(f"{workload}\n".encode())
        answer = json.loads(self._answer() or "null")
        if not answer:
            raise RuntimeError(f"{workload} of {self._name} has failed or hung")
        copies, size = (now - then for now, then in zip(self._staged(), before, strict=True))
        return Run(answer[0], answer[1], f"a run staged {copies} copies, {size >> 20} MiB")

    def close(self) -> None:
        try:
            self._process.communicate(timeout=TIMEOUT_SECONDS)
        except subprocess.TimeoutExpired:
            os.killpg(self._process.pid, signal.SIGKILL)
            raise
        if self._process.returncode:
            raise RuntimeError(f"{self._name} ended with {self._process.returncode}")
