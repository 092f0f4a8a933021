"""Memory that is pinned already, in part, or beside another library's work."""

import gc

import numpy as np
import pytest
from support import SCALE, arrays

import memstrat

N = 1 << 18


@pytest.fixture(scope="module")
def plan():
    with memstrat.plan(SCALE, N, strategy="streams", quick=True) as plan:
        yield plan


def is_seen_as_pinned(plan, x, y):
    y[:] = -1
    assert np.array_equal(plan(x, out=y), 2 * x)
    return plan.strategy == "streams"


# Both ends pinned around a hole is left out: where that goes unnoticed, the GPU faults.
@pytest.mark.parametrize("halves", [[0], [1], [0, 1]])
def test_partly_pinned_arrays_give_the_right_result(plan, halves):
    x, y = arrays(N)
    with memstrat.pin(*(np.split(array, 2)[half] for array in (x, y) for half in halves)):
        assert not is_seen_as_pinned(plan, x, y) or halves == [0, 1]


def test_pins_nest(plan):
    x, y = arrays(N)
    with memstrat.pin(x, y):
        with memstrat.pin(x, y, x[10:20]):
            assert is_seen_as_pinned(plan, x, y)
        assert is_seen_as_pinned(plan, x, y)
    assert not is_seen_as_pinned(plan, x, y)


def test_pinning_pinned_memory_leaves_it_pinned(plan):
    x, y = arrays(N, pinned=True)
    with memstrat.pin(x, y):
        assert is_seen_as_pinned(plan, x, y)
    assert is_seen_as_pinned(plan, x, y)


def test_a_read_only_file_is_pinned_or_the_cause_is_named(plan, tmp_path):
    x, y = arrays(N)
    x.tofile(tmp_path / "x")
    mapped = np.memmap(tmp_path / "x", np.int32, "r")
    try:
        with memstrat.pin(mapped, y):
            assert is_seen_as_pinned(plan, mapped, y)
    except memstrat.Error as refusal:
        assert "read-only" in str(refusal)
    assert not is_seen_as_pinned(plan, mapped, y)


@pytest.mark.parametrize(
    "make",
    [
        lambda: memstrat.pinned_empty(16),
        lambda: memstrat.pinned_empty(1 << 21),
        lambda: memstrat.plan(SCALE, N, quick=True),
    ],
    ids=["small array", "large array", "plan"],
)
def test_collecting_does_not_spoil_a_graph_that_pytorch_captures(make):
    torch = pytest.importorskip("torch")
    if not torch.cuda.is_available():
        pytest.skip("PyTorch has no GPU")
    held = [make()]
    counter = torch.zeros(4, device="cuda")
    counter += 1
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        counter += 1
        held.clear()
        gc.collect()
        counter += 1
    graph.replay()
    assert counter.tolist() == [3] * 4
