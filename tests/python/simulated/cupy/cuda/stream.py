import threading

from . import runtime


class _Entered(threading.local):
    def __init__(self):
        self.streams = []


_entered = _Entered()


class Stream:
    """It is never destroyed, because the pool keeps blocks for it."""

    def __init__(self, null=False, non_blocking=False):
        self.ptr = 0 if null else runtime.result_of("cudaStreamCreateWithFlags", non_blocking)

    def __cuda_stream__(self):
        return (0, self.ptr)

    def __enter__(self):
        _entered.streams.append(self)
        return self

    def __exit__(self, *_):
        _entered.streams.pop()

    def synchronize(self):
        runtime.call("cudaStreamSynchronize", self.ptr)

    @classmethod
    def from_external(cls, other):
        stream = cls(null=True)
        stream.ptr = other.__cuda_stream__()[1]
        return stream


Stream.null = Stream(null=True)


def get_current_stream():
    return _entered.streams[-1] if _entered.streams else Stream.null
