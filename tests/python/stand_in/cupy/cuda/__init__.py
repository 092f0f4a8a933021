from . import memory, runtime
from .stream import Stream, get_current_stream

__all__ = ["Stream", "get_current_stream", "memory", "runtime"]
