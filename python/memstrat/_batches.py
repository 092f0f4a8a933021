"""Host arrays as GPU arrays, a batch at a time, with the next ones already on their way."""

import contextlib
import itertools
import math
from collections import deque
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from memstrat._autograd import refuse_gradients
from memstrat._background import BUFFERS, Reader, reading
from memstrat._copies import in_order, turned_back
from memstrat._feed import Feed
from memstrat._host import HostArray, memory_order
from memstrat._libraries import Library, library_for
from memstrat._loader import Loader, is_loader
from memstrat._read_only import read_only
from memstrat._rows import inputs_of, own_order, whole_number
from memstrat._stored import MAX_CHUNK_ROW_BYTES, Stored, input_rows, stored_of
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


def batch_for(
    inputs: Sequence[HostArray],
    batch: int | None,
    halo: int = 0,
    room: int = 0,
    written: Sequence[Stored] = (),
) -> int:
    """Small batches cost a call each, and the first and last of large ones overlap with nothing.

    A model also wants many rows at once, and gets them as far as they fit into `room` bytes.
    """
    if batch is not None:
        return whole_number(batch, "batch", 1)
    rows = len(inputs[0].data)
    total = max(sum(a.data.nbytes for a in inputs), sum(a.nbytes for a in written), 1)
    wanted = min(max(total // 16, 4 * _MIB), 64 * _MIB) * rows // total
    wanted = max(wanted, min(_ROWS_FOR_A_MODEL, rows // 8, room * rows // total))
    size = max(1 << max(wanted, 1).bit_length() - 1, 4 * halo)
    # Those of `out` come first, since a chunk that is written in parts is compressed each time.
    grain = 1
    for array in (*written, *filter(None, map(stored_of, inputs))):
        common = math.lcm(grain, array.grain)
        fits = common * total <= 2 * MAX_CHUNK_ROW_BYTES * rows
        if fits and common <= max(size, grain, array.grain):
            grain = common
    return size + -size % grain


def cut(rows: int, batch: int, halo: int = 0, start: int = 0) -> Iterator[Rows]:
    for first in range(start, rows, batch):
        end = min(first + batch, rows)
        yield Rows(slice(first, end), slice(max(first - halo, 0), min(end + halo, rows)))


def uploaded(
    feed: Feed,
    inputs: Sequence[HostArray],
    cuts: Iterator[Rows],
    readers: Mapping[int, Reader],
    state_of: Callable[[Rows], object] = lambda _: None,
) -> Iterator[tuple[Rows, list[Any]]]:
    """Starts the first batches at once. One whose state has changed by its turn goes up again.

    Each batch has new memory from the library, so it lasts for as long as anybody holds it.
    """
    orders = [memory_order(array.data) for array in inputs]
    library = feed.library

    def start(rows: Rows, readers: Mapping[int, Reader] = readers) -> _Upload:
        state, arrays, tickets = state_of(rows), [], []
        for place, (host, order) in enumerate(zip(inputs, orders, strict=True)):
            data = readers[place].take() if place in readers else host.data[rows.given]
            data = in_order(data, order)
            arrays.append(library.empty(data.shape, host.dtype))
            tickets.append(feed.start(arrays[-1], data, up=True))
        return _Upload(rows, state, arrays, tickets, library.stream())

    def arrived(upload: _Upload) -> tuple[Rows, list[Any]]:
        rows, _, arrays, tickets, stream = upload
        feed.finish(tickets)
        arrays = feed.for_current_stream(arrays, stream)
        return rows, [turned_back(library, *pair) for pair in zip(arrays, orders, strict=True)]

    def take() -> tuple[Rows, list[Any]]:
        upload = coming.popleft()
        batch = arrived(upload)
        for reader in readers.values():
            reader.read_next()
        if state_of(upload.rows) == upload.state:
            return batch
        library.wait_for_stream()  # The stale batch is freed, perhaps to another stream.
        return arrived(start(upload.rows, readers={}))

    def generate() -> Iterator[tuple[Rows, list[Any]]]:
        while coming:
            yield take()
            coming.extend(map(start, itertools.islice(cuts, 1)))

    coming = deque(map(start, itertools.islice(cuts, BUFFERS if readers else AHEAD + 1)))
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

    def __init__(
        self, values: Sequence[Any], batch: int | None, axis: int, using: str | None
    ) -> None:
        self._values, self._axis = values, axis
        self._inputs = inputs_of(values, axis, input_rows)
        refuse_gradients("memstrat.batches", *values)
        self._size = batch_for(self._inputs, batch)
        self._library = library_for(using, *values)
        self._hold: contextlib.ExitStack | None = None

    def pause(self) -> None:
        hold, self._hold = self._hold, None
        if hold:
            hold.close()

    def _state_of(self, rows: Rows) -> object:
        """Shows writes that cannot be made to raise: to a tensor, or through an older view."""
        state: list[object] = []
        for value, host in zip(self._values, self._inputs, strict=True):
            if host.is_tensor and not value.is_inference():
                state.append(value._version)
            memory = stored.memory if (stored := stored_of(host)) is not None else host.data
            if memory is not None and (data := memory[rows.given]).size:
                watched = data[:: -(-len(data) // _WATCHED_ROWS)]
                middle = (length // 2 for length in data.shape[1:])
                state.append(watched[(slice(None), *middle)].tobytes())
        return state

    def steps(self) -> Generator[Any, None, None]:
        """After a pause it reads afresh, since the arrays may have been written."""
        inputs, size, library = self._inputs, self._size, self._library
        done, total = 0, len(inputs[0].data)
        try:
            while done < total:
                self._hold = hold = contextlib.ExitStack()
                hold.enter_context(read_only(self._values))
                given = (rows.given for rows in cut(total, size, start=done))
                readers = hold.enter_context(reading(inputs, given, size))
                cuts = cut(total, size, start=done)
                with feeding(library, size) as feed:
                    for rows, arrays in uploaded(feed, inputs, cuts, readers, self._state_of):
                        arrays = [own_order(library, array, self._axis) for array in arrays]
                        yield tuple(arrays) if len(arrays) > 1 else arrays[0]
                        done = rows.own.stop
                        if not self._hold:
                            break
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


def batches(
    x: Any, *more: Any, batch: int | None = _BATCH, axis: int = 0, using: str | None = None
) -> Any:
    """Yields the rows of arrays along `axis` as CuPy arrays or PyTorch tensors, `batch` at a time.

    Several arrays give tuples. Later batches are copied while the caller works on this one, so
    NumPy arrays are read-only during the loop. After a write to a tensor they are copied again.

    A loader, which is any other iterable, gives its own batches with their arrays on the GPU. It is
    asked one batch ahead, and each loop over the result is an epoch.
    """
    if not is_loader(x):
        return _Batches(_Loop((x, *more), batch, axis, using))
    if more:
        raise UsageError(
            f"a {type(x).__name__} is taken as a loader, which must be the only input; "
            "join loaders with zip(), or pass arrays"
        )
    if batch is not _BATCH or axis != 0:
        raise UsageError(
            f"a {type(x).__name__} is taken as a loader, which makes its own batches; "
            "leave out batch= and axis=, or pass an array"
        )
    return Loader(x, using)
