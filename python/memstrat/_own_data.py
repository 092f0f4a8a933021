"""Matches the arrays that `compare` was given with a kernel's parameters."""

from collections.abc import Mapping
from typing import Any

from memstrat._arrays import Described, Parameter, check_shapes
from memstrat.errors import UsageError

# One for each of the kernel's arrays, or None where nothing was given.
Views = list[memoryview | None]


def views_of(inputs: Any, expect: Any, described: list[tuple[Any, ...]]) -> tuple[Views, Views]:
    arrays = [Described(*array) for array in described]
    read = [array.name for array in arrays if array.in_place or not array.written]
    written = [array.name for array in arrays if array.written]
    # Measuring works on copies, so an array may be read-only.
    parameters = [Parameter(array._replace(written=False)) for array in arrays]
    given = _views(parameters, _by_name("inputs", inputs, read), "inputs")
    expected = _views(parameters, _by_name("expect", expect, written), "expect")
    pairs = zip(2 * parameters, given + expected, strict=True)
    check_shapes((parameter, view) for parameter, view in pairs if view is not None)
    return given, expected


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


def _views(parameters: list[Parameter], given: Mapping[str, Any], option: str) -> Views:
    names = [parameter.name for parameter in parameters]
    for name in given:
        if name not in names:
            raise UsageError(
                f"{option}=: the kernel has no array called {name}, only ({', '.join(names)})"
            )
    return [p.view(given[p.name]) if p.name in given else None for p in parameters]
