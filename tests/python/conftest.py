"""The `library` fixture: CuPy and PyTorch on a GPU, and a stand-in for CuPy without one."""

import ctypes
import sys
from pathlib import Path

import numpy as np
import pytest

from memstrat import _core

IS_SIMULATED = hasattr(ctypes.CDLL(_core.__file__), "sim_counters")
if IS_SIMULATED:
    sys.path.insert(0, str(Path(__file__).parent / "stand_in"))


class CuPy:
    name = "cupy"
    is_simulated = IS_SIMULATED

    def __init__(self):
        self.xp = pytest.importorskip("cupy")
        self.out_of_memory = self.xp.cuda.memory.OutOfMemoryError

    def owns(self, array):
        return isinstance(array, self.xp.ndarray)

    def from_host(self, array):
        return self.xp.asarray(np.array(array, order="C"))

    def to_host(self, array):
        return array.get()

    def cast(self, array, dtype):
        return array.astype(dtype)

    def new_stream(self):
        """Gives a context in which a new stream, which the default one ignores, is current."""
        return self.xp.cuda.Stream(non_blocking=True)

    def current_stream(self):
        return self.xp.cuda.get_current_stream().ptr

    def delay(self):
        """Holds back what is queued next on the current stream. The stand-in always does."""
        if not IS_SIMULATED:
            source = "long long end = clock64() + cycles; while (clock64() < end) {} y = 0;"
            spin = self.xp.ElementwiseKernel("int64 cycles", "int8 y", source, "spin")
            spin(DELAY_CYCLES, self.xp.empty(1, "int8"))

    def used_bytes(self):
        return self.xp.get_default_memory_pool().used_bytes()


class PyTorch:
    name = "torch"
    is_simulated = False

    def __init__(self):
        if IS_SIMULATED:
            pytest.skip("PyTorch has no stand-in")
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

    def new_stream(self):
        return self.xp.cuda.stream(self.xp.cuda.Stream())

    def current_stream(self):
        return self.xp.cuda.current_stream().cuda_stream

    def delay(self):
        self.xp.cuda._sleep(DELAY_CYCLES)

    def used_bytes(self):
        return self.xp.cuda.memory_allocated()


DELAY_CYCLES = 10_000_000  # Some milliseconds.


@pytest.fixture(params=[CuPy, PyTorch], ids=lambda adapter: adapter.name)
def library(request):
    adapter = request.param()
    if not IS_SIMULATED:
        yield adapter
        return
    before = adapter.xp.cuda.runtime.sim_counters().violations
    yield adapter
    after = adapter.xp.cuda.runtime.sim_counters()
    assert after.violations == before, after.first_violation


@pytest.fixture
def torch():
    return PyTorch().xp
