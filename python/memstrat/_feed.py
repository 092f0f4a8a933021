"""Copies between host arrays and the library's, while the caller works."""

from collections.abc import Sequence
from typing import Any

from numpy.typing import NDArray

from memstrat import _core
from memstrat._libraries import Library


class Feed:
    """Copies in the background, each after the work that is then on the library's stream."""

    def __init__(self, library: Library) -> None:
        self.library = library
        self._handle = _core.feed_open(library.device())

    def start(self, array: Any, data: NDArray[Any], up: bool) -> int | None:
        if not data.size:
            return None
        tensor = self.library.export(array)
        return _core.feed_start(self._handle, tensor, data.data, up, self.library.stream())

    def finish(self, tickets: Sequence[int | None]) -> None:
        for ticket in tickets:
            if ticket is not None:
                _core.feed_finish(self._handle, ticket, self.library.stream())

    def for_current_stream(self, arrays: list[Any], stream: int) -> list[Any]:
        """The library would reuse `stream`'s memory without waiting for the caller's new stream."""
        if self.library.stream() == stream:
            return arrays
        copies = [self.library.copy(array) for array in arrays]
        self.library.wait_for_stream()
        return copies

    def close(self) -> None:
        _core.feed_close(self._handle)
