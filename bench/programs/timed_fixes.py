"""For the Python programs, what timed_fixes.cuh is for the others."""

import json
import sys
import time
from collections.abc import Callable


def time_fixes(prepare: Callable[[], object], fixes: dict[str, Callable[[], float]]) -> None:
    print(json.dumps({"fixes": list(fixes)}), flush=True)
    for count, line in enumerate(sys.stdin):
        if count == 0:
            prepare()
        start = time.perf_counter()
        result = fixes[line.strip()]()
        print(json.dumps({"seconds": time.perf_counter() - start, "result": result}), flush=True)
