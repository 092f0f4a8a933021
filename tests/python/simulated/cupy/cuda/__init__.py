from . import memory, runtime
from .device import Device
from .stream import Stream, get_current_stream

__all__ = ["Device", "Stream", "get_current_stream", "memory", "runtime"]
