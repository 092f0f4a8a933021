"""Runs the caller's own function on batches, while others go up and come down."""

import contextlib
import importlib
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from memstrat._autograd import mark_written, refuse_gradients
from memstrat._batches import (
    AHEAD,
    Rows,
    batch_for,
    cut,
    feeding,
    uploaded,
)
from memstrat._check import CutCheck, rows_of, shifted
from memstrat._copies import download, in_order
from memstrat._feed import Feed
from memstrat._host import (
    HostArray,
    check_fits,
    memory_order,
    new_output,
    output_array,
)
from memstrat._libraries import library_for
from memstrat._overlap import overlap
from memstrat._rows import inputs_of, results_of, whole_number
from memstrat.errors import UnavailableError, UsageError


def _each(out: Any) -> Sequence[Any]:
    return out if isinstance(out, (tuple, list)) else [out]


class _Outputs:
    """The host arrays that the results go to. Without `out`, the first batch decides them."""

    def __init__(self, out: Any, inputs: Sequence[HostArray], halo: int) -> None:
        self.value = out
        self._rows = len(inputs[0].data)
        self._inputs = inputs
        self._is_given = out is not None
        self._arrays = self._taken(out) if self._is_given else []
        refuse_gradients("memstrat.map", *_each(out))
        self._leaving: deque[tuple[Rows, list[int | None]]] = deque()
        self._started = self._done = 0  # Rows whose download has begun, and has ended.
        for place, array in enumerate(self._arrays):
            if array.data.shape[:1] != (self._rows,):
                raise UsageError(
                    f"out must have {self._rows} rows, but has the shape {array.data.shape}"
                )
            if any(overlap(array.data, other.data) for other in self._arrays[:place]):
                raise UsageError("the arrays of out overlap each other")
            for source in inputs:
                if overlap(array.data, source.data, unless_the_same=halo == 0):
                    raise UsageError(
                        "out overlaps an input, so results could replace "
                        "rows that are still needed; it may be exactly an input, and only "
                        "without a halo"
                    )
        self._is_in_place = any(overlap(a.data, b.data) for a in self._arrays for b in inputs)

    @staticmethod
    def _taken(out: Any) -> list[HostArray]:
        return [output_array(v, "out") for v in _each(out)]

    def start_download(self, feed: Feed, rows: Rows, returned: Any, check: CutCheck) -> None:
        library = feed.library
        results = results_of(library, returned, rows.given.stop - rows.given.start)
        forms = [((self._rows, *r.shape[1:]), library.dtype_of(r)) for r in results]
        if not self._arrays and not self._is_given:
            made = tuple(
                new_output(library, r, (self._rows, *r.shape[1:]), self._inputs) for r in results
            )
            self.value = made if isinstance(returned, (tuple, list)) else made[0]
            self._arrays = self._taken(made)
        name = "out" if self._is_given else "the first batch's result"
        if len(results) != len(self._arrays):
            raise TypeError(f"f returned {len(results)} arrays, but {name} has {len(self._arrays)}")
        for array, form in zip(self._arrays, forms, strict=True):
            check_fits(array, f"to hold what f returned, {name}", *form)
        own = shifted(rows.own, -rows.given.start)
        orders = [memory_order(array.data) for array in self._arrays]
        # Copies, as f may use the same memory again before it has come down.
        kept = [library.copy(r[own], order) for r, order in zip(results, orders, strict=True)]

        def results_at(part: slice) -> list[HostArray]:
            upright = (
                copy if order is None else library.permuted(copy, np.argsort(order).tolist())
                for copy, order in zip(kept, orders, strict=True)
            )
            return [download(library, copy[shifted(part, -rows.own.start)]) for copy in upright]

        check.probe()
        is_first = self._is_given and not self._started
        # This waits for the GPU, so it is done only where it saves the caller's data.
        if is_first or self._is_in_place:
            check.verify(rows, results_at)
        if is_first:
            mark_written(*_each(self.value))
        self._started = rows.own.stop
        tickets = [
            feed.start(copy, in_order(array.data[rows.own], order), up=False)
            for copy, array, order in zip(kept, self._arrays, orders, strict=True)
        ]
        self._leaving.append((rows, tickets))

    def land(self, feed: Feed, keep: int) -> Iterator[Rows]:
        """Waits for all downloads but the last `keep`."""
        while len(self._leaving) > keep:
            rows, tickets = self._leaving[0]
            feed.finish(tickets)
            self._done = rows.own.stop
            self._leaving.popleft()
            yield rows

    def results_at(self, rows: slice) -> list[HostArray]:
        return rows_of(self._arrays, rows)

    def tell_progress(self, feed: Feed, error: BaseException) -> None:
        """Lets the downloads end, so that no batch of the caller's `out` is half written."""
        if not self._is_given:
            return
        try:
            with contextlib.suppress(Exception):  # The first error is the cause.
                deque(self.land(feed, 0), maxlen=0)
        finally:
            done, started = self._done, self._started
            unsure = f"out[{done}:{started}] may be partly written, " if started > done else ""
            error.add_note(
                f"memstrat.map stopped after {done} of {self._rows} rows: out[:{done}] holds f's "
                f"results, {unsure}and out[{started}:] is unchanged"
                if started
                else "memstrat.map stopped before it wrote to out"
            )


@contextlib.contextmanager
def _progress_bar(wanted: bool, rows: int) -> Iterator[Callable[[int], object]]:
    if not wanted:
        yield lambda done: None
        return
    try:
        tqdm = importlib.import_module("tqdm.auto").tqdm
    except ImportError as error:
        raise UnavailableError("progress=True needs tqdm; pip install tqdm") from error
    with tqdm(total=rows, unit="row") as bar:
        yield bar.update


def map(
    f: Callable[..., Any],
    x: Any,
    *more: Any,
    out: Any = None,
    batch: int | None = None,
    halo: int = 0,
    using: str | None = None,
    progress: bool = False,
    check: bool = True,
) -> Any:
    """Runs `f` on the GPU over host arrays, in batches along their first axis.

    `f` gets a CuPy array or PyTorch tensor for each input, with up to `halo` more rows on each
    side, and returns one or several with as many rows. It is called on this thread. The results
    are returned in host memory, in `out` if that is given.

    A few more calls check that rows round the cuts come out the same when they share a batch, and
    UsageError is raised if not. With `check=False`, `f` is called once for each batch, in order.
    """
    if not callable(f):
        raise TypeError(f"the function comes first, but f is {type(f).__name__}")
    inputs = inputs_of((x, *more))
    refuse_gradients("memstrat.map", x, *more)
    halo = whole_number(halo, "halo", 0)
    outputs = _Outputs(out, inputs, halo)
    library = library_for(using, f, x, *more)
    size = batch_for(inputs, batch, halo, library.room_for_a_batch())
    total = len(inputs[0].data)
    cuts = cut(total, size, halo)
    if total == 0 and out is None:  # Only f can tell the result's type.
        cuts = iter([Rows(slice(0, 0), slice(0, 0))])
    cut_check = CutCheck(f, library, inputs, size, halo)

    with _progress_bar(progress, total) as advance, feeding(library, min(size, total)) as feed:

        def land(keep: int) -> None:
            for rows in outputs.land(feed, keep):
                cut_check.verify(rows, outputs.results_at)
                advance(rows.own.stop - rows.own.start)

        try:
            if check:
                cut_check.gather()
            arriving = uploaded(feed, inputs, cuts)
            # The GPU is idle while the first batch goes up. But a model's many launches take longer
            # than that, and are better queued behind the first batch.
            if not library.runs_models:
                cut_check.probe()
            for rows, arrays in arriving:
                outputs.start_download(feed, rows, f(*arrays), cut_check)
                del arrays
                land(AHEAD)
            land(0)
        except BaseException as error:
            outputs.tell_progress(feed, error)
            raise
    return outputs.value
