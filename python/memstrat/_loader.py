"""A loader's batches on the GPU, with the next one already on its way.

Batch n + 1 is asked for, and its copies are started, just before batch n is given out. They then
follow step n - 1 on the stream, and run beside step n. So the wait for them ends while the GPU
still has step n to do. A loader may reuse its memory, so only one batch can be on its way.
"""

import contextlib
import enum
import gc
import numbers
import os
import sys
import weakref
from collections.abc import Generator, Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from memstrat._autograd import refuse_gradients
from memstrat._containers import mapped
from memstrat._copies import in_order, turned_back
from memstrat._feed import Feed
from memstrat._host import host_array, memory_order
from memstrat._libraries import is_tensor, library_for
from memstrat._shared_memory import Releaser, in_shared_memory
from memstrat.errors import UsageError

_IMMUTABLE = (str, bytes, numbers.Number, np.generic, os.PathLike, enum.Enum, type, type(None))
_MAX_COPIED_BYTES = 256 << 10
_WATCHED_ITEMS = 61


def is_loader(value: Any) -> bool:
    is_array = hasattr(value, "__array__") or (hasattr(value, "shape") and hasattr(value, "dtype"))
    if is_array or isinstance(value, (str, Mapping)):
        return False
    with contextlib.suppress(TypeError), memoryview(value):
        return False
    return isinstance(value, Iterable) or hasattr(type(value), "__getitem__")


def _cannot_restart(loader: object) -> bool:
    """Some iterators rewind in `__iter__`, which they cannot do without naming anything."""
    if not isinstance(loader, Iterator):
        return False
    code = getattr(type(loader).__iter__, "__code__", None)
    return not (code and code.co_names)


def _has_workers(loader: Any) -> bool:
    """What comes from another process is new each time."""
    data = sys.modules.get("torch.utils.data")
    return bool(data and isinstance(loader, data.DataLoader) and loader.num_workers)


def _is_for_the_gpu(value: Any) -> bool:
    if isinstance(value, np.ndarray):
        return value.dtype.kind not in "OSUTMm"
    return is_tensor(value) and bool(value.is_cpu)


def _only_pytorch_can_move(value: Any) -> bool:
    if not is_tensor(value):
        return False
    torch = sys.modules["torch"]
    is_plain = type(value) is torch.Tensor and value.layout == torch.strided
    return bool(not is_plain or value.is_nested or value.is_quantized or value.requires_grad)


def _sample(data: NDArray[Any]) -> bytes:
    return data.flat[:: data.size // _WATCHED_ITEMS + 1].tobytes()


class _Upload(NamedTuple):
    array: Any
    order: list[int] | None
    ticket: int | None
    stream: int
    watched: tuple[NDArray[Any], bytes] | None


class _Batch(NamedTuple):
    containers: Any
    values: list[Any]
    uploads: dict[int, _Upload]
    """By the value's place."""


class _Epoch:
    """One pass over a loader. It can go on after `pause`."""

    def __init__(self, loader: Any, using: str | None) -> None:
        self._using = using
        self._is_always_new = _has_workers(loader)
        self._feed: Feed | None = None
        self._is_open = False
        self._releaser = Releaser()
        self._next: _Batch | Exception | None = None

    def _open_feed(self, hints: list[Any]) -> Feed:
        if not self._feed or not self._is_open:
            library = self._feed.library if self._feed else library_for(self._using, *hints)
            self._feed, self._device, self._is_open = Feed(library), library.device(), True
        return self._feed

    def _upload(self, feed: Feed, value: Any) -> _Upload:
        refuse_gradients("memstrat.batches", value)
        if isinstance(value, np.ndarray) and not value.dtype.isnative:
            value = value.astype(value.dtype.newbyteorder("="))
        host = host_array(value, "an array of the loader")
        order = memory_order(host.data)
        data, watched = in_order(host.data, order), None
        if data.nbytes <= _MAX_COPIED_BYTES:
            data = data.copy()
        elif not self._is_always_new:
            watched = data, _sample(data)
        array = feed.library.empty(data.shape, host.dtype)
        ticket = feed.start(array, data, up=True)
        return _Upload(array, order, ticket, feed.library.stream(), watched)

    def _ask(self, source: Iterator[Any]) -> _Batch:
        values: list[Any] = []

        def note(value: Any) -> Any:
            values.append(value)
            return value

        batch = _Batch(mapped(next(source), note), values, {})
        for place, value in enumerate(values):
            if _is_for_the_gpu(value):
                feed = self._open_feed(values)
                if feed.library.name != "torch" or not _only_pytorch_can_move(value):
                    batch.uploads[place] = self._upload(feed, value)
        return batch

    def _finish(self, batch: _Batch) -> None:
        """Waits until the loader's memory has been read."""
        for place, upload in batch.uploads.items():
            assert self._feed
            self._feed.finish([upload.ticket])
            if upload.watched and _sample(upload.watched[0]) != upload.watched[1]:
                raise UsageError(
                    "the loop wrote to an array of the next batch, which was on its way to the "
                    "GPU; have the loader give a copy"
                )
            batch.uploads[place] = upload._replace(ticket=None, watched=None)

    def _on_gpu(self, value: Any, upload: _Upload | None) -> Any:
        if not upload:
            return value.cuda() if _is_for_the_gpu(value) else value
        assert self._feed
        library = self._feed.library
        if library.device() != self._device:
            raise UsageError("another GPU is current than at the start of the loop; change it back")
        (array,) = self._feed.for_current_stream([upload.array], upload.stream)
        return turned_back(library, array, upload.order)

    def _may_ask_ahead(self, batch: _Batch) -> bool:
        """Not while the batch has something that passes through, and that the loader may refill."""
        return self._is_always_new or all(
            place in batch.uploads or isinstance(value, _IMMUTABLE)
            for place, value in enumerate(batch.values)
        )

    def take(self, source: Iterator[Any]) -> Any:
        """The next batch, or the loader's StopIteration."""
        batch, self._next = self._ask(source) if self._next is None else self._next, None
        try:
            if isinstance(batch, Exception):
                raise batch
            self._finish(batch)
            moved = iter(
                [self._on_gpu(v, batch.uploads.get(n)) for n, v in enumerate(batch.values)]
            )
            result = mapped(batch.containers, lambda _: next(moved))
            shared = in_shared_memory(map(batch.values.__getitem__, batch.uploads))
            asks_ahead = self._may_ask_ahead(batch)
        finally:
            del batch  # An error would otherwise hold itself, and so the loader's workers.
        if asks_ahead:
            try:
                self._next = self._ask(source)
            except Exception as error:
                self._next = error
        self._releaser.release(shared)
        return result

    def pause(self, keeps_next: bool) -> None:
        """Leaves nothing running."""
        coming, self._next = self._next, None
        try:
            if keeps_next:
                if isinstance(coming, _Batch):
                    self._finish(coming)
                elif isinstance(coming, StopIteration):
                    coming.__traceback__ = None  # It would keep the loader alive.
                self._next = coming
        except UsageError as error:
            self._next = error
        finally:
            del coming
            self._releaser.wait()
            if self._feed and self._is_open:
                self._is_open = False
                self._feed.close()


# The batch that was asked ahead belongs to the next loop, even one over a new call of `batches`.
_EPOCHS: weakref.WeakKeyDictionary[Any, dict[str | None, _Epoch]] = weakref.WeakKeyDictionary()
# Python has no weak reference to a zip or a cycle. Those are held, by id, while others hold them.
_HELD: dict[int, tuple[Any, dict[str | None, _Epoch]]] = {}


def _drop_unused(*_: object) -> None:
    for key, entry in _HELD.copy().items():
        if sys.getrefcount(entry[0]) == 2:  # The entry's reference, and the argument's.
            _HELD.pop(key, None)


def _only_epoch(loader: Any, using: str | None) -> _Epoch:
    try:
        epochs = _EPOCHS.setdefault(loader, {})
    except TypeError:
        if _drop_unused not in gc.callbacks:
            gc.callbacks.append(_drop_unused)
        _drop_unused()  # The collector may be off.
        epochs = _HELD.setdefault(id(loader), (loader, {}))[1]
    return epochs.setdefault(using, _Epoch(loader, using))


class Loader:
    """Stands in for a loader: it has its length and attributes, and each loop is an epoch."""

    def __init__(self, loader: Any, using: str | None) -> None:
        if using is not None:
            library_for(using)
        self._loader, self._using = loader, using
        self._has_given = False

    def __len__(self) -> int:
        return len(self._loader)

    def __bool__(self) -> bool:
        return bool(self._loader)

    def __setattr__(self, name: str, value: Any) -> None:
        if name.startswith("_"):
            super().__setattr__(name, value)
        else:
            setattr(self._loader, name, value)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self._loader, name)

    def __iter__(self) -> Generator[Any, None, None]:
        goes_on = _cannot_restart(self._loader)
        epoch = (_only_epoch if goes_on else _Epoch)(self._loader, self._using)
        source, is_empty = iter(self._loader), True
        try:
            while True:
                try:
                    taken = [epoch.take(source)]
                except StopIteration:
                    _HELD.pop(id(self._loader), None)  # One in a cycle would never seem unused.
                    break
                is_empty, self._has_given = False, True
                yield taken.pop()
        except Exception:
            with contextlib.suppress(Exception):  # The first error is the cause.
                epoch.pause(keeps_next=False)
            raise
        finally:
            epoch.pause(keeps_next=goes_on and not sys.is_finalizing())
        if is_empty and self._has_given:
            raise UsageError(
                "the loader is used up, as a generator is after one loop; pass a new one to "
                "memstrat.batches for each epoch"
            )
