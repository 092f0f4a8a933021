"""Reads stored arrays ahead of the batches and writes them behind, through a few buffers."""

import contextlib
import itertools
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import numpy as np
from numpy.typing import NDArray

from memstrat._host import HostArray
from memstrat._stored import Stored, held_h5py_lock, stored_of

# One is with the file while the other is with the GPU.
BUFFERS = 2


@contextlib.contextmanager
def _lending_h5pys_lock() -> Iterator[None]:
    """The caller may take it between two batches, and the job that is waited for may need it."""
    with contextlib.ExitStack() as stack:
        while lock := held_h5py_lock():
            lock.release()
            stack.callback(lock.acquire)
        yield


class _Worker:
    """Does jobs in order and none after a failure, on a thread if the arrays allow that."""

    def __init__(self, arrays: Sequence[Stored]) -> None:
        self._has_thread = all(array.allows_threads for array in arrays) and not held_h5py_lock()
        self._pool = ThreadPoolExecutor(1, "memstrat-io")
        self._jobs: deque[Future[Any]] = deque()
        self._has_failed = False
        self._thread: threading.Thread | None = None

    def _run(self, job: Callable[..., Any], *arguments: Any) -> Any:
        if self._has_failed:
            return None
        self._thread, self._has_failed = threading.current_thread(), True
        result = job(*arguments)
        self._has_failed = False
        return result

    def _start(self, job: Callable[..., Any], *arguments: Any) -> None:
        if self._has_thread:
            self._jobs.append(self._pool.submit(self._run, job, *arguments))
        else:
            done: Future[Any] = Future()
            done.set_result(self._run(job, *arguments))
            self._jobs.append(done)

    def close(self) -> None:
        """Drops the jobs that have not begun."""
        # The garbage collector may end a loop on any thread.
        waits = self._thread is not threading.current_thread()
        with _lending_h5pys_lock() if waits and self._has_thread else contextlib.nullcontext():
            self._pool.shutdown(waits, cancel_futures=True)


def _buffers(array: Stored, rows: int) -> Iterator[NDArray[Any]]:
    size = min(rows, len(array)) * array.row_bytes // array.dtype.itemsize
    return itertools.cycle([np.empty(size, array.dtype) for _ in range(BUFFERS)])


class Reader(_Worker):
    """Reads each row once, and whole chunks at a time, however the batches lie and overlap."""

    def __init__(self, array: Stored, batches: Iterator[slice], longest: int) -> None:
        super().__init__([array])
        self._array, self._batches = array, batches
        self._memory = _buffers(array, longest)
        # Each with its first row: the last batch, and the chunks that it ended in.
        self._kept: list[tuple[int, NDArray[Any]]] = []

    def read_next(self) -> None:
        """Into the buffer of the oldest batch, whose upload must have ended."""
        for rows in itertools.islice(self._batches, 1):
            self._start(self._read, rows, next(self._memory))

    def take(self) -> NDArray[Any]:
        with _lending_h5pys_lock() if self._has_thread else contextlib.nullcontext():
            data: NDArray[Any] = self._jobs.popleft().result()
        return data

    def _read(self, rows: slice, memory: NDArray[Any]) -> NDArray[Any]:
        array, row = self._array, rows.start
        rest = batch = array.buffer(rows.stop - rows.start, memory)
        for first, kept in self._kept:
            part = kept[row - first :][: len(rest)]
            rest[: len(part)] = part
            rest, row = rest[len(part) :], row + len(part)
            if not len(rest):
                break
        self._kept[:1] = [(rows.start, batch)]
        if len(rest):
            del self._kept[1:]
            end = min(rows.stop + -rows.stop % array.grain, len(array))
            if end == rows.stop:
                array.read_into(rest, row)
            else:
                chunks = array.read(slice(row, end))
                rest[...] = chunks[: len(rest)]
                self._kept.append((row, chunks))
        return batch


class Writer(_Worker):
    """With a single thread, no two writes can meet in a chunk or a shard."""

    def __init__(self, arrays: Sequence[Stored]) -> None:
        super().__init__(arrays)
        self._memory: dict[Stored, Iterator[NDArray[Any]]] = {}
        self.done = 0
        """The rows that all arrays hold."""

    def buffer(self, array: Stored, rows: int) -> NDArray[Any]:
        """For the next batch. The earlier ones must have been given to `write`."""
        self.wait(keep=BUFFERS - 1)
        if array not in self._memory:  # No batch is longer than the first.
            self._memory[array] = _buffers(array, rows)
        return array.buffer(rows, next(self._memory[array]))

    def write(self, rows: slice, batches: Sequence[tuple[Stored, NDArray[Any]]]) -> None:
        def write_all() -> None:
            for array, data in batches:
                array.write(rows, data)
            self.done = rows.stop

        self._start(write_all)

    def wait(self, keep: int = 0) -> None:
        while len(self._jobs) > keep:
            self._jobs[0].result()
            self._jobs.popleft()


@contextlib.contextmanager
def reading(
    inputs: Sequence[HostArray], batches: Iterator[slice], longest: int
) -> Iterator[dict[int, Reader]]:
    """Gives readers that have begun, by their input's place. Memory needs none."""
    arrays = {
        place: array
        for place, array in enumerate(map(stored_of, inputs))
        if array is not None and array.memory is None
    }
    with contextlib.ExitStack() as stack:
        readers = {}
        for place, own in zip(arrays, itertools.tee(batches, len(arrays)), strict=True):
            arrays[place].flush()
            readers[place] = reader = Reader(arrays[place], own, longest)
            stack.callback(reader.close)
            for _ in range(BUFFERS):
                reader.read_next()
        yield readers
