"""For the Python programs, what timed_fixes.cuh is for the others."""

import json
import sys
import time
from collections.abc import Callable


def time_fixes(fixes: dict[str, Callable[[], float]]) -> None:
    for name in sys.argv[1:]:
        if name not in fixes:
            sys.exit(f"this program has no fix {name}")
        start = time.perf_counter()
        result = fixes[name]()
        print(json.dumps({"seconds": time.perf_counter() - start, "result": result}))
