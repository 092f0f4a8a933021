"""The arrays that the results of a map go to, and how far they have got."""

import contextlib
import functools
from collections import deque
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from memstrat._autograd import mark_written, refuse_gradients
from memstrat._background import Writer
from memstrat._batches import AHEAD, Rows
from memstrat._check import CutCheck, rows_of, shifted
from memstrat._copies import download, in_order, turned_back
from memstrat._feed import Feed
from memstrat._host import HostArray, check_fits, memory_order, new_output
from memstrat._libraries import Library, axis_order
from memstrat._overlap import overlap
from memstrat._rows import (
    arrays_in,
    held_like,
    in_own_order,
    is_on_a_gpu,
    named_arrays,
    own_order,
    results_of,
)
from memstrat._stored import output_rows, stored_of
from memstrat.errors import UsageError


class _Download(NamedTuple):
    rows: Rows
    tickets: list[int | None]
    arrays: list[HostArray]
    landed: list[HostArray]
    """For each array, its rows or the buffer for them."""


class Outputs:
    """Without `out`, the first batch decides them."""

    def __init__(self, out: Any, inputs: Sequence[HostArray], halo: int, axis: int) -> None:
        self.value = out
        self._inputs, self._halo, self._axis = inputs, halo, axis
        self._rows = len(inputs[0].data)
        self._is_given = out is not None
        self._arrays = self._taken(out) if self._is_given else {}
        refuse_gradients("memstrat.map", *arrays_in(out))
        self._leaving: deque[_Download] = deque()
        self._started = self.landed = 0  # Rows whose download has begun, and has ended.
        self._is_in_place = False
        arrays = list(self._arrays.values())
        for place, (name, array) in enumerate(self._arrays.items()):
            if len(array.data) != self._rows:
                raise UsageError(
                    f"out{name} must have {self._rows} rows along axis {axis}, but has the shape "
                    f"{tuple(in_own_order(array.data.shape, axis))}"
                )
            if any(overlap(array, other) for other in arrays[:place]):
                raise UsageError("the arrays of out overlap each other")
            for source in inputs:
                self._note_overlap(array, source)
        self.stored = [a for a in map(stored_of, arrays) if a is not None]
        self._writer = Writer(self.stored)

    def _note_overlap(self, array: HostArray, source: HostArray) -> None:
        if not overlap(array, source):
            return
        if overlap(array, source, unless_the_same=self._halo == 0):
            raise UsageError(
                "out overlaps an input, so results could replace rows that are still needed; it "
                "may be exactly an input, and only without a halo. Write to another array"
            )
        self._is_in_place = True
        if (written := stored_of(array)) and (read := stored_of(source)):
            read.lock = written.lock  # A chunk is not to be read while it is being replaced.

    def _taken(self, out: Any) -> dict[str, HostArray]:
        named = named_arrays(out)
        if any(map(is_on_a_gpu, named.values())):
            raise TypeError(
                "out is on the GPU, but map brings its results to the host; to keep them on the "
                "GPU, loop over memstrat.batches"
            )
        return {name: output_rows(a, f"out{name}", self._axis) for name, a in named.items()}

    def _new(self, library: Library, result: Any) -> Any:
        """In the first input's layout where that applies, as CuPy's results lose it."""
        like, x, axis = own_order(library, result, self._axis), self._inputs[0].data, self._axis
        if len(x.shape) == len(like.shape) and all(x.strides):
            order = axis_order(in_own_order(x.shape, axis), in_own_order(x.strides, axis))
            if order:
                like = library.empty([2] * len(order), library.dtype_of(like), order)
        shape = in_own_order((self._rows, *result.shape[1:]), axis)
        return new_output(library, like, shape, self._inputs)

    def _arrays_for(self, library: Library, returned: Any, results: list[Any]) -> list[HostArray]:
        """In the order of the results."""
        if self.value is None:
            self.value = held_like(returned, [self._new(library, result) for result in results])
            self._arrays = self._taken(self.value)
        names = list(named_arrays(returned))
        whose = "out" if self._is_given else "the first batch's result"
        if len(names) == len(self._arrays) == 1:
            names = list(self._arrays)
        if set(names) != set(self._arrays):
            forms = [", ".join(each) or "one array" for each in (names, self._arrays)]
            raise TypeError(
                f"f returned {forms[0]}, but {whose} holds {forms[1]}; they must have the same form"
            )
        for name, result in zip(names, results, strict=True):
            array, shape = self._arrays[name], (self._rows, *result.shape[1:])
            said = f"to hold what f returned, {whose}{name}"
            if array.data.shape != shape:
                needed, found = (in_own_order(s, self._axis) for s in (shape, array.data.shape))
                raise UsageError(
                    f"{said} must have the shape {tuple(needed)}, but has {tuple(found)}"
                )
            check_fits(array, said, shape, library.dtype_of(result))
        return [self._arrays[name] for name in names]

    def take(self, feed: Feed, rows: Rows, returned: Any, check: CutCheck) -> None:
        """Starts a batch on its way."""
        library, given = feed.library, rows.given.stop - rows.given.start
        results = results_of(library, returned, given, self._axis, self._halo)
        arrays = self._arrays_for(library, returned, results)
        own = shifted(rows.own, -rows.given.start)
        orders = [memory_order(array.data) for array in arrays]
        # Copies, as f may use the same memory again before it has come down.
        kept = [library.copy(r[own], order) for r, order in zip(results, orders, strict=True)]
        del returned, results

        def results_at(part: slice) -> list[HostArray]:
            upright = (turned_back(library, *pair) for pair in zip(kept, orders, strict=True))
            return [download(library, copy[shifted(part, -rows.own.start)]) for copy in upright]

        check.probe()
        is_first = self._is_given and not self._started
        # This waits for the GPU, so it is done only where it saves the caller's data.
        if is_first or self._is_in_place:
            check.verify(rows, results_at)
        if is_first:
            mark_written(*arrays_in(self.value))
        if self.stored:  # The last batch is to be written while this one waits for a buffer.
            self.land(feed, 0, check)
        landed = [
            array._replace(data=self._writer.buffer(stored, own.stop - own.start))
            if (stored := stored_of(array)) is not None
            else rows_of([array], rows.own)[0]
            for array in arrays
        ]
        self._started = rows.own.stop
        tickets = [
            feed.start(copy, in_order(host.data, order), up=False)
            for copy, host, order in zip(kept, landed, orders, strict=True)
        ]
        self._leaving.append(_Download(rows, tickets, arrays, landed))
        self.land(feed, 0 if is_first and self.stored else AHEAD, check)

    def land(self, feed: Feed, keep: int, check: CutCheck | None) -> None:
        """Waits for all downloads but the last `keep`."""
        while len(self._leaving) > keep:
            rows, tickets, arrays, landed = self._leaving[0]
            feed.finish(tickets)
            self.landed = rows.own.stop
            self._leaving.popleft()
            if self.stored:
                pairs = zip(map(stored_of, arrays), landed, strict=True)
                self._writer.write(rows.own, [(a, b.data) for a, b in pairs if a is not None])
            if check:
                check.verify(rows, functools.partial(_rows_from, rows.own.start, landed))

    @contextlib.contextmanager
    def writing(self, feed: Feed) -> Iterator[None]:
        """Whatever ends the block, the batches on their way are written whole."""
        try:
            yield
            self._writer.wait()
        except BaseException as error:
            if self._is_given:
                self._tell_progress(feed, error)
            raise
        finally:
            self._writer.close()

    def _tell_progress(self, feed: Feed, error: BaseException) -> None:
        try:
            with contextlib.suppress(Exception):  # The first error is the cause.
                self.land(feed, 0, None)
            with contextlib.suppress(Exception):
                self._writer.wait()
        finally:
            done = self._writer.done if self.stored else self.landed
            started, axis = self._started, self._axis
            out = "out[" + (":, " * axis if axis >= 0 else "..., ")
            end = ", :" * (-axis - 1) + "]"
            unsure = f"{out}{done}:{started}{end} may be partly written, " if started > done else ""
            error.add_note(
                f"memstrat.map stopped after {done} of {self._rows} rows: {out}:{done}{end} holds "
                f"f's results, {unsure}and {out}{started}:{end} is unchanged"
                if started
                else "memstrat.map stopped before it wrote to out"
            )


def _rows_from(first: int, arrays: Sequence[HostArray], rows: slice) -> list[HostArray]:
    return rows_of(arrays, shifted(rows, -first))
