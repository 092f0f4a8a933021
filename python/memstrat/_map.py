"""Runs the caller's own function on batches, while others go up and come down."""

import contextlib
import importlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from memstrat._autograd import refuse_gradients
from memstrat._background import reading
from memstrat._batches import Rows, batch_for, cut, feeding, uploaded
from memstrat._check import CutCheck
from memstrat._libraries import library_for
from memstrat._outputs import Outputs
from memstrat._rows import halo_of, inputs_of, own_order
from memstrat._stored import input_rows
from memstrat.errors import UnavailableError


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
        yield lambda done: bar.update(done - bar.n)


def map(
    f: Callable[..., Any],
    x: Any,
    *more: Any,
    out: Any = None,
    batch: int | None = None,
    halo: int | Sequence[int] | Mapping[int, int] = 0,
    axis: int = 0,
    using: str | None = None,
    progress: bool = False,
    check: bool = True,
) -> Any:
    """Runs `f` on the GPU over arrays in host memory or in files, in batches along `axis`.

    `f` gets a CuPy array or PyTorch tensor for each input, with up to `halo` more rows on each
    side, and returns one, or a tuple or dict of them, with as many rows. It is called on this
    thread. The results are returned in host memory, or in `out` if that is given.

    A few more calls check that rows round the cuts come out the same when they share a batch, and
    UsageError is raised if not. With `check=False`, `f` is called once for each batch, in order.
    """
    if not callable(f):
        raise TypeError(f"the function comes first, but f is {type(f).__name__}")
    inputs = inputs_of((x, *more), axis, input_rows)
    refuse_gradients("memstrat.map", x, *more)
    halo = halo_of(halo, axis, len(inputs[0].data.shape))
    outputs = Outputs(out, inputs, halo, axis)
    library = library_for(using, f, x, *more)
    size = batch_for(inputs, batch, halo, library.room_for_a_batch(), outputs.stored)
    total = len(inputs[0].data)

    def cuts() -> Iterator[Rows]:
        if total == 0 and out is None:  # Only f can tell the result's type.
            return iter([Rows(slice(0, 0), slice(0, 0))])
        return cut(total, size, halo)

    cut_check = CutCheck(f, library, inputs, size, halo, axis)

    with (
        _progress_bar(progress, total) as show,
        feeding(library, min(size, total)) as feed,
        outputs.writing(feed),
        reading(inputs, (rows.given for rows in cuts()), size + 2 * halo) as readers,
    ):
        if check:
            cut_check.gather()
        arriving = uploaded(feed, inputs, cuts(), readers)
        # The GPU is idle while the first batch goes up. But a model's many launches take longer
        # than that, and are better queued behind the first batch.
        if not library.runs_models:
            cut_check.probe()
        for rows, arrays in arriving:
            outputs.take(feed, rows, f(*(own_order(library, a, axis) for a in arrays)), cut_check)
            del arrays
            show(outputs.landed)
        outputs.land(feed, 0, cut_check)
        show(total)
    return outputs.value
