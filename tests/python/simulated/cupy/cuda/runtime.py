"""The simulator for CUDA, inside the test build of memstrat's extension module."""

import ctypes

from memstrat import _core

HOST_TO_DEVICE, DEVICE_TO_HOST = 1, 2
_library = ctypes.CDLL(_core.__file__)


def call(name, *arguments):
    """Integers are passed as wide as pointers."""
    words = [ctypes.c_void_p(a) if isinstance(a, int) else a for a in arguments]
    if code := getattr(_library, name)(*words):
        raise RuntimeError(f"{name} failed with code {code}")


def result_of(name, *arguments):
    """For a function that answers through its first parameter."""
    result = ctypes.c_size_t()
    call(name, ctypes.byref(result), *arguments)
    return result.value


def getDevice():
    return result_of("cudaGetDevice")


def setDevice(device):
    call("cudaSetDevice", device)


class Counters(ctypes.Structure):
    """SimCounters of tests/sim/sim.h."""

    _fields_ = [
        ("calls", ctypes.c_size_t),
        ("failed_call", ctypes.c_char_p),
        ("violations", ctypes.c_size_t),
        ("first_violation", ctypes.c_char * 200),
        *(
            (name, ctypes.c_size_t)
            for name in (
                *("uploaded", "downloaded", "migrated_up", "migrated_down", "faults"),
                *("thrashing_faults", "discarded"),
                *("mapped_read", "mapped_written", "pageable_async", "graph_launches"),
                *("allocations", "peak_device_bytes", "managed_allocations", "live_objects"),
                "queued",
            )
        ),
    ]


sim_counters = _library.sim_counters
sim_counters.restype = Counters
