"""Bound arrays, and constants."""

import weakref

import numpy as np
import pytest
from support import GRAPH, LOOKUP, SCALE, N, arrays, doubles

import memstrat


def test_bound_arrays_are_kept_and_pinned_until_unbind():
    plan = memstrat.plan(SCALE, N, strategy="streams-registered", quick=True)
    x, y = arrays()
    plan.bind(x, out=y)
    assert (y == -1).all()
    assert np.array_equal(plan(x, out=y), 2 * x) and plan.strategy == "streams-registered"
    assert doubles(plan) and plan.strategy != "streams-registered"
    watched = weakref.ref(x)
    del x
    assert watched() is not None
    plan.unbind()
    assert watched() is None
    x, y = arrays()
    assert np.array_equal(plan(x, out=y), 2 * x) and plan.strategy != "streams-registered"


def test_a_plan_that_needs_it_binds_itself_to_the_first_full_call_with_out():
    plan = memstrat.plan(SCALE, N, strategy="streams-registered", quick=True)
    x, y = arrays()
    made = weakref.ref(plan(x))
    assert made() is None and doubles(plan)
    assert np.array_equal(plan.submit(x, out=y).wait(), 2 * x)
    assert plan.strategy == "streams-registered"
    watched = weakref.ref(y)
    del y
    assert watched() is not None
    plan.close()
    assert watched() is None


def test_a_plan_with_a_graph_binds_itself_and_others_do_not():
    for graph in ("on", "off"):
        plan = memstrat.plan(SCALE, N, tuning=f"memstrat-1 strategy=streams graph={graph}")
        x, y = arrays(pinned=True)
        assert np.array_equal(plan(x, out=y), 2 * x)
        watched = weakref.ref(y)
        del y
        assert (watched() is not None) == (graph == "on")


def test_bind_chooses_again_without_compiling(tmp_path):
    (tmp_path / "body.h").write_text("#define BODY y = 2 * x")
    source = '#include "body.h"\n__device__ void element(const int &x, int &y) { BODY; }'
    (tmp_path / "k.cu").write_text(source)
    plan = memstrat.plan(tmp_path / "k.cu", N, quick=True, in_flight=2)
    (tmp_path / "body.h").unlink()
    assert plan.strategy == "streams-staged"
    x, y = arrays(pinned=True)
    earlier = plan.submit(x)
    plan.bind(x, out=y)
    assert np.array_equal(earlier.wait(), 2 * x)
    assert np.array_equal(plan(x, out=y), 2 * x) and plan.strategy == "streams"


def test_bind_with_trials_writes_nothing_and_a_given_tuning_stays():
    x, y = arrays()
    plan = memstrat.plan(SCALE, N)
    plan.bind(x, out=y)
    assert (y == -1).all() and np.array_equal(plan(x, out=y), 2 * x)
    plan = memstrat.plan(SCALE, N, tuning="memstrat-1 strategy=explicit")
    plan.bind(x, out=y)
    assert plan.strategy == "explicit"


@pytest.mark.parametrize("options", [{"tuning": GRAPH}, {"strategy": "streams-registered"}])
def test_a_refused_bind_leaves_the_plan_as_it_was(options):
    plan = memstrat.plan(SCALE, N, quick=True, **options)
    x, y = arrays()
    plan.bind(x, out=y)
    with pytest.raises(memstrat.UsageError, match="overlap"):
        plan.bind(y, out=y)
    with pytest.raises(memstrat.UsageError, match=f"full length of {N}"):
        plan.bind(x[1:], out=y[1:])
    assert np.array_equal(plan(x, out=y), 2 * x) and plan.strategy == "streams-registered"


@pytest.mark.parametrize("in_flight", [0, 2, 3])
@pytest.mark.parametrize("declare", [[], ["frozen table"]])
def test_each_new_constant_counts_on_either_route(in_flight, declare):
    plan = memstrat.plan(LOOKUP, N, pinned=True, quick=True, in_flight=in_flight, declare=declare)
    both = [arrays(pinned=True), arrays()]

    def call(x, value, y):
        return plan(x, np.full(4, value, np.int32), out=y)

    def submit(x, value, y):
        return plan.submit(x, np.full(4, value, np.int32), out=y).wait()

    def after_an_error(x, value, y):
        with pytest.raises(memstrat.UsageError, match="overlap"):
            call(y, -value, y)
        return call(x, value, y)

    for run in (call, submit, after_an_error):
        for period in (1, 2, N):
            frames = [both[i // period % 2] for i in range(8)]
            seen = [set(run(x, i, y).tolist()) for i, (x, y) in enumerate(frames, 1)]
            assert seen == [{i} for i in range(1, 9)]

    x = both[0][0]
    waits = [plan.submit(x, np.full(4, i, np.int32)) for i in range(8)]
    assert [set(pending.wait().tolist()) for pending in waits] == [{i} for i in range(8)]


@pytest.mark.parametrize("bound", [False, True])
def test_a_change_of_a_frozen_constant_reaches_every_frame(bound):
    tuning = GRAPH if bound else None
    plan = memstrat.plan(LOOKUP, N, tuning=tuning, quick=True, in_flight=2, declare="frozen table")
    x, y = arrays()
    table = np.zeros(4, np.int32)
    for value in range(1, 5):
        table[:] = value
        plan.refresh()
        for _ in range(3):
            assert (plan.submit(x, table, out=y).wait() == value).all()
