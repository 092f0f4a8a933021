"""Plan once, run often."""

import atexit
import operator
import weakref
from collections.abc import Iterable, Mapping
from typing import Any, Self

from memstrat import _core
from memstrat._autograd import mark_written
from memstrat._recipe import Built, Counts, Recipe
from memstrat._source import Path, source_of
from memstrat.errors import Error, UsageError

# Unlike a WeakSet, a plain set can be copied while other threads add to it.
_submitters: "set[weakref.ref[Plan]]" = set()


def finish_submitted_work() -> None:
    """Memory must not be unpinned, nor the process end, under work that is in flight."""
    for reference in _submitters.copy():
        if plan := reference():
            _core.settle(plan._builds[0].handle)


@atexit.register
def _end_calls() -> None:
    _core.close_process()
    finish_submitted_work()
    for reference in _submitters.copy():
        if plan := reference():
            plan.finish()  # Python prints a failure that nobody waited for.


class Plan:
    """A compiled kernel with its route to the GPU and back. `memstrat.plan` makes one."""

    def __init__(self, recipe: Recipe, built: Built | None = None) -> None:
        self._recipe = recipe
        self._builds = [built] if built else []  # Empty in a copy, until its first use.
        self._closed = False

    def __call__(
        self, *inputs: Any, out: Any = None, scalars: Mapping[str, Any] | None = None
    ) -> Any:
        """Runs the kernel and returns `out`: one array, or a tuple if it writes several.

        The inputs come in the order of the kernel's parameters. Without `out`, new NumPy arrays
        are made. `scalars` hold for this call only.
        """
        built = self._built()
        out, arrays = built.signature.check(inputs, out)
        mark_written(*arrays[0][len(inputs) :])
        _core.run(built.handle, arrays, built.scalars.pack(scalars) if scalars else None)
        return out

    def submit(
        self, *inputs: Any, out: Any = None, scalars: Mapping[str, Any] | None = None
    ) -> "Pending":
        """Starts the kernel and returns. Leave the arrays alone until `wait` has returned."""
        built = self._built()
        out, arrays = built.signature.check(inputs, out)
        arguments = built.scalars.pack(scalars) if scalars else None
        mark_written(*arrays[0][len(inputs) :])
        _submitters.add(weakref.ref(self, _submitters.discard))
        return Pending(self, _core.submit(built.handle, arrays, arguments), out)

    def bind(self, *inputs: Any, out: Any) -> None:
        """Gets ready for arrays of the plan's full length that will be used often.

        Unless the plan was given a tuning, it chooses again for these arrays. It keeps them alive,
        and may pin them, until `unbind`. Nothing is written, and other arrays still work.
        """
        if out is None:
            raise TypeError("bind needs the arrays that the kernel writes, in out=")
        built = self._built()
        _, arrays = built.signature.check(inputs, out)
        _core.bind(built.handle, arrays, not built.recipe.tuning_is_callers)

    def unbind(self) -> None:
        """Waits for submitted work, and lets go of the bound arrays."""
        _core.unbind(self._built().handle)

    def finish(self) -> None:
        """Waits for all submitted work. It raises a failure that no `wait` has raised."""
        if self._builds:
            _core.finish(self._builds[0].handle)

    def refresh(self) -> None:
        """Call it after changing the contents of a `frozen` constant."""
        _core.refresh(self._built().handle)

    @property
    def strategy(self) -> str:
        """The strategy that ran last, or else the planned one."""
        return _core.state(self._built().handle)[0]

    @property
    def tuning(self) -> str:
        """One line for `memstrat.plan(tuning=...)`, which then makes no trials."""
        return _core.state(self._built().handle)[1]

    def close(self) -> None:
        """Does what `finish` does, and frees what the plan holds."""
        self._closed = True
        if self._builds:
            _core.close(self._builds[0].handle)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, under_way: BaseException | None, trace: object) -> None:
        try:
            self.close()
        except Error as failure:
            if under_way is None:
                raise
            under_way.add_note(f"Also, {failure}")

    def __reduce__(self) -> tuple[type[Self], tuple[Recipe]]:
        if self._builds or self._closed:
            return type(self), (self._built().recipe._replace(tuning=self.tuning),)
        return type(self), (self._recipe,)

    def __repr__(self) -> str:
        if self._closed:
            return "<memstrat.Plan: closed>"
        return f"<memstrat.Plan: {self.tuning if self._builds else 'a copy, not yet built'}>"

    # Of threads that build at once the first wins, as a lock here could hang the child of a fork.
    def _built(self) -> Built:
        if self._closed:
            raise UsageError("the plan is closed")
        if not self._builds:
            self._builds.append(Built(self._recipe))
            del self._builds[1:]
        return self._builds[0]

    def _wait(self, outcome: "_core.Outcome") -> None:
        _core.wait(self._builds[0].handle, outcome)


class Pending:
    """An execution that `Plan.submit` has started."""

    def __init__(self, plan: Plan, outcome: "_core.Outcome", out: Any) -> None:
        self._plan = plan
        self._outcome = outcome
        self._out = out

    def wait(self) -> Any:
        """Returns the outputs once they are in host memory."""
        self._plan._wait(self._outcome)
        return self._out


def plan(
    source: Path,
    elements: int,
    *,
    scalars: Mapping[str, Any] | None = None,
    strategy: str = "auto",
    pinned: bool = False,
    runs: int | None = None,
    quick: bool = False,
    tuning: str | None = None,
    device: int = 0,
    threads: int | None = None,
    in_flight: int = 0,
    check: bool = False,
    declare: str | Iterable[str] | None = None,
    include: Path | Iterable[Path] | None = None,
    define: Mapping[str, object] | None = None,
) -> Plan:
    """Compiles a kernel, given as text or as a path, for arrays of up to `elements`.

    It makes short trials to choose the strategy, unless it is `quick` or gets a saved `tuning`.
    Say `pinned` if the arrays will be in pinned memory, and `runs` if there will be only a few.
    `in_flight` is how many submitted executions may overlap. With `check`, every call is compared
    in full with one launch on whole arrays.

    `declare` gives what would follow `#pragma memstrat`. `include` and `define` are a compiler's
    `-I` and `-D`.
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
    sizes = Counts(*map(operator.index, counts.values()))
    kernel = source_of(source, scalars, declare, include, define)
    built = Built(Recipe(kernel, strategy, tuning, pinned, quick, check, sizes, tuning is not None))
    return Plan(built.recipe, built)
