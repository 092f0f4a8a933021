"""For the Python programs, what timed_cures.cuh is for the others."""

import json
import sys
import time
from collections.abc import Callable


def time_cures(cures: dict[str, Callable[[], float]]) -> None:
    for name in sys.argv[1:]:
        if name not in cures:
            sys.exit(f"this program has no cure {name}")
        start = time.perf_counter()
        result = cures[name]()
        print(json.dumps({"seconds": time.perf_counter() - start, "result": result}))
