"""Host arrays as GPU arrays, a batch at a time, with the next ones already on their way."""

import contextlib
import itertools
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from typing import Any, NamedTuple

from memstrat._autograd import refuse_gradients
from memstrat._copies import in_order, turned_back
from memstrat._feed import Feed
from memstrat._host import HostArray, memory_order
from memstrat._libraries import Library, library_for
from memstrat._loader import Loader, is_loader
from memstrat._read_only import read_only
from memstrat._rows import inputs_of, whole_number
from memstrat.errors import UsageError

# With two on their way, one is ready even when the other must wait for its memory.
AHEAD = 2
_MIB = 1 << 20
_ROWS_FOR_A_MODEL = 256
_WATCHED_ROWS = 16


class _Default(int):
    """Tells a default from the same number when it is passed."""


_BATCH = _Default(256)


class Rows(NamedTuple):
    """A batch's own rows, and those with its halo."""

    own: slice
    given: slice


class _Upload(NamedTuple):
    rows: Rows
    state: object
    arrays: list[Any]
    tickets: list[int | None]
    stream: int


def batch_for(inputs: Sequence[HostArray], batch: int | None, halo: int = 0, room: int = 0) -> int:
    """Small batches cost a call each, and the first and last of large ones overlap with nothing.

    A model also wants many rows at once, and gets them as far as they fit into `room` bytes.
    """
    if batch is not None:
        return whole_number(batch, "batch", 1)
    rows, total = len(inputs[0].data), sum(array.data.nbytes for array in inputs)
    wanted = min(max(total // 16, 4 * _MIB), 64 * _MIB) * rows // max(total, 1)
    wanted = max(wanted, min(_ROWS_FOR_A_MODEL, rows // 8, room * rows // max(total, 1)))
    return max(1 << max(wanted, 1).bit_length() - 1, 4 * halo)


def cut(rows: int, batch: int, halo: int = 0) -> Iterator[Rows]:
    for first in range(0, rows, batch):
        end = min(first + batch, rows)
        yield Rows(slice(first, end), slice(max(first - halo, 0), min(end + halo, rows)))


def uploaded(
    feed: Feed,
    inputs: Sequence[HostArray],
    cuts: Iterator[Rows],
    state_of: Callable[[Rows], object] = lambda _: None,
) -> Iterator[tuple[Rows, list[Any]]]:
    """Starts the first batches at once. One whose state has changed by its turn goes up again.

    Each batch has new memory from the library, so it lasts for as long as anybody holds it.
    """
    orders = [memory_order(array.data) for array in inputs]
    library = feed.library

    def start(rows: Rows) -> _Upload:
        state, arrays, tickets = state_of(rows), [], []
        for host, order in zip(inputs, orders, strict=True):
            data = in_order(host.data[rows.given], order)
            arrays.append(library.empty(data.shape, host.dtype))
            tickets.append(feed.start(arrays[-1], data, up=True))
        return _Upload(rows, state, arrays, tickets, library.stream())

    def arrived(upload: _Upload) -> tuple[Rows, list[Any]]:
        rows, _, arrays, tickets, stream = upload
        feed.finish(tickets)
        # The library would hand their memory out again without waiting for the caller's new stream.
        if library.stream() != stream:
            arrays = [library.copy(array) for array in arrays]
            library.wait_for_stream()
        return rows, [turned_back(library, *pair) for pair in zip(arrays, orders, strict=True)]

    def take() -> tuple[Rows, list[Any]]:
        upload = coming.popleft()
        batch = arrived(upload)
        if state_of(upload.rows) == upload.state:
            return batch
        library.wait_for_stream()  # The stale batch is freed, perhaps to another stream.
        return arrived(start(upload.rows))

    def generate() -> Iterator[tuple[Rows, list[Any]]]:
        while coming:
            yield take()
            coming.extend(map(start, itertools.islice(cuts, 1)))

    coming = deque(map(start, itertools.islice(cuts, AHEAD + 1)))
    return generate()


@contextlib.contextmanager
def feeding(library: Library, batch: int) -> Iterator[Feed]:
    """Whatever ends the block, no copy is left running."""
    feed = Feed(library)
    try:
        yield feed
    except BaseException as error:
        if library.is_out_of_memory(error):
            fix = f"pass a smaller batch=, such as {batch // 2}" if batch > 1 else "cut the rows"
            error.add_note(f"memstrat worked on batches of {batch} rows; {fix}")
        with contextlib.suppress(Exception):  # The first error is the cause.
            feed.close()
        raise
    feed.close()


class _Loop:
    """The batches of some arrays, which are read-only from a step until the loop is left."""

    def __init__(self, values: Sequence[Any], batch: int | None, using: str | None) -> None:
        self._values, self._inputs = values, inputs_of(values)
        refuse_gradients("memstrat.batches", *values)
        self._size = batch_for(self._inputs, batch)
        self._library = library_for(using, *values)
        self._hold: contextlib.ExitStack | None = None
        self._pauses = 0

    def pause(self) -> None:
        hold, self._hold = self._hold, None
        self._pauses += 1
        if hold:
            hold.close()

    def _resume(self) -> None:
        if not self._hold:
            self._hold = contextlib.ExitStack()
            self._hold.enter_context(read_only(self._values))

    def _state_of(self, rows: Rows) -> object:
        """Shows writes that cannot be made to raise: to a tensor, or through an older view."""
        state: list[object] = [self._pauses]
        for value, host in zip(self._values, self._inputs, strict=True):
            if host.is_tensor and not value.is_inference():
                state.append(value._version)
            data = host.data[rows.given]
            if data.size:
                watched = data[:: -(-len(data) // _WATCHED_ROWS)]
                middle = (length // 2 for length in data.shape[1:])
                state.append(watched[(slice(None), *middle)].tobytes())
        return state

    def steps(self) -> Generator[Any, None, None]:
        cuts = cut(len(self._inputs[0].data), self._size)
        try:
            self._resume()
            with feeding(self._library, self._size) as feed:
                for _, arrays in uploaded(feed, self._inputs, cuts, self._state_of):
                    yield tuple(arrays) if len(arrays) > 1 else arrays[0]
                    self._resume()
        finally:
            self.pause()


class _Batches(Generator[Any, None, None]):
    """Unlike a plain generator, it learns of a `break` even while a variable holds it."""

    def __init__(self, loop: _Loop) -> None:
        self._loop, self._steps = loop, loop.steps()

    def __iter__(self) -> Generator[Any, None, None]:
        try:
            for batch in self._steps:  # noqa: UP028 (`yield from` would close the steps.)
                yield batch
        finally:
            self._loop.pause()

    def send(self, value: None) -> Any:
        return self._steps.send(value)

    def throw(self, *error: Any) -> Any:
        return self._steps.throw(*error)


def batches(x: Any, *more: Any, batch: int | None = _BATCH, using: str | None = None) -> Any:
    """Yields the rows of host arrays as CuPy arrays or PyTorch tensors, `batch` at a time.

    Several arrays give tuples. Later batches are copied while the caller works on this one, so
    NumPy arrays are read-only during the loop. After a write to a tensor they are copied again.

    A loader, which is any other iterable, gives its own batches with their arrays on the GPU. It is
    asked one batch ahead, and each loop over the result is an epoch.
    """
    if not is_loader(x):
        return _Batches(_Loop((x, *more), batch, using))
    if more:
        raise UsageError(
            f"a {type(x).__name__} is taken as a loader, which must be the only input; "
            "join loaders with zip(), or pass arrays"
        )
    if batch is not _BATCH:
        raise UsageError(
            f"a {type(x).__name__} is taken as a loader, which makes its own batches; "
            "leave out batch=, or pass an array"
        )
    return Loader(x, using)
