"""What memstrat raises, besides TypeError for an array of the wrong type."""


class Error(Exception):
    """The base of the others."""


class UsageError(Error, ValueError):
    """An argument or a file cannot be used. Nothing was written."""


class KernelError(UsageError):
    """The kernel's source has a mistake."""


class UnavailableError(Error, RuntimeError):
    """This machine has no GPU or no NVRTC, or not enough memory."""


class RunError(Error, RuntimeError):
    """A CUDA call or a full check failed, and the outputs are undefined."""


class KernelWarning(UserWarning):
    """The kernel runs, but perhaps not as you meant, or not as fast as it could."""
