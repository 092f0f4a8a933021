"""Checks that the rows round the cuts of a map come out the same when they share a batch.

Libraries round differently for each size of batch, so no one tolerance tells rounding from a small
dependence. Only calls of one size are therefore held to each other closely:

1. Before the first batch, windows of rows round the cuts are joined into a small probe. It is run
   twice, the second time with all rows replaced but one of each window and its halo.
2. Each batch's rows are then compared with the probe's. That shows a dependence on a row's place,
   on the length of the batch, or on rows that no window holds.
3. Where those differ, the rows are tried with no others, at the probe's size and at the batch's.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from memstrat._batches import Rows
from memstrat._copies import download, upload
from memstrat._host import HostArray, memory_order
from memstrat._libraries import Library
from memstrat._rounding import Difference, difference
from memstrat._rows import own_order, results_of
from memstrat._stored import stored_of
from memstrat.errors import UsageError

_KIB, _MIB = 1 << 10, 1 << 20
_GOLDEN_RATIO = 1.618034  # Its multiples fall in step with no period of the data.
# From here on, a copy for each window is quicker than joining them on the host.
_LARGE_WINDOW_BYTES = 256 * _KIB
# In the steps of a Difference: what a call of another size may differ by with no further trial.
_STEPS_BETWEEN_SIZES = 8
# The most that a row's place or the order of atomic sums changes, among calls of one size. PyTorch
# computes float32 with 10 bits or fewer where it may.
_MAX_ROUNDING_STEPS = {"cupy": 128, "torch": 4096}
# As a share of the values: the most that those two change, and that the size of a call does.
_MAX_BY_PLACE, _MAX_BY_ORDER, _MAX_BY_SIZE = 0.01, 0.001, 0.05


class _Edge(NamedTuple):
    """Rows of one batch that lie in a window, and the probe's results for them and the window."""

    rows: slice
    expected: list[HostArray]
    window: list[HostArray]
    probed: slice
    """The rows that the probe would have held, had it been a batch with these in their place."""


def rows_of(arrays: Sequence[HostArray], rows: slice) -> list[HostArray]:
    return [array._replace(data=array.data[rows]) for array in arrays]


def shifted(rows: slice, by: int) -> slice:
    return slice(rows.start + by, rows.stop + by)


class CutCheck:
    def __init__(
        self,
        f: Callable[..., Any],
        library: Library,
        inputs: Sequence[HostArray],
        batch: int,
        halo: int,
        axis: int,
    ) -> None:
        self._f, self._library, self._inputs = f, library, inputs
        self._batch, self._halo, self._axis = batch, halo, axis
        self._total = len(inputs[0].data)
        self._length = 0  # Of a window.
        self._probes: list[list[int]] = []  # The first rows of each one's windows.
        self._gathered: list[Any] = []
        self._edges: dict[int, list[_Edge]] = defaultdict(list)  # By the batch's first row.
        self._has_probed = self._looks_blank = False
        self._min_rows = 0  # Of a probe.
        self._noise = 1.0  # In steps: what two calls of one size may differ by.
        self._rounding = float(_STEPS_BETWEEN_SIZES)
        self._compared = self._far_off = self._outliers = 0

    def gather(self) -> None:
        """Takes every cut, or as many as cost about a hundredth of the map, evenly spread."""
        batch, total = self._batch, self._total
        cuts = range(batch, total, batch)
        if not cuts:
            return
        row_bytes = max(sum(array.data.nbytes for array in self._inputs) // total, 1)
        side = max(min(batch // 256, _KIB // row_bytes), 1)
        length = min(2 * (side + self._halo), total)
        in_a_probe = max(batch // 2 // length, 1)
        # A window round a cut has the chunks on both sides decompressed.
        chunk = max((a.chunk for a in filter(None, map(stored_of, self._inputs))), default=1)
        cost = max(length, 2 * chunk)
        affordable = min(max(total * row_bytes // 128, 4 * _MIB), 64 * _MIB) // (cost * row_bytes)
        least = 1 if cost > max(length, total // 32) else 2
        limit = min(max(affordable, least), in_a_probe * max(len(cuts) // 64, 8))
        count = min(len(cuts), limit)
        middles = [cuts[len(cuts) // 2]]
        if count > 1:
            middles = [cuts[i * (len(cuts) - 1) // (count - 1)] for i in range(count)]
        # A few more lie anywhere, as rows of zeros round the cuts would show little.
        middles += [int(total * (-i * _GOLDEN_RATIO % 1)) for i in range(1, 9)][: limit - count]
        starts = [min(max(middle - length // 2, 0), total - length) for middle in middles]
        starts = list(dict.fromkeys(starts))
        self._length = length
        self._probes = [starts[i : i + in_a_probe] for i in range(0, len(starts), in_a_probe)]
        # The first goes up now, as it would have to wait behind the batches.
        self._looks_blank = True
        for host in self._inputs:
            windows = self._windows(host, self._probes[0])
            ends = [window[row] for window in windows for row in (0, -1)]
            self._looks_blank &= all(np.array_equal(ends[0], end) for end in ends[1:])
            self._gathered.append(self._joined(host, windows))

    def probe(self) -> None:
        """Only the first call does anything."""
        if self._has_probed:
            return
        self._has_probed = True
        for number, starts in enumerate(self._probes):
            joined = self._gathered or [
                self._joined(host, self._windows(host, starts)) for host in self._inputs
            ]
            self._gathered = []
            self._probe(joined, starts, number % 2)
        if self._looks_blank:
            self._probe_made_up_rows()

    def _probe_made_up_rows(self) -> None:
        """Rows that are all alike can show no dependence. Values from 0 to 1 suit most uses."""
        random, starts = np.random.default_rng(0), self._probes[0][:8]
        joined = []
        for host in self._inputs:
            values = random.uniform(0.01, 0.99, (len(starts) * self._length, *host.data.shape[1:]))
            data = (values if host.data.dtype.kind in "fc" else values > 0.5).astype(
                host.data.dtype
            )
            joined.append(upload(self._library, host._replace(data=data)))
        try:
            self._probe(joined, starts, 0, is_real=False)
        except UsageError:
            raise
        except Exception:  # f need not take rows that it would never get.
            pass

    def _probe(
        self, joined: list[Any], starts: list[int], parity: int, is_real: bool = True
    ) -> None:
        library, halo, length = self._library, self._halo, self._length
        rows = len(starts) * length
        first = self._first_call(joined, rows)

        # In turns, the row before the cut is kept and the row after it.
        middles = [length // 2 - 1 + (parity + turn) % 2 for turn in range(2)]
        isolated = [library.empty(array.shape, library.dtype_of(array)) for array in joined]
        for source, destination in zip(joined, isolated, strict=True):
            shape = (len(starts), length, *source.shape[1:])
            for turn, middle in enumerate(middles[: len(starts)]):
                low = max(middle - halo, 0)
                kept = source.reshape(shape)[turn::2, low : middle + halo + 1]
                self._spread(kept, destination.reshape(shape)[turn::2], low)
        probed = slice(0, max(rows, self._min_rows))
        margin = halo if length < self._total else 0  # Rows near a seam have the wrong neighbours.
        inner, width = slice(margin, length - margin), length - 2 * margin

        def inner_rows(results: list[Any]) -> list[HostArray]:
            """Of each window, one after another. A wide halo would be most of the download."""
            found = []
            for result in results:
                row = tuple(result.shape[1:])
                host = download(
                    library, result[:rows].reshape((len(starts), length, *row))[:, inner]
                )
                found.append(host._replace(data=host.data.reshape(len(starts) * width, *row)))
            return found

        apart = inner_rows(self._launch(isolated, probed.stop, 0))
        together = inner_rows(first)

        for place, start in enumerate(starts):
            window = rows_of(together, shifted(slice(0, width), place * width))
            middle = middles[place % 2]
            row = shifted(slice(middle, middle + 1), place * width - margin)
            found = difference(rows_of(together, row), rows_of(apart, row), window)
            if found.steps > self._noise:
                self._learn_noise(together, inner_rows(self._launch(joined, probed.stop, 0)))
            if found.steps > self._noise:
                raise self._refusal(start + middle, "changes with rows beyond its halo")
            if is_real:
                self._expect(shifted(inner, start), window, shifted(probed, start - place * length))

    def _windows(self, host: HostArray, starts: list[int]) -> list[NDArray[Any]]:
        return [host.data[start : start + self._length] for start in starts]

    def _joined(self, host: HostArray, windows: list[NDArray[Any]]) -> Any:
        length = self._length
        joined = self._library.empty((len(windows) * length, *host.data.shape[1:]), host.dtype)
        if windows[0].nbytes < _LARGE_WINDOW_BYTES:
            windows, length = [np.concatenate(windows)], len(joined)
        for place, window in enumerate(windows):
            part = joined[place * length : (place + 1) * length]
            upload(self._library, host._replace(data=window), part)
        return joined

    def _first_call(self, joined: list[Any], rows: int) -> list[Any]:
        """A function that cannot take so few rows gets them filled up to a batch.

        The results stay on the GPU, so that the next call can be queued without a wait.
        """
        full = min(self._batch + 2 * self._halo, self._total)
        try:
            results = self._launch(joined, max(rows, self._min_rows), 0)
            return [self._library.copy(result[:rows]) for result in results]
        except Exception as error:
            if max(rows, self._min_rows) >= full:
                error.add_note(
                    "memstrat.map had joined rows from round its cuts, to check that they do not "
                    "depend on each other; check=False leaves that out"
                )
                raise
        self._min_rows = full
        return self._first_call(joined, rows)

    def _learn_noise(self, first: list[HostArray], again: list[HostArray]) -> None:
        """Atomic sums round differently in each call."""
        noise = difference(first, again, first)
        if not self._could_be_rounding(noise, _MAX_BY_ORDER):
            raise UsageError(
                "f gives other results when it gets the same rows again, as dropout does, so map "
                "cannot tell whether they depend on each other beyond halo. Call .eval() on a "
                "module, loop over memstrat.batches, or pass check=False if that is what you mean"
            )
        self._noise = max(self._noise, 8 * noise.steps)

    def _expect(self, rows: slice, window: list[HostArray], probed: slice) -> None:
        for first in range(rows.start - rows.start % self._batch, rows.stop, self._batch):
            part = slice(max(first, rows.start), min(first + self._batch, rows.stop))
            expected = rows_of(window, shifted(part, -rows.start))
            self._edges[first].append(_Edge(part, expected, window, probed))

    def verify(self, rows: Rows, results_at: Callable[[slice], list[HostArray]]) -> None:
        """Looks at a batch once. Its rows of the inputs must not have been overwritten yet."""
        for edge in self._edges.pop(rows.own.start, []):
            results = results_at(edge.rows)
            found = difference(edge.expected, results, edge.window)
            self._compared += 1
            if found.steps <= max(self._rounding, self._noise):
                continue
            # Rounding has a tail, while a dependence would not spare most of the other rows.
            if (
                found.steps <= 4 * _STEPS_BETWEEN_SIZES
                and 4 * (self._outliers + 1) <= self._compared
            ):
                self._outliers += 1
                continue
            if found.share == np.inf:
                raise self._refusal(edge.rows.start, "has a type or shape that follows its batch")
            self._try_alone(rows.given, edge, results)
            if found.share <= _MAX_BY_SIZE:
                if found.steps < np.inf:
                    self._rounding = 4 * found.steps
                continue
            # Rounding tips an argmax now and then, but not in every other row.
            self._far_off += 1
            enough = 4 if self._edges else 2
            if self._far_off >= max(enough, self._compared / 2):
                raise self._refusal(edge.rows.start, "changes with the length of its batch")

    def _try_alone(self, given: slice, edge: _Edge, results: list[HostArray]) -> None:
        """Returns only if nothing but the size of the call explains the difference."""
        halo, own = self._halo, edge.rows
        low, high = max(own.start - halo, 0), min(own.stop + halo, self._total)
        kept = [upload(self._library, host) for host in rows_of(self._inputs, slice(low, high))]

        def differs(earlier: list[HostArray], call: slice, place: int) -> Difference:
            tried = self._call(kept, call.stop - call.start, place, shifted(own, place - low))
            return difference(earlier, tried, edge.window)

        if differs(edge.expected, edge.probed, low - edge.probed.start).steps > self._noise:
            raise self._refusal(own.start, "changes with rows beyond its halo")
        if (low, high) == (own.start - halo, own.stop + halo):  # Else they need the array's end.
            moved = differs(results, given, (given.stop - given.start - (high - low)) // 2)
            if moved.steps <= self._noise:
                return
            if not self._could_be_rounding(moved, _MAX_BY_PLACE):
                raise self._refusal(own.start, "changes with its place or the rest of its batch")
        # Some kernels round by a row's place too, so it gets its own back.
        if differs(results, given, low - given.start).steps > self._noise:
            raise self._refusal(own.start, "changes with rows beyond its halo")

    def _could_be_rounding(self, found: Difference, share: float) -> bool:
        limit = _MAX_ROUNDING_STEPS[self._library.name] if found.share <= share else 1
        return found.steps <= limit

    def _call(self, arrays: list[Any], length: int, place: int, wanted: slice) -> list[HostArray]:
        results = self._launch(arrays, length, place)
        return [download(self._library, result[wanted]) for result in results]

    def _launch(self, arrays: list[Any], length: int, place: int) -> list[Any]:
        """Gives f a new batch of that length, which it may change, with the arrays at `place`."""
        library = self._library
        # In the layout of the real batches, as the libraries choose their kernels by it.
        batch = [
            library.empty((length, *host.data.shape[1:]), host.dtype, memory_order(host.data))
            for host in self._inputs
        ]
        for source, destination in zip(arrays, batch, strict=True):
            self._spread(source[None], destination[None], place)
        returned = self._f(*(own_order(library, array, self._axis) for array in batch))
        return results_of(library, returned, length, self._axis, self._halo)

    def _spread(self, source: Any, destination: Any, place: int) -> None:
        """Along the second axis. The end rows fill the rest, as made-up ones might be invalid."""
        end = place + source.shape[1]
        self._library.assign(destination[:, place:end], source)
        if place:
            self._library.assign(destination[:, :place], source[:, :1])
        if end < destination.shape[1]:
            self._library.assign(destination[:, end:], source[:, -1:])

    def _refusal(self, row: int, how: str) -> UsageError:
        return UsageError(
            f"f's result for row {row} {how}, so batches of {self._batch} rows would give a wrong "
            f"answer. If a row needs its neighbours, pass a halo above {self._halo}. For a mean, a "
            "sort or the like over all rows, loop over memstrat.batches. Call .eval() on a module. "
            "If each batch is meant to stand alone, pass check=False"
        )
