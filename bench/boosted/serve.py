"""Runs the workloads of a module in this folder on command: serve.py MODULE FOLDER.

It prints its process ID once the module is imported. Then it reads names of workloads, and answers
each with one run's seconds and checksum in JSON, or with null if that failed. A workload is a
generator, so that it is set up once. It may keep files in the folder.
"""

import functools
import importlib
import itertools
import json
import os
import sys
import traceback


def main() -> None:
    answer = functools.partial(print, file=os.fdopen(os.dup(1), "w"), flush=True)
    os.dup2(2, 1)  # Whatever a library prints is no answer.
    module = importlib.import_module(sys.argv[1])
    os.chdir(sys.argv[2])
    answer(os.getpid())
    for name, requests in itertools.groupby(map(str.strip, sys.stdin)):
        runs = getattr(module, name)()
        for _ in requests:
            try:
                answer(json.dumps(next(runs)))
            except Exception:
                traceback.print_exc()
                answer("null")


if __name__ == "__main__":
    main()
