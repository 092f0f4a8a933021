"""Like CuPy's pool, this hands a freed block out again at once, for work on the same stream."""

from collections import defaultdict

from . import runtime
from .stream import get_current_stream


class OutOfMemoryError(MemoryError):
    pass


class MemoryPool:
    def __init__(self):
        self.free = defaultdict(list)
        self.used = self.limit = 0

    def set_limit(self, size):
        self.limit = size

    def used_bytes(self):
        return self.used

    def free_all_blocks(self):
        """Keeps them: CUDA's stand-in refuses a free under queued work."""


pool = MemoryPool()


class Block:
    ptr = None

    def __init__(self, size):
        self.size = max(512, -(-size // 512) * 512)
        if pool.limit and pool.used + self.size > pool.limit:
            raise OutOfMemoryError(f"Out of memory allocating {self.size:,} bytes")
        self.pool = pool
        self.free = pool.free[runtime.getDevice(), get_current_stream().ptr, self.size]
        self.ptr = self.free.pop() if self.free else runtime.result_of("cudaMalloc", self.size)
        pool.used += self.size

    def __del__(self):
        if self.ptr:
            self.pool.used -= self.size
            self.free.append(self.ptr)
