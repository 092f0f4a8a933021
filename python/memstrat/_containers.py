"""Nested tuples, lists and mappings, rebuilt with other values and the same types."""

import copy
from collections.abc import Callable, Mapping
from typing import Any


def mapped(value: Any, change: Callable[[Any], Any]) -> Any:
    """Every container is new, and the old ones stay as they are."""
    if isinstance(value, Mapping):
        return _mapping_like(value, {key: mapped(item, change) for key, item in value.items()})
    if not isinstance(value, (tuple, list)):
        return change(value)
    kind: Any = type(value)
    if kind.__name__ == "PackedSequence":  # PyTorch needs its batch_sizes on the host.
        return kind._make(item if n == 1 else change(item) for n, item in enumerate(value))
    items = [mapped(item, change) for item in value]
    if isinstance(value, tuple):
        return getattr(kind, "_make", kind)(items)
    result = copy.copy(value)
    result[:] = items
    return result


def _mapping_like(old: Any, items: dict[Any, Any]) -> Any:
    """A copy keeps the attributes, but of any other class it would share the old one's items."""
    kind = type(old)
    is_plain_dict = issubclass(kind, dict) and not (kind.__dictoffset__ and vars(old) is old)
    try:
        if not is_plain_dict and not hasattr(kind, "__copy__"):
            return kind(items)
        result = copy.copy(old)
        for key, item in items.items():
            result[key] = item
        return result
    except TypeError as error:
        raise TypeError(
            f"a batch has a {kind.__name__}, which cannot be rebuilt with other values ({error}); "
            "have the loader give a dict"
        ) from None
