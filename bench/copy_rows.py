"""memstrat_upload and memstrat_download beside cudaMemcpy."""

import json
import subprocess
from collections.abc import Iterator

from harness import MIB, Bench, Row, size_name


def copies(bench: Bench) -> Iterator[Row]:
    program = bench.build / "bench-copies"
    done = subprocess.run([program], stdout=subprocess.PIPE, text=True, check=False)
    for line in map(json.loads, done.stdout.splitlines()):
        name, size, ours = line["direction"], line["bytes"], line["drop_in_s"]
        plain, pinned, where = line["plain_s"], line["pinned_s"], size_name(size)
        large = size >= 256 * MIB
        if size >= 16 * MIB:
            yield Row(f"cudaMemcpy / {name}, {where}", plain, ours, 3.5 if large else 2.5)
            yield Row(f"{name} / pinned, {where}", ours, pinned, at_most=1.3 if large else None)
        else:
            beside = f"pinned {pinned:.3g}"
            yield Row(f"{name} / cudaMemcpy, {where}", ours, plain, at_most=1.1, beside=beside)
    if done.returncode:
        raise RuntimeError(f"{program} ended with status {done.returncode}")
