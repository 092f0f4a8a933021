"""Times plans of c = a + b on pageable arrays, with whichever memstrat package is on the path.

For each line that it reads, a kernel and a list of declarations in JSON, it makes a new plan and
prints that plan's median time in seconds.
"""

import contextlib
import json
import statistics
import subprocess
import sys
import time
from typing import Any

import numpy as np

import memstrat

ELEMENTS = 64 << 20
RUNS = 15


class Vectors:
    """Some of the inputs change before each run, so that stale data gives a wrong result."""

    def __init__(self) -> None:
        random = np.random.default_rng(0)
        self.a, self.b = (random.random(ELEMENTS, dtype=np.float32) for _ in range(2))
        self.c = np.ones_like(self.a)

    def time(self, plan: memstrat.Plan, *constants: Any) -> float:
        some = slice(None, None, 4099)
        self.a[some] += 1
        start = time.perf_counter()
        plan(self.a, self.b, *constants, out=self.c)
        seconds = time.perf_counter() - start
        self.check(some)
        return seconds

    def check(self, part: slice = slice(None)) -> None:
        if not np.array_equal(self.c[part], self.a[part] + self.b[part]):
            raise RuntimeError("a + b came back wrong")


class Timer:
    """Runs this program. `environment` holds arguments for env."""

    def __init__(self, stack: contextlib.ExitStack, *environment: str) -> None:
        self._process = stack.enter_context(
            subprocess.Popen(
                ["env", *environment, sys.executable, __file__],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                text=True,
            )
        )

    def __call__(self, source: str, *declare: str) -> float:
        assert self._process.stdin and self._process.stdout
        print(json.dumps([source, declare]), file=self._process.stdin, flush=True)
        answer = self._process.stdout.readline()
        if not answer:
            raise RuntimeError("the process that times plans has failed")
        return float(answer)


def main() -> None:
    vectors = Vectors()
    for source, declare in map(json.loads, sys.stdin):
        with memstrat.plan(source, ELEMENTS, declare=declare) as plan:
            times = [vectors.time(plan) for _ in range(2 + RUNS)]
        vectors.check()
        print(statistics.median(times[2:]), flush=True)


if __name__ == "__main__":
    main()
