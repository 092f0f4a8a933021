"""Runs the caller's own function on batches, while others go up and come down."""

import contextlib
import importlib
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from memstrat._batches import (
    AHEAD,
    Feed,
    Rows,
    batch_for,
    cut,
    feeding,
    inputs_of,
    uploaded,
    whole_number,
)
from memstrat._copies import in_order
from memstrat._host import (
    HostArray,
    check_fits,
    memory_order,
    new_output,
    output_array,
)
from memstrat._libraries import Library, library_for
from memstrat._overlap import overlap
from memstrat.errors import UnavailableError, UsageError


def results_of(library: Library, returned: Any, rows: int) -> list[Any]:
    """What a function returned for a batch of so many rows, as a list of arrays."""
    results = list(returned) if isinstance(returned, (tuple, list)) else [returned]
    if not results:
        raise TypeError("f returned no array")
    for result in results:
        if not library.owns(result):
            raise TypeError(
                f"f must return arrays of {library.name} on the GPU, but returned "
                f"{type(result).__module__}.{type(result).__name__}; using= chooses the library"
            )
        if tuple(result.shape[:1]) != (rows,):
            raise UsageError(
                f"f got {rows} rows and must return as many, but returned the shape "
                f"{tuple(result.shape)}; to reduce over rows, loop over memstrat.batches"
            )
    return results


class _Outputs:
    """The host arrays that the results go to. Without `out`, the first batch decides them."""

    def __init__(self, out: Any, inputs: Sequence[HostArray], halo: int) -> None:
        self.value = out
        self._rows = len(inputs[0].data)
        self._as_tensors = inputs[0].is_tensor
        self._is_given = out is not None
        self._arrays = self._taken(out) if self._is_given else []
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

    @staticmethod
    def _taken(out: Any) -> list[HostArray]:
        return [output_array(v, "out") for v in (out if isinstance(out, (tuple, list)) else [out])]

    def start_download(self, feed: Feed, rows: Rows, returned: Any) -> list[int | None]:
        library = feed.library
        results = results_of(library, returned, rows.given.stop - rows.given.start)
        forms = [((self._rows, *r.shape[1:]), library.dtype_of(r)) for r in results]
        if not self._arrays and not self._is_given:
            made = tuple(new_output(*form, self._as_tensors) for form in forms)
            self.value = made if isinstance(returned, (tuple, list)) else made[0]
            self._arrays = self._taken(made)
        name = "out" if self._is_given else "the first batch's result"
        if len(results) != len(self._arrays):
            raise TypeError(f"f returned {len(results)} arrays, but {name} has {len(self._arrays)}")
        for array, form in zip(self._arrays, forms, strict=True):
            check_fits(array, f"to hold what f returned, {name}", *form)
        own = slice(rows.own.start - rows.given.start, rows.own.stop - rows.given.start)
        tickets = []
        for array, result in zip(self._arrays, results, strict=True):
            order = memory_order(array.data)
            # A copy, as f may use the same memory again before it has come down.
            kept = library.copy(result[own], order)
            tickets.append(feed.start(kept, in_order(array.data[rows.own], order), up=False))
        return tickets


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
) -> Any:
    """Runs `f` on the GPU over host arrays, in batches along their first axis.

    `f` gets a CuPy array or PyTorch tensor for each input, with up to `halo` more rows on each
    side, and returns one or several with as many rows. It is called once for each batch, in order,
    on this thread. The results are returned in host memory, in `out` if that is given.
    """
    if not callable(f):
        raise TypeError(f"the function comes first, but f is {type(f).__name__}")
    inputs = inputs_of((x, *more))
    halo = whole_number(halo, "halo", 0)
    size = batch_for(inputs, batch, halo)
    outputs = _Outputs(out, inputs, halo)
    library = library_for(using, f, x, *more)
    total = len(inputs[0].data)
    cuts = cut(total, size, halo)
    if total == 0 and out is None:  # Only f can tell the result's type.
        cuts = iter([Rows(slice(0, 0), slice(0, 0))])
    leaving: deque[tuple[Rows, list[int | None]]] = deque()

    with _progress_bar(progress, total) as advance, feeding(library, min(size, total)) as feed:

        def land(keep: int) -> None:
            while len(leaving) > keep:
                rows, tickets = leaving.popleft()
                feed.finish(tickets)
                advance(rows.own.stop - rows.own.start)

        for rows, arrays in uploaded(feed, inputs, cuts):
            leaving.append((rows, outputs.start_download(feed, rows, f(*arrays))))
            del arrays
            land(AHEAD)
        land(0)
    return outputs.value
