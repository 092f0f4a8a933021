"""What a plan is built from, in this process or in another."""

import contextlib
import os
from typing import NamedTuple

from memstrat import _core
from memstrat._arrays import Parameter, Signature
from memstrat._scalars import Scalars
from memstrat._source import Source
from memstrat.errors import KernelError, UnavailableError, UsageError

_CHANGED = "the files that the kernel includes are not as they were; restore them, or plan again"


class Recipe(NamedTuple):
    source: Source
    strategy: str
    tuning: str | None
    pinned: bool
    quick: bool
    counts: tuple[int, ...]
    tuning_is_callers: bool
    source_hash: str | None = None  # Of the plan that this one is a copy of.


class Built:
    """A recipe's compiled kernel and open plan."""

    def __init__(self, recipe: Recipe) -> None:
        self.handle = _compile(recipe)
        text, source_hash, arrays, scalars, usual = _core.describe(self.handle)
        if recipe.source_hash not in (None, source_hash):
            raise KernelError(f"{os.fsdecode(recipe.source.path)}: {_CHANGED}")
        self.signature = Signature([Parameter(*array) for array in arrays])
        self.scalars = Scalars(scalars, usual)
        try:
            self._open(recipe)
        except (UsageError, UnavailableError):
            if not recipe.source_hash:
                raise
            recipe = recipe._replace(tuning=None, tuning_is_callers=False)
            self._open(recipe)
        source = recipe.source._replace(path=_anchored(recipe.source.path), text=text)
        self.recipe = recipe._replace(source=source, source_hash=source_hash)

    def _open(self, recipe: Recipe) -> None:
        _core.open(
            self.handle, recipe.strategy, recipe.tuning, recipe.pinned, recipe.quick, recipe.counts
        )


def _compile(recipe: Recipe) -> "_core.Handle":
    try:
        return _core.compile(recipe.source)
    except KernelError as mistake:
        if recipe.source_hash:
            raise KernelError(f"{_CHANGED}: {mistake}") from None
        raise


# Includes are found beside the path, and a copy may be built in another working folder.
def _anchored(path: bytes) -> bytes:
    with contextlib.suppress(FileNotFoundError):
        return os.path.join(os.getcwdb(), path)
    return path
