"""The entry point of the memstrat command, which starts without the package's Python interface.

Every import here holds up a program under `memstrat boost`, and NumPy's most of all.
"""

import os
import sys


def restore_locale() -> None:
    """In the C locale Python sets LC_CTYPE, which a program that we run would inherit."""
    if "LC_CTYPE" in os.environ:
        del os.environ["LC_CTYPE"]
        with open("/proc/self/environ", "rb") as original:
            for variable in original.read().split(b"\0"):
                if variable.startswith(b"LC_CTYPE="):
                    os.environb[b"LC_CTYPE"] = variable.removeprefix(b"LC_CTYPE=")


def main() -> int:
    restore_locale()
    package = type(sys)("memstrat")  # Stands in for the package, so that its __init__ is not run.
    package.__path__ = [os.path.join(os.path.dirname(__file__), "memstrat")]
    sys.modules.setdefault("memstrat", package)
    from memstrat.__main__ import main as command

    return command()
