"""Warnings that point at the caller's own line."""

import sys
import warnings

from memstrat.errors import KernelWarning


def warn(message: str) -> None:
    level, frame = 2, sys._getframe(1)
    while frame.f_back and frame.f_globals.get("__package__") == __package__:
        level, frame = level + 1, frame.f_back
    warnings.warn(message, KernelWarning, stacklevel=level)
