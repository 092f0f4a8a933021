"""What several files of tests share."""

import os
import signal
import subprocess
import sys
import textwrap
from pathlib import Path

import numpy as np

import memstrat

N = 20_000
SCALE = """
#pragma memstrat scalar a 2
__device__ void element(const int &x, int &y, int a) { y = a * x; }
"""
LOOKUP = """
#pragma memstrat constant table 4
__device__ void element(const int &x, const int *table, int &y) { y = table[x % 4]; }
"""
GRAPH = "memstrat-1 strategy=streams-registered chunks=2 streams=2 graph=on"


def arrays(n=N, pinned=False):
    x, y = ((memstrat.pinned_empty if pinned else np.empty)(n, np.int32) for _ in range(2))
    x[:], y[:] = np.arange(n), -1
    return x, y


def doubles(plan):
    x, y = arrays(N - 1)
    return np.array_equal(plan(x, out=y), 2 * x)


def run_script(script, status=0, **environment):
    """Returns what a new interpreter printed. It must end in time, and with no complaint."""
    path = os.pathsep.join([str(Path(__file__).parent), *sys.path])
    done = subprocess.run(
        [sys.executable, "-B", "-W", "ignore::DeprecationWarning", "-c", textwrap.dedent(script)],
        env={**os.environ, "PYTHONPATH": path, **environment},
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert (done.returncode, done.stderr) == (status, ""), done
    return done.stdout.strip()


def status_of_child(work):
    """Forks. The child ends as a script does, and is killed if it hangs."""
    child = os.fork()
    if child == 0:
        signal.alarm(60)
        sys.exit(work())
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
