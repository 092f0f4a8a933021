"""The entry point of the memstrat command, which starts without the package's Python interface.

Importing that, with NumPy, would hold up every program under `memstrat boost`.
"""

import sys
from importlib.util import find_spec, module_from_spec


def main() -> int:
    if package := find_spec("memstrat"):
        sys.modules.setdefault("memstrat", module_from_spec(package))  # Its __init__ is not run.
    from memstrat.__main__ import main as command

    return command()
