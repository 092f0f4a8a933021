"""Runs one of bench/programs, and asks it for one timed run after another."""

import contextlib
import json
import os
import re
import signal
import subprocess
import threading
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from harness import ROOT

PROGRAMS = ROOT / "bench" / "programs"
LIMIT_S = 90

Command = Sequence[str | Path]


class Program:
    """It does its imports and then waits for the name of a fix."""

    def __init__(self, command: Command, folder: Path, log: Path) -> None:
        self.log = log
        with log.open("w") as errors:
            pipe = subprocess.PIPE
            self._process = subprocess.Popen(
                command,
                stdin=pipe,
                stdout=pipe,
                stderr=errors,
                text=True,
                cwd=folder,
                start_new_session=True,
            )
        self.fixes: list[str] = []

    @contextlib.contextmanager
    def _time_limit(self) -> Iterator[None]:
        timer = threading.Timer(LIMIT_S, os.killpg, (self._process.pid, signal.SIGKILL))
        timer.start()
        try:
            yield
        finally:
            timer.cancel()

    def _answer(self) -> dict[str, Any]:
        with self._time_limit():
            for line in self._process.stdout or ():
                if line.startswith("{"):
                    return dict(json.loads(line))
        raise RuntimeError(f"{self.log.stem} ended: {self.log.read_text()[-800:]}")

    def wait_for_imports(self) -> None:
        self.fixes = self._answer()["fixes"]

    def run(self, fix: str) -> dict[str, float]:
        print(fix, file=self._process.stdin, flush=True)
        return self._answer()

    def peak_bytes(self) -> int:
        status = Path(f"/proc/{self._process.pid}/status").read_text()
        return int(re.findall(r"VmHWM:\s*(\d+) kB", status)[0]) * 1024

    def close(self) -> None:
        if self._process.returncode is None:
            with self._time_limit():
                self._process.communicate()
