"""Measuring every strategy, and reading saved records."""

import atexit
import html
import json
import os
from array import array
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import Future, wait
from functools import partial
from pathlib import Path
from queue import SimpleQueue
from threading import Event, Thread
from typing import Any

from memstrat import _core
from memstrat._function import measure_function
from memstrat._own_data import views_of
from memstrat._source import source_of
from memstrat._warn import mailbox, warn
from memstrat.errors import UsageError

_FORMS = {".json": "json", ".csv": "csv", ".md": "markdown", ".html": "html"}
_OF_A_CASE = ("elements", "work", "passes", "steps", "host_every", "host_share")
_OF_A_RESULT = ("strategy", "status", "median_s", "low_s", "high_s", "setup_s", "floor_s", "reason")


class Results:
    """Prints as the table, and shows as the HTML report in a notebook."""

    def __init__(self, record: bytes) -> None:
        self._json = _core.render(record, "json").encode()
        parsed = json.loads(self._json)
        self.records: list[dict[str, Any]] = parsed if isinstance(parsed, list) else [parsed]

    @property
    def rows(self) -> list[dict[str, Any]]:
        """One for each strategy in each case, as `pandas.DataFrame` takes them."""
        return [
            {
                "pipeline": record["pipeline"],
                "device": record["device"]["name"],
                "simulated": record["simulated"],
                **{key: case["workload"][key] for key in _OF_A_CASE},
                **{key: result[key] for key in _OF_A_RESULT},
            }
            for record in self.records
            for case in record["cases"]
            for result in case["results"]
        ]

    @property
    def ok(self) -> bool:
        """Whether the measurement is whole, and nothing in it was wrong or failed."""
        whole = not any(record["partial"] for record in self.records)
        return whole and all(row["status"] in ("ok", "skipped") for row in self.rows)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the record (.json) or a report (.html, .md or .csv).

        It replaces only a file of the same kind, and only once the new one is whole.
        """
        form = _FORMS.get(Path(path).suffix.lower())
        if not form:
            raise UsageError(f"{path} must end in one of {', '.join(_FORMS)}")
        _core.save(os.fsencode(path), _core.render(self._json, form).encode(), form == "markdown")

    def __repr__(self) -> str:
        return _core.render(self._json, "terminal").rstrip()

    # In a frame, so that its styles and the notebook's leave each other alone.
    def _repr_html_(self) -> str:
        page = html.escape(_core.render(self._json, "html"))
        return (
            '<iframe title="memstrat report" sandbox '
            f'style="width:100%;height:48em;border:0" srcdoc="{page}"></iframe>'
        )


def load(path: str | os.PathLike[str]) -> Results:
    """Reads what `memstrat --json` or `Results.save` wrote. It needs no GPU."""
    try:
        return Results(Path(path).read_bytes())
    except UsageError as error:
        raise UsageError(f"{path}: {error}") from None


def compare(
    source: str | os.PathLike[str] | Callable[..., Any],
    elements: int | Iterable[int] | None = None,
    *,
    size: int | str | Iterable[int | str] | None = None,
    scalars: Mapping[str, Any] | None = None,
    strategies: str | Iterable[str] | None = None,
    passes: int | Iterable[int] | None = None,
    steps: int | None = None,
    host_every: int | None = None,
    host_share: str | None = None,
    repeats: int | None = None,
    device: int | None = None,
    inputs: Mapping[str, Any] | Sequence[Any] | None = None,
    using: str | None = None,
    tolerance: float | None = None,
    axis: int = 0,
    halo: int | Sequence[int] | Mapping[int, int] = 0,
    expect: Any = None,
    declare: str | Iterable[str] | None = None,
    include: str | os.PathLike[str] | Iterable[str | os.PathLike[str]] | None = None,
    define: Mapping[str, object] | None = None,
) -> Results:
    """Measures and checks every strategy on a kernel, given as text or as a path.

    The arguments mean what the command's options of those names do. Several values make a sweep.
    `inputs` are your own arrays, and `expect` the right outputs for them: each a dict by name, or
    a list in the kernel's order, with in-place arrays after the other inputs.

    In place of a kernel it takes a function, as `map` does, and calls it many times on the rows of
    `inputs`, with `map`'s `axis` and `halo`. A value may be off by `tolerance` times the sum of its
    own and a typical magnitude.
    """
    given = {
        "elements": elements,
        "size": size,
        "passes": passes,
        "steps": steps,
        "host_every": host_every,
        "host_share": host_share,
        "repeats": repeats,
        "device": None if device is None else int(device),
    }
    numbers = {name: _texts(name, value) for name, value in given.items() if value is not None}
    for name in ("steps", "host_every", "host_share", "repeats"):
        if len(numbers.get(name, ())) > 1:
            raise UsageError(f"{name} takes one number")
    fields = [(name, text) for name, texts in numbers.items() for text in texts]
    sweeps = len(fields) > len(numbers) or any("," in text or ".." in text for _, text in fields)
    names = _texts("strategies", "all" if strategies is None else strategies)
    fields += [("strategies", name) for name in names]
    if callable(source):
        if numbers.keys() & {"steps", "host_every", "host_share"}:
            raise UsageError(
                "steps=, host_every= and host_share= are only for a kernel, whose data can stay on "
                "the GPU; put the loop inside the function"
            )
        if scalars is not None or device is not None:
            raise UsageError(
                "a function takes no scalars= or device=; it runs on its library's current device"
            )
        if isinstance(inputs, Mapping) or any(
            option is not None for option in (expect, declare, include, define)
        ):
            raise UsageError(
                "expect=, declare=, include=, define= and inputs by name are only for a kernel"
            )
        return Results(
            measure_function(source, inputs, using, tolerance, axis, halo, fields).encode()
        )
    if using is not None or tolerance is not None:
        raise UsageError(
            "using= and tolerance= are only for a Python function; a kernel's tolerance is "
            'declared, as with declare="tolerance 1e-5"'
        )
    if axis != 0 or halo != 0:
        raise UsageError(
            "axis= and halo= are only for a Python function; a kernel's arrays are cut as they lie "
            'in memory, and its halo is declared, as with declare="halo x 8"'
        )
    kernel = source_of(source, scalars, declare, include, define)
    own = None if inputs is None and expect is None else partial(views_of, inputs, expect)
    return Results(_apart(lambda stop: _core.measure(kernel, fields, sweeps, stop, own)).encode())


def _texts(name: str, value: object) -> list[str]:
    items = value if isinstance(value, Iterable) and not isinstance(value, str) else [value]
    texts = [str(item) for item in items]
    if not texts:
        raise UsageError(f"{name} is empty")
    return texts


def _apart(measure: Callable[["array[int]"], str]) -> str:
    """Measures on a thread of its own, which is stopped by Ctrl-C and at exit.

    There it changes neither the caller's device nor its affinity.
    """
    stop = array("i", [0])
    record: Future[str] = Future()
    exiting = Event()
    warnings: SimpleQueue[str] = SimpleQueue()

    def work() -> None:
        mailbox.set(warnings)
        try:
            record.set_result(measure(stop))
        except Exception as error:
            record.set_exception(error)

    def halt() -> None:
        stop[0] = 1
        thread.join()

    def halt_at_exit() -> None:
        exiting.set()
        halt()

    # Python waits for any other kind of thread before it calls the hook.
    thread = Thread(target=work, daemon=True)
    thread.start()
    try:
        atexit.register(halt_at_exit)
        while not (record.done() and warnings.empty()):
            wait([record], 0.05)  # After NVRTC has compiled, Ctrl-C no longer ends an endless wait.
            while not warnings.empty():
                warn(warnings.get())
    finally:
        halt()
        atexit.unregister(halt_at_exit)
    if exiting.is_set():
        raise SystemExit  # The caller is a daemon thread, and this ends it without a traceback.
    return record.result()
