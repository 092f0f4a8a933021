"""The `library` fixture: CuPy and PyTorch on a GPU, and a simulated CuPy without one."""

import contextlib
import ctypes
import os
import re
import sys
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest

from memstrat import _core

DELAY_CYCLES = 10_000_000  # Some milliseconds.
IS_SIMULATED = hasattr(ctypes.CDLL(_core.__file__), "sim_counters")
if IS_SIMULATED:
    sys.path.insert(0, str(Path(__file__).parent / "simulated"))
# PyTorch is too large for CI to install.
EXPECTED_SKIP = re.compile("could not import 'torch'|no PyTorch")


def pytest_collection_modifyitems(items):
    """PyTorch has no simulator, and only the simulator counts."""
    impossible = "torch" if IS_SIMULATED else "counters"
    items[:] = [item for item in items if impossible not in item.fixturenames]


def pytest_sessionfinish(session):
    """With MEMSTRAT_NO_SKIPS=1, as in CI, any other skip fails the run."""
    if os.environ.get("MEMSTRAT_NO_SKIPS") != "1":
        return
    terminal = session.config.pluginmanager.get_plugin("terminalreporter")
    for report in terminal.stats.get("skipped", []):
        if not EXPECTED_SKIP.search(reason := report.longrepr[2]):
            terminal.write_line(f"unexpected skip of {report.nodeid}: {reason}")
            session.exitstatus = pytest.ExitCode.TESTS_FAILED


class CuPy:
    name = "cupy"
    is_simulated = IS_SIMULATED

    def __init__(self):
        self.xp = import_module("cupy") if IS_SIMULATED else pytest.importorskip("cupy")
        self.out_of_memory = self.xp.cuda.memory.OutOfMemoryError

    def owns(self, array):
        return isinstance(array, self.xp.ndarray)

    def from_host(self, array):
        return self.xp.asarray(np.array(array, order="C"))

    def to_host(self, array):
        return array.get()

    def cast(self, array, dtype):
        return array.astype(dtype)

    def copy(self, array):
        return array.copy()

    def new_stream(self):
        """Gives a context in which a new stream, which the default one ignores, is current."""
        return self.xp.cuda.Stream(non_blocking=True)

    def current_stream(self):
        return self.xp.cuda.get_current_stream().ptr

    def delay(self):
        """Holds back what is queued next on the current stream. The simulator always does."""
        if not IS_SIMULATED:
            source = "long long end = clock64() + cycles; while (clock64() < end) {} y = 0;"
            spin = self.xp.ElementwiseKernel("int64 cycles", "int8 y", source, "spin")
            spin(DELAY_CYCLES, self.xp.empty(1, "int8"))

    def used_bytes(self):
        return self.xp.get_default_memory_pool().used_bytes()

    @contextlib.contextmanager
    def memory_limit(self, more_bytes):
        pool = self.xp.get_default_memory_pool()
        pool.free_all_blocks()
        pool.set_limit(size=pool.total_bytes() + more_bytes)
        try:
            yield
        finally:
            pool.set_limit(size=0)


class PyTorch:
    name = "torch"
    is_simulated = False

    def __init__(self):
        self.xp = pytest.importorskip("torch")
        self.out_of_memory = self.xp.cuda.OutOfMemoryError

    def owns(self, array):
        return isinstance(array, self.xp.Tensor) and array.is_cuda

    def from_host(self, array):
        return self.xp.from_numpy(np.array(array, order="C")).cuda()

    def to_host(self, array):
        return array.detach().cpu().numpy()

    def cast(self, array, dtype):
        return array.to(getattr(self.xp, dtype), copy=True)

    def copy(self, array):
        return array.clone()

    def new_stream(self):
        return self.xp.cuda.stream(self.xp.cuda.Stream())

    def current_stream(self):
        return self.xp.cuda.current_stream().cuda_stream

    def delay(self):
        self.xp.cuda._sleep(DELAY_CYCLES)

    def used_bytes(self):
        return self.xp.cuda.memory_allocated()

    @contextlib.contextmanager
    def memory_limit(self, more_bytes):
        cuda = self.xp.cuda
        cuda.empty_cache()
        limit = cuda.memory_reserved() + more_bytes
        cuda.set_per_process_memory_fraction(limit / cuda.mem_get_info()[1])
        try:
            yield
        finally:
            cuda.set_per_process_memory_fraction(1.0)


@pytest.fixture(params=["cupy"] if IS_SIMULATED else ["cupy", "torch"])
def library(request):
    adapter = {"cupy": CuPy, "torch": PyTorch}[request.param]()
    if not IS_SIMULATED:
        yield adapter
        return
    before = adapter.xp.cuda.runtime.sim_counters().violations
    yield adapter
    after = adapter.xp.cuda.runtime.sim_counters()
    assert after.violations == before, after.first_violation


@pytest.fixture(params=["default_stream", "own_stream"])
def stream(request, library):
    """The handle of the stream that is current during the test."""
    with library.new_stream() if request.param == "own_stream" else contextlib.nullcontext():
        yield library.current_stream()


@pytest.fixture
def counters():
    """Gives what the simulator for CUDA has counted so far."""
    return CuPy().xp.cuda.runtime.sim_counters


@pytest.fixture
def torch():
    return PyTorch().xp
