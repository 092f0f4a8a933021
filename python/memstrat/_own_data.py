"""Matches the arrays that `compare` was given with a kernel's parameters."""

from collections.abc import Mapping
from typing import Any

from memstrat._arrays import Described, Parameter
from memstrat.errors import UsageError

# One for each of the kernel's arrays, or None where nothing was given.
Views = list[memoryview | None]


def views_of(inputs: Any, expect: Any, described: list[tuple[Any, ...]]) -> tuple[Views, Views]:
    arrays = [Described(*array) for array in described]
    read = [array.name for array in arrays if array.in_place or not array.written]
    written = [array.name for array in arrays if array.written]
    return (
        _views(arrays, _by_name("inputs", inputs, read), "inputs"),
        _views(arrays, _by_name("expect", expect, written), "expect"),
    )


def _by_name(option: str, given: Any, names: list[str]) -> Mapping[str, Any]:
    if given is None or isinstance(given, Mapping):
        return given or {}
    arrays = given if isinstance(given, list | tuple) else [given]
    if len(arrays) != len(names):
        raise TypeError(
            f"{option}= takes ({', '.join(names)}), but {len(arrays)} arrays were given; a dict by "
            "name may leave some out"
        )
    return dict(zip(names, arrays, strict=True))


def _views(arrays: list[Described], given: Mapping[str, Any], option: str) -> Views:
    names = [array.name for array in arrays]
    for name in given:
        if name not in names:
            raise UsageError(
                f"{option}=: the kernel has no array called {name}, only ({', '.join(names)})"
            )
    # Measuring works on copies, so an array may be read-only.
    return [
        Parameter(array._replace(written=False)).view(given[array.name])
        if array.name in given
        else None
        for array in arrays
    ]
