"""Host arrays as GPU arrays, a batch at a time, with the next ones already on their way."""

import contextlib
import operator
from collections import deque
from collections.abc import Generator, Iterator, Sequence
from typing import Any, NamedTuple

from numpy.typing import NDArray

from memstrat import _core
from memstrat._copies import in_order, turned_back
from memstrat._host import HostArray, host_array, memory_order
from memstrat._libraries import Library, library_for
from memstrat.errors import UsageError

# With two on their way, one is ready even when the other must wait for its memory.
AHEAD = 2
_MIB = 1 << 20


class Feed:
    """Copies in the background, each after the work that is then on the library's stream."""

    def __init__(self, library: Library) -> None:
        self.library = library
        self._handle = _core.feed_open(library.device())

    def start(self, array: Any, data: NDArray[Any], up: bool) -> int | None:
        if not data.size:
            return None
        tensor = self.library.export(array)
        return _core.feed_start(self._handle, tensor, data.data, up, self.library.stream())

    def finish(self, tickets: Sequence[int | None]) -> None:
        for ticket in tickets:
            if ticket is not None:
                _core.feed_finish(self._handle, ticket, self.library.stream())

    def close(self) -> None:
        _core.feed_close(self._handle)


class Rows(NamedTuple):
    """A batch's own rows, and those with its halo."""

    own: slice
    given: slice


def inputs_of(values: Sequence[Any]) -> list[HostArray]:
    inputs = [
        host_array(value, f"input {n}" if n > 1 else "x") for n, value in enumerate(values, 1)
    ]
    if any(array.data.ndim == 0 for array in inputs):
        raise UsageError("an input has no first axis to cut into batches")
    lengths = [len(array.data) for array in inputs]
    if len(set(lengths)) > 1:
        raise UsageError(f"the inputs must have the same number of rows, but have {lengths}")
    return inputs


def whole_number(value: int, name: str, least: int) -> int:
    if operator.index(value) < least:
        raise UsageError(f"{name} must be at least {least}, not {value}")
    return operator.index(value)


def batch_for(inputs: Sequence[HostArray], batch: int | None, halo: int = 0) -> int:
    """Small batches cost a call each, and the first and last of large ones overlap with nothing."""
    if batch is not None:
        return whole_number(batch, "batch", 1)
    rows, total = len(inputs[0].data), sum(array.data.nbytes for array in inputs)
    wanted = min(max(total // 16, 4 * _MIB), 64 * _MIB) * rows // max(total, 1)
    return max(1 << max(wanted, 1).bit_length() - 1, 4 * halo)


def cut(rows: int, batch: int, halo: int = 0) -> Iterator[Rows]:
    for first in range(0, rows, batch):
        end = min(first + batch, rows)
        yield Rows(slice(first, end), slice(max(first - halo, 0), min(end + halo, rows)))


def uploaded(
    feed: Feed, inputs: Sequence[HostArray], cuts: Iterator[Rows]
) -> Iterator[tuple[Rows, list[Any]]]:
    """Each batch has new memory from the library, so it lasts for as long as anybody holds it."""
    orders = [memory_order(array.data) for array in inputs]
    coming: deque[tuple[Rows, list[Any], list[int | None], int]] = deque()
    library = feed.library

    def start(rows: Rows) -> None:
        arrays, tickets = [], []
        for host, order in zip(inputs, orders, strict=True):
            data = in_order(host.data[rows.given], order)
            arrays.append(library.empty(data.shape, host.dtype))
            tickets.append(feed.start(arrays[-1], data, up=True))
        coming.append((rows, arrays, tickets, library.stream()))

    def arrived() -> tuple[Rows, list[Any]]:
        rows, arrays, tickets, stream = coming.popleft()
        feed.finish(tickets)
        turned = [turned_back(library, *pair) for pair in zip(arrays, orders, strict=True)]
        # The library would hand their memory out again without waiting for the caller's new stream.
        if library.stream() != stream:
            turned = [library.copy(array) for array in turned]
            library.wait_for_stream()
        return rows, turned

    for rows in cuts:
        start(rows)
        if len(coming) > AHEAD:
            yield arrived()
    while coming:
        yield arrived()


@contextlib.contextmanager
def feeding(library: Library, batch: int) -> Iterator[Feed]:
    """Whatever ends the block, no copy is left running."""
    feed = Feed(library)
    try:
        yield feed
    except BaseException as error:
        if library.is_out_of_memory(error):
            cure = f"pass a smaller batch=, such as {batch // 2}" if batch > 1 else "cut the rows"
            error.add_note(f"memstrat worked on batches of {batch} rows; {cure}")
        with contextlib.suppress(Exception):  # The first error is the cause.
            feed.close()
        raise
    feed.close()


def batches(
    x: Any, *more: Any, batch: int | None = 256, using: str | None = None
) -> Generator[Any, None, None]:
    """Yields the rows of host arrays as CuPy arrays or PyTorch tensors, `batch` at a time.

    Several arrays give tuples. Later batches are copied while the caller works on this one, so
    leave the host arrays alone during the loop.
    """
    inputs = inputs_of((x, *more))
    size = batch_for(inputs, batch)
    library = library_for(using, x, *more)

    def generate() -> Generator[Any, None, None]:
        with feeding(library, size) as feed:
            for _, arrays in uploaded(feed, inputs, cut(len(inputs[0].data), size)):
                yield tuple(arrays) if more else arrays[0]

    return generate()
