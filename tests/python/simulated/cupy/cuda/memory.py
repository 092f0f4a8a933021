"""Like CuPy's pool, this hands a freed block out again at once, for work on the same stream."""

import threading
import weakref
from collections import defaultdict

from . import runtime
from .stream import get_current_stream


class OutOfMemoryError(MemoryError):
    pass


class MemoryPool:
    def __init__(self):
        self.lock = threading.Lock()
        self.limit = 0
        self.free = defaultdict(list)
        self.held = {}
        self.dropped = []  # Filled without running Python code, which could swallow a Ctrl-C.

    def take(self, owner, size):
        size = max(512, -(-size // 512) * 512)
        used = self.used_bytes()
        if self.limit and used + size > self.limit:
            raise OutOfMemoryError(f"Out of memory allocating {size:,} bytes")
        with self.lock:
            free = self.free[runtime.getDevice(), get_current_stream().ptr, size]
            address = free.pop() if free else runtime.result_of("cudaMalloc", size)
            self.held[weakref.ref(owner, self.dropped.append)] = size, address, free
        return address

    def used_bytes(self):
        with self.lock:
            while self.dropped:
                _, address, free = self.held.pop(self.dropped.pop())
                free.append(address)
            return sum(size for size, _, _ in self.held.values())

    total_bytes = used_bytes  # Free blocks do not count against the limit.

    def set_limit(self, size):
        self.limit = size

    def free_all_blocks(self):
        """Keeps them: the simulator for CUDA refuses a free under queued work."""


pool = MemoryPool()


class Block:
    def __init__(self, size):
        self.ptr = pool.take(self, size)
