"""Takes host arrays to the GPU and back by the fastest route, for a kernel or a function."""

from memstrat._batches import batches
from memstrat._copies import release_staging, to_gpu, to_host
from memstrat._core import version as __version__
from memstrat._map import map as map  # Not in __all__, where it would hide the built-in.
from memstrat._memory import pin, pinned_empty
from memstrat._plan import Pending, Plan, plan
from memstrat._results import Results, compare, load
from memstrat.errors import (
    Error,
    KernelError,
    KernelWarning,
    RunError,
    UnavailableError,
    UsageError,
)

__all__ = [
    "Error",
    "KernelError",
    "KernelWarning",
    "Pending",
    "Plan",
    "Results",
    "RunError",
    "UnavailableError",
    "UsageError",
    "__version__",
    "batches",
    "compare",
    "load",
    "pin",
    "pinned_empty",
    "plan",
    "release_staging",
    "to_gpu",
    "to_host",
]
