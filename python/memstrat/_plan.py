"""Plan once, run often."""

import operator
import os
import threading
import weakref
from collections.abc import Mapping
from typing import Any, Self, SupportsFloat

from memstrat import _core
from memstrat._arrays import Parameter
from memstrat._source import source_of
from memstrat.errors import Error, UsageError

# Pinned memory must not be unpinned under work that one of these has in flight.
plans_with_submitted_work: "weakref.WeakSet[Plan]" = weakref.WeakSet()


class _Flight:
    """A submitted execution. Its views keep the arrays alive, and stop them from being resized."""

    def __init__(self, ticket: int, views: list[memoryview]) -> None:
        self.ticket = ticket
        self.views = views
        self.error: Error | None = None


def _land(handle: "_core.Handle", flights: list[_Flight], keep: int = 0) -> None:
    while len(flights) > keep:
        try:
            _core.wait(handle, flights[0].ticket)
        except Error as error:
            flights[0].error = error
        flights.pop(0).views = []


def _destroy(handle: "_core.Handle", flights: list[_Flight]) -> None:
    _land(handle, flights)
    _core.destroy(handle)


class Plan:
    """A compiled kernel with its route to the GPU and back. `memstrat.plan` makes one."""

    def __init__(self, handle: "_core.Handle", in_flight: int) -> None:
        self._handle = handle
        self._in_flight = max(1, in_flight)
        self._parameters = [Parameter(*array) for array in _core.arrays(handle)]
        self._inputs = [p.name for p in self._parameters if not p.written]
        self._outputs = [p for p in self._parameters if p.written]
        self._leader = next(i for i, p in enumerate(self._parameters) if not p.length)
        self._constant_places = [
            i for i, p in enumerate(self._parameters) if p.length and not p.written
        ]
        self._constants: list[memoryview] = []
        self._flights: list[_Flight] = []
        self._lock = threading.Lock()
        self._destroy = weakref.finalize(self, _destroy, handle, self._flights)

    def __call__(self, *inputs: Any, out: Any = None) -> Any:
        """Runs the kernel and returns `out`: one array, or a tuple if it writes several.

        The inputs come in the order of the kernel's parameters. Without `out`, new NumPy arrays
        are made.
        """
        out, views, count = self._check(inputs, out)
        with self._lock:
            _core.run(self._handle, views, count, True)
            if count and self._constant_places:
                self._hold_constants(views)
        return out

    def submit(self, *inputs: Any, out: Any = None) -> "Pending":
        """Starts the kernel and returns. Leave the arrays alone until `wait` has returned."""
        out, views, count = self._check(inputs, out)
        with self._lock:
            _land(self._handle, self._flights, keep=self._in_flight - 1)
            flight = _Flight(_core.run(self._handle, views, count, False), views)
            self._flights.append(flight)
            plans_with_submitted_work.add(self)
            if count and self._constant_places:
                self._hold_constants(views)
        return Pending(self, flight, out)

    def finish(self) -> None:
        """Waits for all submitted work. Each failure is raised by its own `wait`."""
        with self._lock:
            _land(self._handle, self._flights)

    def refresh(self) -> None:
        """Call it after changing the contents of a constant array."""
        with self._lock:
            _core.refresh(self._handle)

    @property
    def strategy(self) -> str:
        """The strategy that ran last, or else the planned one."""
        with self._lock:
            return _core.state(self._handle)[0]

    @property
    def tuning(self) -> str:
        """One line for `memstrat.plan(tuning=...)`, which then makes no trials."""
        with self._lock:
            return _core.state(self._handle)[1]

    def close(self) -> None:
        """Waits for submitted work, and frees what the plan holds."""
        with self._lock:
            self._destroy()
            self._constants = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<memstrat.Plan: {self.tuning if self._destroy.alive else 'closed'}>"

    # A constant is known by its address, which another array could take once this one is freed.
    def _hold_constants(self, views: list[memoryview]) -> None:
        constants = [views[i] for i in self._constant_places]
        if self._in_flight > 1 and any(
            new.obj is not old.obj for new, old in zip(constants, self._constants, strict=False)
        ):
            _core.refresh(self._handle)
        self._constants = constants

    def _wait(self, flight: _Flight) -> None:
        with self._lock:
            if flight in self._flights:
                later = len(self._flights) - self._flights.index(flight) - 1
                _land(self._handle, self._flights, keep=later)

    def _check(self, inputs: tuple[Any, ...], out: Any) -> tuple[Any, list[memoryview], int]:
        if not self._destroy.alive:
            raise UsageError("the plan is closed")
        if len(inputs) != len(self._inputs):
            raise TypeError(
                f"the kernel's inputs are ({', '.join(self._inputs)}), but {len(inputs)} arrays "
                "were given; the arrays that it writes go in out="
            )
        if out is None:
            out = self._new_outputs(inputs)
        outputs = out if isinstance(out, tuple | list) else (out,)
        if len(outputs) != len(self._outputs):
            names = ", ".join(p.name for p in self._outputs)
            raise TypeError(f"the kernel writes ({names}), but out has {len(outputs)} arrays")
        views = list(map(Parameter.view, self._parameters, (*inputs, *outputs)))
        count = views[self._leader].nbytes // self._parameters[self._leader].element_bytes
        for parameter, view in zip(self._parameters, views, strict=True):
            if view.nbytes != (parameter.length or count) * parameter.element_bytes:
                raise UsageError(
                    f"{parameter.describe_length(view)}, but must have {parameter.length or count}"
                )
        return out, views, count

    def _new_outputs(self, inputs: tuple[Any, ...]) -> Any:
        count, shape = 0, None
        if self._leader < len(inputs):
            leader = self._parameters[self._leader]
            view = leader.view(inputs[self._leader])
            count, shape = view.nbytes // leader.element_bytes, view.shape
        arrays = tuple(parameter.new_array(count, shape) for parameter in self._outputs)
        return arrays[0] if len(arrays) == 1 else arrays


class Pending:
    """An execution that `Plan.submit` has started."""

    def __init__(self, plan: Plan, flight: _Flight, out: Any) -> None:
        self._plan = plan
        self._flight = flight
        self._out = out

    def wait(self) -> Any:
        """Returns the outputs once they are in host memory."""
        self._plan._wait(self._flight)
        if self._flight.error:
            raise self._flight.error
        return self._out


def plan(
    source: str | os.PathLike[str],
    elements: int,
    *,
    scalars: Mapping[str, SupportsFloat] | None = None,
    strategy: str = "auto",
    pinned: bool = False,
    runs: int | None = None,
    quick: bool = False,
    tuning: str | None = None,
    device: int = 0,
    threads: int | None = None,
    in_flight: int = 0,
) -> Plan:
    """Compiles a kernel, given as text or as a path, for arrays of up to `elements`.

    It makes short trials to choose the strategy, unless it is `quick` or gets a saved `tuning`.
    Say `pinned` if the arrays will be in pinned memory, and `runs` if there will be only a few.
    `in_flight` is how many submitted executions may overlap.
    """
    counts = {
        "elements": elements,
        "runs": runs or 0,
        "device": device,
        "threads": threads or 0,
        "in_flight": in_flight,
    }
    for name, count in counts.items():
        if not 0 <= operator.index(count) < 2**63:
            raise UsageError(f"{name} cannot be {count}")
    sizes = tuple(map(operator.index, counts.values()))
    handle = _core.create(source_of(source, scalars), strategy, tuning, pinned, quick, sizes)
    return Plan(handle, in_flight)
