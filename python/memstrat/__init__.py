"""Runs a CUDA kernel on host arrays by the fastest route to the GPU and back."""

from memstrat._core import version as __version__
from memstrat._memory import pin, pinned_empty
from memstrat._plan import Pending, Plan, plan
from memstrat._results import Results, compare, load
from memstrat.errors import Error, KernelError, RunError, UnavailableError, UsageError

__all__ = [
    "Error",
    "KernelError",
    "Pending",
    "Plan",
    "Results",
    "RunError",
    "UnavailableError",
    "UsageError",
    "__version__",
    "compare",
    "load",
    "pin",
    "pinned_empty",
    "plan",
]
