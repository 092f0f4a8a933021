"""compare(steps=, host_every=, host_share=)."""

import numpy as np
import pytest

import memstrat

STEP = "__device__ void element(float &u) { u += 1; }"
JUMP = """
#pragma memstrat in_place parent
__global__ void jump(int *parent, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) parent[i] = parent[i] / 2;
}
"""
QUICK = {"steps": 5, "strategies": "explicit,explicit-pinned,zero-copy", "repeats": 2}
U = np.arange(1000, dtype=np.float32)


@pytest.mark.parametrize("data", [{"elements": 1000}, {"inputs": [U]}])
def test_the_turns_are_taken_and_named(data):
    plain = memstrat.compare(STEP, **data, **QUICK)
    results = memstrat.compare(STEP, host_every=2, host_share="10%", **data, **QUICK)
    assert [
        (row["status"], row["steps"], row["host_every"], row["host_share"]) for row in results.rows
    ] == [("ok", 5, 2, 0.1)] * 3
    sums = [each.records[0]["cases"][0]["results"][0]["checksum"] for each in (plain, results)]
    assert sums[0] != sums[1]
    assert "10% of the in-place data after every 2 steps" in " ".join(str(results).split())


@pytest.mark.parametrize(
    ("source", "given", "words"),
    [
        (STEP, {"host_every": 5}, "^host_every: the host would get no turn in 5 steps"),
        (STEP, {"host_share": "5%"}, "say how often with host_every"),
        (STEP, {"host_every": 2, "host_share": 0.5}, "such as 5%"),
        (STEP, {"host_every": [1, 2]}, "host_every takes one number"),
        (STEP, {"host_every": 2, "inputs": [U], "expect": [U + 5]}, "cannot go with expect"),
        (JUMP, {"host_every": 2, "inputs": [U.astype(np.int32)]}, "leave parent to be generated"),
        (lambda x: x, {"inputs": [U]}, "only for a kernel"),
    ],
)
def test_what_cannot_apply_is_refused(source, given, words):
    with pytest.raises(memstrat.UsageError, match=words):
        memstrat.compare(source, **given, **QUICK)
