"""What a plan is built from, in this process or in another."""

import functools
import os
from typing import NamedTuple

from memstrat import _core
from memstrat._arrays import Described, Signature
from memstrat._scalars import Scalars
from memstrat._source import Source, anchored
from memstrat.errors import KernelError, UnavailableError, UsageError

_CHANGED = "the files that the kernel includes are not as they were; restore them, or plan again"


class Counts(NamedTuple):
    elements: int
    runs: int
    device: int
    threads: int
    in_flight: int


class Recipe(NamedTuple):
    source: Source
    strategy: str
    tuning: str | None
    pinned: bool
    quick: bool
    check: bool
    counts: Counts
    tuning_is_callers: bool
    source_hash: str | None = None  # Of the plan that this one is a copy of.


class Built:
    """A recipe's compiled kernel and open plan."""

    def __init__(self, recipe: Recipe) -> None:
        self.handle = _compile(recipe)
        text, source_hash, arrays, scalars, usual = _core.describe(self.handle)
        if recipe.source_hash not in (None, source_hash):
            raise KernelError(f"{os.fsdecode(recipe.source.path)}: {_CHANGED}")
        self.signature = Signature(
            [Described(*array) for array in arrays],
            recipe.counts.elements,
            functools.partial(_core.sizes, self.handle),
        )
        self.scalars = Scalars(scalars, usual)
        try:
            self._open(recipe)
        except (UsageError, UnavailableError):
            if not recipe.source_hash:
                raise
            recipe = recipe._replace(tuning=None, tuning_is_callers=False)
            self._open(recipe)
        source = recipe.source._replace(path=anchored(recipe.source.path), text=text, scalars=usual)
        self.recipe = recipe._replace(source=source, source_hash=source_hash)

    def _open(self, recipe: Recipe) -> None:
        _core.open(
            self.handle,
            recipe.strategy,
            recipe.tuning,
            recipe.pinned,
            recipe.quick,
            recipe.check,
            recipe.counts,
        )


def _compile(recipe: Recipe) -> "_core.Handle":
    try:
        return _core.compile(recipe.source, recipe.counts.device)
    except KernelError as mistake:
        if recipe.source_hash:
            raise KernelError(f"{_CHANGED}: {mistake}") from None
        raise
